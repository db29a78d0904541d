// Lists of rows and ids, and conditions on columns, as the one set of rows that a search excludes.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/row_set.h"

namespace hrxdb::jobs {

// A row passes if it is in no list to exclude, in some list of each kind to allow, and meets every condition.
struct RowFilter {
  // Files of one row number or id a line.
  std::vector<std::string> exclude_rows;
  std::vector<std::string> exclude_ids;
  std::vector<std::string> only_rows;
  std::vector<std::string> only_ids;
  std::vector<std::string> conditions;
  // Set if the corpus is one shard of many: what the lists call its row 0. They may name other shards' rows.
  std::optional<std::uint64_t> row_offset;
};

// The rows that do not pass. Ids that no row has are counted in a warning.
RowSet excluded_by(const RowFilter& filter, const Corpus& corpus);

}  // namespace hrxdb::jobs
