// Reads some columns of a table that has no vectors, such as a file of results or of relevance judgements.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/fields/field_choice.h"
#include "io/input.h"

namespace hrxdb {

bool is_parquet_or_arrow(Input& input);

struct RecordColumns {
  std::vector<std::optional<std::size_t>> fields;  // Those to read. An unset one gives empty cells.
  bool has_header = true;                          // If false, the first line of CSV or TSV is a record too.
};

// The table may be Parquet, Arrow, JSON Lines, CSV or TSV. choose() is given its columns, unless it has no
// records. visit() is given the chosen cells of each record, in which a null is empty, and the record's line
// or number.
void read_records(std::unique_ptr<Input> input,
                  const std::function<RecordColumns(const FieldTable& table)>& choose,
                  const std::function<void(std::span<const std::string> cells, std::uint64_t line)>& visit);

}  // namespace hrxdb
