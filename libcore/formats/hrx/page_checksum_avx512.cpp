// The page checksum, compiled for AVX-512. Nothing else may be defined here; page_checksum_avx2.cpp says why.
#include "formats/hrx/page_checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

std::uint64_t hrxdb::hrx::page_checksum_avx512(const std::byte* page) { return XXH3_64bits(page, 4096); }
