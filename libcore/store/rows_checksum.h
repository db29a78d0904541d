// A checksum of all the values of a corpus, which ties an index to it. It is the same whatever type the
// values are stored in, and however they are split into files. hrxdb(5) specifies it.
#pragma once

#include <cstdint>

#include "formats/hrx/hrx_writer.h"
#include "hrxdb/corpus.h"

namespace hrxdb {

// Reads every row at about the speed of memory, unless the corpus is one .hrx file that stores the checksum.
std::uint64_t rows_checksum(const Corpus& corpus, unsigned threads);

// Reads back the rows written so far, and adds a section with their checksum.
void write_rows_checksum(hrx::Writer& writer, std::uint32_t dims, DType dtype);

}  // namespace hrxdb
