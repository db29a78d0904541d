// As page_checksum_avx2.cpp, but compiled for AVX-512.
#include "formats/hrx/page_checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

std::uint64_t hrxdb::hrx::page_checksum_avx512(const std::byte* page) { return XXH3_64bits(page, 4096); }
