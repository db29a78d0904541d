// The checksum of one page of an .hrx or .hrxi file. A scan waits for it, so it uses the widest vectors there
// are.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hrxdb::hrx {

// XXH3 of kPageBytes, as Checksum gives it.
std::uint64_t page_checksum(const std::byte* page);

// The same from xxHash's code for one instruction set, which the caller must know the CPU to have.
std::uint64_t page_checksum_avx2(const std::byte* page);
std::uint64_t page_checksum_avx512(const std::byte* page);

}  // namespace hrxdb::hrx
