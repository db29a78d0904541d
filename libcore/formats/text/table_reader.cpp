// The reader for CSV, TSV, PostgreSQL's text COPY and plain columns of numbers. It samples the first records
// to detect the dialect and the layout, and then reads from the start.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <utility>

#include "base/text.h"
#include "formats/chunk_builder.h"
#include "formats/text/formats.h"
#include "formats/text/numbers.h"
#include "formats/text/sniff.h"
#include "formats/text/table_detection.h"

namespace hrxdb {
namespace {

constexpr Dialect kCopyDialect{'\t', Escapes::kBackslashes};
constexpr Dialect kSemicolonDialect{';'};
constexpr auto kDialects =
    std::to_array<Dialect>({{'\t'}, kSemicolonDialect, {','}, {'|'}, {':'}, {' ', Escapes::kNone}});

// A format that the user names limits the dialects to try. A suffix does not, because it is too often wrong.
std::span<const Dialect> dialects_for(const std::string& format) {
  if (format == kPgvectorFormat.name) return {&kCopyDialect, 1};
  if (format == kTsvFormat.name) return std::span{kDialects}.first(1);
  if (format == kCsvFormat.name) return std::span{kDialects}.subspan(1, 4);
  if (format == kTextFormat.name) return std::span{kDialects}.last(1);
  return kDialects;
}

// PostgreSQL's COPY writes tabs and no header, and puts no spaces in a vector.
bool looks_like_copy(const TableSample& sample) {
  const auto& cells = sample.records.front().cells;
  const auto is_compact = [](const Cell& cell) {
    const bool is_bracketed = cell.text.starts_with('[') || cell.text.starts_with('{');
    return cell.kind == CellKind::kVector && is_bracketed && !contains(cell.text, ' ');
  };
  return sample.dialect.delimiter == '\t' && std::ranges::any_of(cells, is_compact);
}

// Recognises a spreadsheet's row of totals or means. A label is not enough, because "total" and "mean" may be
// words with vectors of their own. So the row's first few values must also match the rows above it.
class TotalRows {
 public:
  // Call this for each row in order.
  bool is_summary(std::string_view label, std::span<const float> values) {
    values = values.first(std::min(values.size(), sums_.size()));
    if (rows_ > 1 && names_summary(label) && (adds_up(values, 1) || adds_up(values, rows_))) return true;
    ++rows_;
    for (std::size_t i = 0; i < values.size(); ++i) {
      sums_.at(i) += values[i];
      magnitude_ += std::abs(values[i]);
    }
    return false;
  }

 private:
  // Such as "Total", "Grand total:" or "Summe".
  static bool names_summary(std::string_view label) {
    if (label.ends_with(':')) label.remove_suffix(1);
    if (equal_but_for_case(label.substr(0, 6), "grand ")) label.remove_prefix(6);
    return has_word("total totals subtotal sum summe gesamt totale totaal average mean", label);
  }

  // Whether values * times equals the sums. The tolerance is wide, because spreadsheets print few digits.
  [[nodiscard]] bool adds_up(std::span<const float> values, double times) const {
    constexpr double kTolerance = 1e-3;
    double error = 0;
    for (std::size_t i = 0; i < values.size(); ++i) error += std::abs(times * values[i] - sums_.at(i));
    return error < kTolerance * magnitude_ / std::sqrt(rows_);
  }

