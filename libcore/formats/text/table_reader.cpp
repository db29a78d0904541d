// CSV, TSV, PostgreSQL's COPY text and plain columns of numbers, as rows.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "formats/binary/formats.h"
#include "formats/chunk_builder.h"
#include "formats/text/formats.h"
#include "formats/text/numbers.h"
#include "formats/text/sniff.h"
#include "formats/text/table_layout.h"
#include "formats/text/total_rows.h"

namespace hrxdb {
namespace {

using Escapes = Dialect::Escapes;

constexpr Dialect kCopyDialect{'\t', Escapes::kBackslashes};
constexpr Dialect kSemicolonDialect{';'};
constexpr auto kDialects =
    std::to_array<Dialect>({{'\t'}, kSemicolonDialect, {','}, {'|'}, {':'}, {' ', Escapes::kNone}});

// A format that is asked for by name narrows the choice. A suffix does not: it is too often wrong.
std::span<const Dialect> dialects_for(const std::string& format) {
  if (format == kPgvectorFormat.name) return {&kCopyDialect, 1};
  if (format == kTsvFormat.name) return std::span{kDialects}.first(1);
  if (format == kCsvFormat.name) return std::span{kDialects}.subspan(1, 4);
  if (format == kTextFormat.name) return std::span{kDialects}.last(1);
  return kDialects;
}

// COPY writes tabs and no header, and puts no spaces in a vector.
bool looks_like_copy(const TableSample& sample) {
  const auto& cells = sample.records.front().cells;
  const auto is_compact = [](const Cell& cell) {
    const bool is_bracketed = cell.text.starts_with('[') || cell.text.starts_with('{');
    return cell.kind == Cell::Kind::kVector && is_bracketed && cell.text.find(' ') == std::string::npos;
  };
  return sample.dialect.delimiter == '\t' && std::ranges::any_of(cells, is_compact);
}

class TableReader final : public Reader {
 public:
  TableReader(std::unique_ptr<Input> input, const ReadRequest& request)
      : cells_{std::move(input)}, builder_{cells_.name(), request.options}, dtype_{request.options.dtype} {
    TableSample sample = sample_table(cells_, dialects_for(request.options.format));
    if (request.options.format.empty() && !sample.records.empty() && looks_like_copy(sample)) {
      TableSample copy = sample_table(cells_, {&kCopyDialect, 1});
      if (looks_like_copy(copy)) sample = std::move(copy);  // Not if quotes were all that made it look so.
    }
    if (dialects_for(request.options.format).size() > 1) {
      if (const auto mark = delimiter_within_vectors(sample, request.options.dims, cells_.name())) {
        const Dialect dialect{*mark};
        sample = sample_table(cells_, {&dialect, 1});
      }
    }
    const bool has_decimal_commas = is_one_column(sample, request.options.dims, cells_.name());
    if (has_decimal_commas) sample = sample_table(cells_, {&kSemicolonDialect, 1});
    layout_ = find_layout(sample, cells_.name(), request);
    if (layout_ && has_decimal_commas) layout_->decimal_comma = true;
    if (layout_) facts = layout_->columns.facts;
    cells_.read_as(sample.dialect);
  }

  std::optional<Chunk> next() override {
    while (layout_ && !builder_.full() && cells_.next()) {
      if (cells_.line() >= layout_->first_line) read_record(*layout_, cells_.cells());
    }
    return builder_.take();
  }

 private:
  using Cells = std::span<const std::string_view>;

  static std::string_view cell_at(Cells cells, std::optional<std::size_t> column) {
    return column && *column < cells.size() ? cells[*column] : "";
  }

