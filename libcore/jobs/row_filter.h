// Turns a RowFilter, with its lists and its conditions, into the one set of rows that a search excludes.
#pragma once

#include <cstdint>
#include <optional>

#include "formats/list_file.h"
#include "hrxdb/jobs.h"

namespace hrxdb::jobs {

// The rows that fail the filter, not counting its range of rows. Warns of listed ids that no row has.
RowSet excluded_by(const RowFilter& filter, const Corpus& corpus);
// The same with the rows outside its range, for a job that has no other use for that.
RowSet left_out_by(const RowFilter& filter, const Corpus& corpus);

// Throws a usage error that names `option` if the corpus has rows but no ids.
void require_ids(const Corpus& corpus, const char* option);

// These two convert the user's row numbers, which start at the filter's row_offset, to the corpus's, which
// start at 0.
RowRange without_offset(std::optional<RowRange> rows, const RowFilter& filter);
// `number` has just been read from `list`, which locates any error. Throws if the corpus has no such row.
std::uint64_t own_row(std::uint64_t number, const ListReader& list, const Corpus& corpus,
                      const RowFilter& filter);

}  // namespace hrxdb::jobs
