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
  bool starts_with_hash = false;
};

struct TableSample {
  Dialect dialect;
  std::vector<SampleRecord> records;

  // The record of text that heads one of the last record's columns like a vector, or null.
  [[nodiscard]] const SampleRecord* vector_heading() const;
};

// Picks the dialect under which a header names the vector's column, or else that which finds the most bytes
// of numbers and vectors. Among equals it is the earliest.
TableSample sample_table(CellReader& reader, std::span<const Dialect> dialects);

// "0,5" is two numbers or one. Returns whether the sample, read with commas as delimiters, is really one
// column with decimal commas. `dims` settles that, if it is not 0; where nothing does, throws.
bool is_one_column(const TableSample& sample, std::uint32_t dims, const std::string& name);

// Split at its space, "doc 7,0.5,1.5" looks like an id and a vector of three. Returns the delimiter within
// such vectors, if it is really the table's. A header, `dims` or the rows settle that; where nothing does,
// throws.
std::optional<char> delimiter_within_vectors(const TableSample& sample, std::uint32_t dims,
                                             const std::string& name);

// Empty, or one of the words that databases and data frames write for a missing value.
bool is_null_cell(std::string_view text);

// With `decimal_comma`, "0,5" is a number and "0.5" is not: there a point would group thousands.
std::optional<float> parse_cell(std::string_view text, bool decimal_comma);

}  // namespace hrxdb
