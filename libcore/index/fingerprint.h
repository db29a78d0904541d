// What ties an index to its corpus.
#pragma once

#include <cstdint>

#include "hrxdb/corpus.h"

namespace hrxdb::index {

// A checksum of the values of a small corpus, and of runs of rows spread over a large one, so that it takes
// milliseconds at any size. The files' formats, and where one ends and the next begins, do not matter.
std::uint64_t fingerprint_of(const Corpus& corpus);

// The same of every row, as FP32. An index of 1.0.0 has only this, which is several times slower to work out
// than rows_checksum().
std::uint64_t checksum_of(const Corpus& corpus, unsigned threads);

}  // namespace hrxdb::index
