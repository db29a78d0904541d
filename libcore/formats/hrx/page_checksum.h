// The checksum of one page of an .hrx or .hrxi file. A first scan waits for it, so it uses the widest SIMD
// instructions that the CPU has.
#pragma once

#include <cstddef>
#include <cstdint>

namespace hrxdb::hrx {

// The XXH3 hash of kPageBytes bytes. It equals what Checksum computes.
std::uint64_t page_checksum(const std::byte* page);

// The versions for one instruction set. The caller must check that the CPU has it.
std::uint64_t page_checksum_avx2(const std::byte* page);
std::uint64_t page_checksum_avx512(const std::byte* page);

}  // namespace hrxdb::hrx
