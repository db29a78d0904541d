// A column of a corpus: its part in each file, and the one type that they have together.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/corpus.h"
#include "store/segment_column.h"

namespace hrxdb {

struct FoundColumn {
  ColumnType type = ColumnType::kString;
  std::vector<std::optional<SegmentColumn>> parts;  // For each segment, unless it lacks the column.
};

// Throws if no file has the column, or if two give it types that conflict.
FoundColumn find_column(const Corpus& corpus, const std::string& name);

// Each of the names once, with those of all columns in the place of "*".
std::vector<std::string> expand_names(const Corpus& corpus, const std::vector<std::string>& names);

// For messages: "integers", or "lists or objects".
std::string plural_of(ColumnType type);

}  // namespace hrxdb
