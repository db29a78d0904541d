// Picks the version of the page checksum that suits this CPU.
#include "formats/hrx/page_checksum.h"

#include "base/checksum.h"
#include "formats/hrx/layout.h"

namespace hrxdb::hrx {

std::uint64_t page_checksum(const std::byte* page) {
#ifdef __x86_64__
  static_assert(kPageBytes == 4096);
  if (__builtin_cpu_supports("avx512f")) return page_checksum_avx512(page);
  if (__builtin_cpu_supports("avx2")) return page_checksum_avx2(page);
#endif
  return XXH3_64bits(page, kPageBytes);
}

}  // namespace hrxdb::hrx