  double rows_ = 0;
  std::array<double, 8> sums_{};
  double magnitude_ = 0;  // The sum of the absolute values.
};

class TableReader final : public Reader {
 public:
  TableReader(std::unique_ptr<Input> input, const ReadRequest& request)
      : cells_{std::move(input)}, builder_{cells_.name(), request}, dtype_{request.options.dtype} {
    TableSample sample = sample_table(cells_, dialects_for(request.options.format));
    if (request.options.format.empty() && !sample.records.empty() && looks_like_copy(sample)) {
      TableSample copy = sample_table(cells_, {&kCopyDialect, 1});
      // Unless the vectors were quoted, which COPY never does.
      if (looks_like_copy(copy)) sample = std::move(copy);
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

  std::optional<RowChunk> next() override {
    while (layout_ && !builder_.full() && cells_.next()) {
      if (cells_.line() >= layout_->first_line) read_record(*layout_, cells_.cells());
    }
    return builder_.take();
  }

 private:
  using CellViews = std::span<const std::string_view>;

  static std::string_view cell_at(CellViews cells, std::optional<std::size_t> column) {
    return column && *column < cells.size() ? cells[*column] : "";
  }

  void read_record(const TableLayout& layout, CellViews cells) {
    // A line of only delimiters is a spreadsheet's blank row, or pandas's row of NaN. If the table has no
    // ids, skipping it would renumber the later rows. So it then counts as a bad row, if any row follows it.
    if (cells_.is_blank()) {
      if (!layout.columns.id) blank_lines_.push_back(cells_.line());
      return;
    }
    // Concatenated files repeat their header, and psql ends its output with "\.".
    if (std::ranges::equal(cells, layout.header) || (cells.size() == 1 && cells.front() == "\\.")) return;
    values_.clear();
    std::string problem = parse_values(layout, cells);
    if (cells_.starts_with_hash() && (!layout.starts_with_text || (!problem.empty() && values_.empty()))) {
      return;
    }

    for (const std::uint64_t line : std::exchange(blank_lines_, {})) {
      add_row(layout, {}, "has only empty cells", line);
    }
    const std::string_view label = layout.columns.id ? cell_at(cells, layout.columns.id) : cells.front();
    if (problem.empty() && totals_.is_summary(label, values_)) {
      problem = "sums up the rows above it, so it is no vector";
    }
    add_row(layout, cells, problem, cells_.line());
  }

  void add_row(const TableLayout& layout, CellViews cells, std::string_view problem, std::uint64_t line) {
    builder_.add(values_, problem, cell_at(cells, layout.columns.id), line);
    const auto datum_at = [&](std::size_t column) {
      return Datum{layout.kinds[column], cell_at(cells, column)};
    };
    for (const std::optional<std::size_t> column : layout.columns.kept)
      builder_.keep(column ? datum_at(*column) : Datum{});
    for (const auto& [name, column] : layout.named) builder_.keep(name, datum_at(column));
  }

  std::string parse_values(const TableLayout& layout, CellViews cells) {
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
    for (const std::size_t column : layout.empty_columns) {
      if (!is_null_cell(cell_at(cells, column))) {
        return fmt::format("has a value in column {}, which is empty in the first rows", column + 1);
      }
    }
    return {};
  }

  CellReader cells_;
  std::optional<TableLayout> layout_;
  ChunkBuilder builder_;
  std::optional<DType> dtype_;
  TotalRows totals_;
  std::vector<std::uint64_t> blank_lines_;  // The lines of only delimiters since the last row.
  std::vector<float> values_;
};

std::unique_ptr<Reader> open_table(std::unique_ptr<Input> input, const ReadRequest& request) {
  if (request.options.format.empty() && !starts_as_text(*input)) {
    throw not_this_format(*input, "a table in text");
  }
  return std::make_unique<TableReader>(std::move(input), request);
}

Evidence probe_table(Input& input) {
  // Unrecognised text may still be a table, if its suffix says so.
  return sniff_text(input) == TextKind::kOther ? Evidence::kNone : probe_text<TextKind::kTable>(input);
}

// pgvector is never detected under its own name. The probe for CSV accepts it, and the reader
// finds the dialect.
Evidence probe_never(Input& /*input*/) { return Evidence::kAgainst; }

}  // namespace

const InputFormat kCsvFormat{"csv", ".csv", probe_table, open_table};
const InputFormat kTsvFormat{"tsv", ".tsv", probe_table, open_table};
const InputFormat kPgvectorFormat{"pgvector", "", probe_never, open_table};
const InputFormat kTextFormat{"text", "", probe_text<TextKind::kNumbers>, open_table};

}  // namespace hrxdb
