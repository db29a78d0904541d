// The page checksum, compiled for AVX2, since xxHash picks its code by compiler flags. Nothing else may be
// defined here: the linker could pick this copy of an inline function for a CPU that cannot run it.
#include "formats/hrx/page_checksum.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

std::uint64_t hrxdb::hrx::page_checksum_avx2(const std::byte* page) { return XXH3_64bits(page, 4096); }
