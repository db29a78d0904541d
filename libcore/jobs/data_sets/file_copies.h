// Copies one file of a corpus without some of its rows, in the format that it has.
#pragma once

#include <string>

#include "hrxdb/corpus.h"
#include "hrxdb/row_set.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {

// Whether copy_file() can keep all that the file holds.
bool can_copy_file(const Segment& file);

// `left_out` is in the numbers of the corpus.
void copy_file(const Corpus& corpus, const Segment& file, const RowSet& left_out, const std::string& path);

// Copies a file as it is.
void copy_bytes(const std::string& from, const std::string& to);

}  // namespace hrxdb::jobs
