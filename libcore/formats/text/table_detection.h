// Detects how a text table is written, from its first records. table_sample.cpp finds the dialect by trying
// each candidate, and table_layout.cpp then finds the header and the columns of the vector and the id.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/fields/field_choice.h"
#include "formats/text/cell_reader.h"

namespace hrxdb {

enum class CellKind : std::uint8_t { kNull, kText, kNumber, kVector };

struct Cell {
  std::string text;
  CellKind kind = CellKind::kNull;

  [[nodiscard]] bool is_data() const { return kind == CellKind::kNumber || kind == CellKind::kVector; }
};

struct SampleRecord {
  std::uint64_t line = 0;
  std::vector<Cell> cells;
  std::size_t data_bytes = 0;  // The total length of its cells that are numbers or vectors.
  bool starts_with_hash = false;
};

struct TableSample {
  Dialect dialect;
  std::vector<SampleRecord> records;

  // Returns a header that names a column like a vector and is as wide as the last record, or null.
  [[nodiscard]] const SampleRecord* vector_heading() const;
};

// Picks the dialect in which a header names the vector's column, or else the one that finds the most bytes of
// numbers and vectors. On a tie, the earliest wins.
TableSample sample_table(CellReader& reader, std::span<const Dialect> dialects);

// Whether a sample of lines such as "0,5", which was split at its commas, is really one column with decimal
// commas. `dims` decides if it is not 0. Throws if nothing in the sample does.
bool is_one_column(const TableSample& sample, std::uint32_t dims, const std::string& name);

// The line "doc 7,0.5,1.5" can be split at its space, into the id "doc" and a vector of three values. If the
// sample was split wrongly like that, returns the true delimiter, here the comma. The header, `dims` or the
// values decide. Throws if none of them does.
std::optional<char> delimiter_within_vectors(const TableSample& sample, std::uint32_t dims,
                                             const std::string& name);

// Whether the cell is empty or a word for a missing value, such as NULL or NA.
bool is_null_cell(std::string_view text);

// With `decimal_comma`, "0,5" is a number and "0.5" is not, because a point would then separate thousands.
std::optional<float> parse_cell(std::string_view text, bool decimal_comma);

struct TableLayout {
  std::uint64_t first_line = 0;  // The line number of the first row.
  // Later lines that repeat it are skipped. Empty if such a line could be a real row.
  std::vector<std::string> header;
  std::size_t width = 0;
  std::size_t filled_width = 0;  // The width without the trailing columns that are empty in the sample.
  bool starts_with_text = false;
  FieldChoice columns;
  // Unnamed, empty columns next to the values, such as a trailing delimiter makes. A value in one
  // is an error.
  FieldList empty_columns;
  bool decimal_comma = false;
  std::vector<DatumKind> kinds;  // For each column, kText or kCommaText.
  // For ReadRequest::keeps_all: the columns that are not the vector. One with no heading is named by its
  // number.
  std::vector<std::pair<std::string, std::size_t>> named;
};

// Returns nothing for a table with no rows. Throws where the table could be read in more than one way.
std::optional<TableLayout> find_layout(const TableSample& sample, const std::string& name,
                                       const ReadRequest& request);

}  // namespace hrxdb
