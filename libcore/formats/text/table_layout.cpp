#include "formats/text/table_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/fields/field_names.h"
#include "formats/fields/value_columns.h"
#include "formats/text/table_header.h"

namespace hrxdb {
namespace {

// "1,234" may, but "0,234" and "1,23" cannot.
bool may_group_thousands(std::string_view number) {
  const std::size_t comma = number.find(',');
  const std::size_t first = number.find_first_of("0123456789");
  return number.size() == comma + 4 && first < comma && comma - first <= 3 && number[first] != '0';
}

// What the sampled rows hold in one column.
struct ColumnCounts {
  std::size_t texts = 0;
  std::size_t vectors = 0;
  std::size_t numbers = 0;
  bool has_fractions = false;
  bool has_points = false;
  bool has_commas = false;
  bool has_decimal_commas = false;

  void add(const Cell& cell) {
    texts += cell.kind == Cell::Kind::kText ? 1 : 0;
    vectors += cell.kind == Cell::Kind::kVector ? 1 : 0;
    if (cell.kind != Cell::Kind::kNumber) return;
    ++numbers;
    const bool has_comma = cell.text.find(',') != std::string::npos;
    has_commas |= has_comma;
    has_decimal_commas |= has_comma && !may_group_thousands(cell.text);
    has_points |= cell.text.find('.') != std::string::npos;
    const float number = parse_cell(cell.text, has_comma).value_or(0);
    has_fractions |= std::trunc(number) != number;
  }

  [[nodiscard]] Field::Kind kind() const {
    if (vectors > 0 && vectors >= texts + numbers) return Field::Kind::kVector;
    if (numbers == 0 || numbers < texts) return texts > 0 ? Field::Kind::kText : Field::Kind::kEmpty;
    // "3.0" may be a count that went through a float, but in a few rows it is more likely a value.
    const bool is_whole = !has_fractions && (numbers >= kManyValues || (!has_points && !has_commas));
    return is_whole ? Field::Kind::kWhole : Field::Kind::kFraction;
  }
};

FieldTable describe(const TableHeader& header, std::span<const ColumnCounts> counts,
                    const std::string& name) {
  FieldTable table{.place = fmt::format("{}:{}", name, header.rows.front()->line), .has_loose_values = true};
  for (std::size_t i = 0; i < header.width; ++i) {
    Field& field =
        table.fields.emplace_back(Field{header.names.empty() ? "" : header.names[i], counts[i].kind()});
    // A data frame that is saved, read and saved again has two.
    field.is_index = !header.names.empty() && names_index(field.name) &&
                     (i == 0 || table.fields[i - 1].is_index) &&
                     (field.kind == Field::Kind::kWhole || field.kind == Field::Kind::kText);
  }
  table.sample = [&header](std::size_t column) {
    std::vector<std::string> texts;
    for (const SampleRecord* row : header.rows) {
      if (row->cells.size() == header.width && row->cells[column].kind != Cell::Kind::kNull) {
        texts.push_back(row->cells[column].text);
      }
    }
    return texts;
  };
  return table;
}

void settle_widths(const FieldTable& table, TableLayout& layout) {
  const FieldChoice& columns = layout.columns;
  const auto is_empty = [&](std::size_t i) { return table.fields[i].kind == Field::Kind::kEmpty; };
  layout.filled_width = layout.width;
  const std::size_t last_value = columns.vector ? *columns.vector : std::ranges::max(columns.values);
  while (layout.filled_width > last_value + 1 && is_empty(layout.filled_width - 1)) --layout.filled_width;
  if (columns.vector) return;
  for (const std::size_t i : {std::ranges::min(columns.values) - 1, last_value + 1}) {
    const bool is_spare = i < layout.width && is_empty(i) && table.fields[i].name.empty() && i != columns.id;
    if (is_spare) layout.spare_columns.push_back(i);
  }
}

Error only_text_error(const TableSample& sample, const std::string& name, const ReadRequest& request) {
  const SampleRecord& last = sample.records.back();
  return data_error(fmt::format("{}:{}: expected numbers or a vector in a table, but found only text: {}",
                                name, last.line, excerpt(last.cells.back().text)),
                    "if it is not a table, name its format with " + request.format_option());
}

}  // namespace

std::optional<TableLayout> find_layout(const TableSample& sample, const std::string& name,
                                       const ReadRequest& request) {
  const TableHeader header = find_header(sample, name, request);
  if (header.width == 0 && !std::ranges::all_of(sample.records, &SampleRecord::starts_with_hash)) {
    const auto is_numbered = [](const Cell& cell) {
      return !cell.text.empty() && is_digit(cell.text.back());
    };
    const bool is_lone_header =
        sample.records.size() == 1 && std::ranges::any_of(sample.records[0].cells, is_numbered);
    if (!is_lone_header) throw only_text_error(sample, name, request);
  }
  if (header.rows.empty()) return std::nullopt;

  std::vector<ColumnCounts> counts(header.width);
  for (const SampleRecord* row : header.rows) {
    for (std::size_t i = 0; row->cells.size() == header.width && i < header.width; ++i)
      counts[i].add(row->cells[i]);
  }
  const FieldTable table = describe(header, counts, name);
  TableLayout layout{.first_line = header.rows.front()->line,
                     .width = header.width,
                     .starts_with_text = table.fields.front().kind == Field::Kind::kText,
                     .columns = choose_fields(table, request)};
  settle_widths(table, layout);

  const auto any = [&](bool ColumnCounts::* mark) {
    return std::ranges::any_of(layout.columns.values, [&](std::size_t i) { return counts[i].*mark; });
  };
  layout.decimal_comma = any(&ColumnCounts::has_decimal_commas) && !any(&ColumnCounts::has_points);
  for (const std::optional<std::size_t> i : layout.columns.kept) {
    // Between other delimiters, "1,5" is as likely to be a list.
    const bool has_commas =
        i && sample.dialect.delimiter == ';' && counts[*i].has_decimal_commas && !counts[*i].has_points;
    layout.kept_decimal_commas.push_back(has_commas || layout.decimal_comma);
  }
  const auto is_number = [](const std::string& heading) { return parse_count(heading).has_value(); };
  if (any(&ColumnCounts::has_fractions) || !std::ranges::all_of(header.names, is_number))
    layout.header = header.names;
  return layout;
}

}  // namespace hrxdb
