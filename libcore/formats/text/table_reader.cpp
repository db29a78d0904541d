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
      : cells_{std::move(input)},
        builder_{cells_.name(), request.options},
        warn_{request.options.warn},
        totals_{cells_.name(), request.options.warn} {
    TableSample sample = sample_table(cells_, dialects_for(request.options.format));
    if (request.options.format.empty() && !sample.records.empty() && looks_like_copy(sample)) {
      TableSample copy = sample_table(cells_, {&kCopyDialect, 1});
      if (looks_like_copy(copy)) sample = std::move(copy);  // Not if quotes were all that made it look so.
    }
    if (dialects_for(request.options.format).size() > 1) {
      if (const auto mark = delimiter_within_vectors(sample, request.options.dims, cells_.name(), warn_)) {
        const Dialect dialect{*mark};
        sample = sample_table(cells_, {&dialect, 1});
      }
    }
    const bool has_decimal_commas = is_one_column(sample, request.options.dims, cells_.name(), warn_);
    if (has_decimal_commas) sample = sample_table(cells_, {&kSemicolonDialect, 1});
    layout_ = find_layout(sample, cells_.name(), request);
    if (layout_ && has_decimal_commas) layout_->decimal_comma = true;
    cells_.read_as(sample.dialect);
  }

  std::optional<Chunk> next() override {
    while (layout_ && !builder_.full() && cells_.next()) {
      if (cells_.line() >= layout_->first_line && is_row(cells_.cells())) add_row(*layout_, cells_.cells());
    }
    auto chunk = builder_.take();
    if (!chunk) totals_.finish();
    return chunk;
  }

 private:
  using Cells = std::span<const std::string_view>;

  static bool all_empty(Cells cells) { return std::ranges::all_of(cells, &std::string_view::empty); }

  // Spreadsheets write blank rows as bare delimiters, cat repeats headers, and psql ends with "\.".
  bool is_row(Cells cells) {
    if (cells_.is_blank()) {
      if (layout_->value_columns.size() == layout_->filled_width && warn_) {
        std::exchange(warn_, {})(fmt::format("{}:{}: lines with no values are skipped, and get no row number",
                                             cells_.name(), cells_.line()));
      }
      return false;
    }
    return !std::ranges::equal(cells, layout_->names) && (cells.size() > 1 || cells.front() != "\\.");
  }

  void add_row(const TableLayout& layout, Cells cells) {
    const bool has_id = layout.id_column && *layout.id_column < cells.size();
    const std::string_view id = has_id ? cells[*layout.id_column] : "";
    values_.clear();
    if (std::string problem = parse_values(layout, cells); !problem.empty()) {
      builder_.add_bad(std::move(problem), id, cells_.line());
    } else if (totals_.is_total(has_id ? id : cells.front(), values_, cells_.line())) {
      return;
    } else {
      builder_.add(values_, id, cells_.line());
    }
    for (const auto& [column, has_commas] : layout.kept_columns) {
      const auto kind = has_commas || layout.decimal_comma ? Datum::Kind::kCommaText : Datum::Kind::kText;
      builder_.keep({kind, column < cells.size() ? cells[column] : ""});
    }
  }

  std::string parse_values(const TableLayout& layout, Cells cells) {
    const bool is_long = cells.size() > layout.width && !all_empty(cells.subspan(layout.width));
    if (is_long || cells.size() < layout.filled_width) {
      return fmt::format("has {}, but the table has {}", counted(cells.size(), "column"), layout.width);
    }
    if (layout.vector_column) {
      const std::string_view cell = cells[*layout.vector_column];
      return is_null_cell(cell) ? "is null" : parse_vector(cell, values_);
    }
    for (const std::size_t column : layout.value_columns) {
      const auto value = parse_cell(cells[column], layout.decimal_comma);
      if (!value) return not_a_number(cells[column], values_.size());
      values_.push_back(*value);
    }
    return {};
  }

  CellReader cells_;
  std::optional<TableLayout> layout_;
  ChunkBuilder builder_;
  WarningHandler warn_;
  TotalRows totals_;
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
