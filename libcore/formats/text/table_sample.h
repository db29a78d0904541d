// The first records of a table, in the dialect that makes the most sense of them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text/cell_reader.h"

namespace hrxdb {

struct Cell {
  enum class Kind : std::uint8_t { kNull, kText, kNumber, kVector };

  std::string text;
  Kind kind = Kind::kNull;

  [[nodiscard]] bool is_data() const { return kind == Kind::kNumber || kind == Kind::kVector; }
};

struct SampleRecord {
  std::uint64_t line = 0;
  std::vector<Cell> cells;
  std::size_t data_bytes = 0;  // In its numbers and vectors.
};

struct TableSample {
  Dialect dialect;
  std::vector<SampleRecord> records;
};

// Picks the dialect that finds the most bytes of numbers and vectors; among equals, the earliest.
TableSample sample_table(CellReader& reader, std::span<const Dialect> dialects);

// "0,5" is two numbers or one. Returns whether the sample, read with commas as delimiters, is better taken as
// one column with decimal commas. `dims` settles it, if it is not 0; where nothing does, warns.
bool is_one_column(const TableSample& sample, std::uint32_t dims, const std::string& name,
                   const WarningHandler& on_warning);

// Split at its space, "doc 7,0.5,1.5" looks like an id and a vector of three. Returns the delimiter within
// such vectors, if it is more likely the table's. A header or `dims` settles that; where neither does, warns.
std::optional<char> delimiter_within_vectors(const TableSample& sample, std::uint32_t dims,
                                             const std::string& name, const WarningHandler& on_warning);

// Empty, or one of the words that databases and data frames write for a missing value.
bool is_null_cell(std::string_view text);

// With `decimal_comma`, "0,5" is a number and "0.5" is not: there a point would group thousands.
std::optional<float> parse_cell(std::string_view text, bool decimal_comma);

}  // namespace hrxdb