  void read_record(const TableLayout& layout, Cells cells) {
    // Spreadsheets write blank rows as bare delimiters, and pandas writes a row of NaN so. Where only its
    // place tells a row from the others, such a line counts if more rows follow.
    if (cells_.is_blank()) {
      if (!layout.columns.id) blank_lines_.push_back(cells_.line());
      return;
    }
    // cat repeats headers, and psql ends with "\.".
    if (std::ranges::equal(cells, layout.header) || (cells.size() == 1 && cells.front() == "\\.")) return;
    values_.clear();
    std::string problem = parse_values(layout, cells);
    if (cells_.starts_with_hash() && (!layout.starts_with_text || (!problem.empty() && values_.empty())))
      return;

    for (const std::uint64_t line : std::exchange(blank_lines_, {}))
      add_row(layout, {}, "has only empty cells", line);
    const std::string_view label = layout.columns.id ? cell_at(cells, layout.columns.id) : cells.front();
    if (problem.empty() && totals_.is_summary(label, values_))
      problem = "sums up the rows above it, so it is no vector";
    add_row(layout, cells, std::move(problem), cells_.line());
  }

  void add_row(const TableLayout& layout, Cells cells, std::string problem, std::uint64_t line) {
    const std::string_view id = cell_at(cells, layout.columns.id);
    if (problem.empty()) {
      builder_.add(values_, id, line);
    } else {
      builder_.add_bad(std::move(problem), id, line);
    }
    for (std::size_t i = 0; i < layout.columns.kept.size(); ++i) {
      const auto kind = layout.kept_decimal_commas[i] ? Datum::Kind::kCommaText : Datum::Kind::kText;
      builder_.keep(layout.columns.kept[i] ? Datum{kind, cell_at(cells, layout.columns.kept[i])} : Datum{});
    }
  }

  std::string parse_values(const TableLayout& layout, Cells cells) {
    const bool is_long = cells.size() > layout.width &&
                         !std::ranges::all_of(cells.subspan(layout.width), &std::string_view::empty);
    if (is_long || cells.size() < layout.filled_width) {
      return fmt::format("has {}, but the table has {}", counted(cells.size(), "column"), layout.width);
    }
    if (layout.columns.vector) {
      const std::string_view cell = cells[*layout.columns.vector];
      return is_null_cell(cell) ? "is null" : parse_vector_text(cell, dtype_, values_);
    }
    for (const std::size_t column : layout.columns.values) {
      const auto value = parse_cell(cells[column], layout.decimal_comma);
      if (!value) return not_a_number(cells[column], values_.size());
      values_.push_back(*value);
    }
    for (const std::size_t column : layout.spare_columns) {
      if (!is_null_cell(cell_at(cells, column)))
        return fmt::format("has a value in column {}, which is empty in the first rows", column + 1);
    }
    return {};
  }

  CellReader cells_;
  std::optional<TableLayout> layout_;
  ChunkBuilder builder_;
  std::optional<DType> dtype_;
  TotalRows totals_;
  std::vector<std::uint64_t> blank_lines_;  // Since the last row.
  std::vector<float> values_;
};

std::unique_ptr<Reader> open_table(std::unique_ptr<Input> input, const ReadRequest& request) {
  if (request.options.format.empty() && !starts_as_text(*input)) {
    throw not_this_format(*input, "a table in text");
  }
  return std::make_unique<TableReader>(std::move(input), request);
}

Evidence probe_table(Input& input) {
  // Text of no known kind may be a table yet, if its name says so.
  return sniff_text(input) == TextKind::kOther ? Evidence::kNone : probe_text<TextKind::kTable>(input);
}

// The reader finds the dialect, so one probe serves all.
Evidence probe_nothing(Input& /*input*/) { return Evidence::kAgainst; }

}  // namespace

const Format kCsvFormat{"csv", ".csv", probe_table, open_table};
const Format kTsvFormat{"tsv", ".tsv", probe_table, open_table};
const Format kPgvectorFormat{"pgvector", "", probe_nothing, open_table};
const Format kTextFormat{"text", "", probe_text<TextKind::kNumbers>, open_table};

}  // namespace hrxdb
