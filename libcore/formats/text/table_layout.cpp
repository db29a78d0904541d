// Finds a table's header among its titles and comments, infers the type of each column, and
// chooses the fields.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <optional>
#include <tuple>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"
#include "formats/text/table_detection.h"

namespace hrxdb {
namespace {

using SampleRows = std::vector<const SampleRecord*>;

struct TableHeader {
  std::size_t width = 0;           // 0 if nothing in the sample looks like a table of vectors.
  std::vector<std::string> names;  // One for each column, or empty if there is no header.
  SampleRows rows;                 // The records after the header, without comments.
};

// pandas names the columns of a bare matrix 0, 1, 2 and so on. If the record's numbers count up like that,
// from 0 or 1, returns how many there are, and otherwise 0. Cells before `first` are ignored.
std::size_t counting_run(const SampleRecord& record, std::size_t first = 0) {
  std::size_t run = 0;
  std::size_t start = 0;
  for (const Cell& cell : std::span{record.cells}.subspan(first)) {
    if (!cell.is_data()) continue;
    if (run == 0 && cell.text == "1") start = 1;
    // pandas renames a second column "0" to "0.1".
    const bool is_renamed_zero = run == 0 && first > 0 && cell.text == "0.1";
    if (cell.text != std::to_string(start + run++) && !is_renamed_zero) return 0;
  }
  return run >= 2 || start == 0 ? run : 0;
}

// Picks a typical data row: one of the commonest width, with as many values as possible. Null if
// there is none.
const SampleRecord* find_typical_row(std::span<const SampleRecord> records) {
  std::map<std::size_t, std::size_t> counts;
  for (const SampleRecord& record : records) counts[record.cells.size()] += record.data_bytes > 0 ? 1 : 0;
  const auto rank = [&](const SampleRecord& record) {
    return std::tuple{record.data_bytes > 0,     !record.starts_with_hash, counts[record.cells.size()],
                      counting_run(record) == 0, record.data_bytes,        record.line};
  };
  const auto best = std::ranges::max_element(records, {}, rank);
  return best == records.end() || best->data_bytes == 0 ? nullptr : &*best;
}

std::vector<std::string> names_in(const SampleRecord& record) {
  std::vector<std::string> names;
  names.reserve(record.cells.size());
  for (const Cell& cell : record.cells) names.emplace_back(trim(cell.text));
  return names;
}

// Tells the header from titles, comments and rows, by comparing each record with a typical row.
class HeaderFinder {
 public:
  HeaderFinder(const TableSample& sample, const SampleRecord& typical, const std::string& name,
               const ReadRequest& request)
      : sample_{sample}, typical_{typical}, name_{name}, request_{request} {
    const bool has_vector = std::ranges::count(typical.cells, CellKind::kVector, &Cell::kind) > 0;
    for (std::size_t i = 0; i < width(); ++i) {
      if (typical.cells[i].kind == (has_vector ? CellKind::kVector : CellKind::kNumber)) {
        value_columns_.push_back(i);
      }
    }
    for (const SampleRecord& record : sample.records) {
      if (&record == &typical || !is_comment(record)) records_.push_back(&record);
    }
  }

  [[nodiscard]] TableHeader find() const {
    const std::optional<bool> stated = request_.options.has_header;
    std::size_t data = 0;
    while (!holds_values(*records_[data])) ++data;
    // If several lines could be the header, prefer one that names a vector or an id, and then the first.
    std::optional<std::size_t> header;
    for (std::size_t i = 0; i < data && stated != false; ++i) {
      if (header_rank(*records_[i]) > (header ? header_rank(*records_[*header]) : 0)) header = i;
    }
    if (!header && (stated ? *stated : is_numbered_header(data))) header = data;
    if (header) return {width(), fitted(names_in(*records_[*header])), from(*header + 1)};

    std::size_t first = 0;
    while (first < data && stated != false && is_title(*records_[first])) ++first;
    return {width(), names_in_comment(records_[first]->line), from(first)};
  }

 private:
  [[nodiscard]] std::size_t width() const { return typical_.cells.size(); }
  [[nodiscard]] SampleRows from(std::size_t first) const {
    return {records_.data() + first, records_.data() + records_.size()};
  }

  // How many of the value columns hold that kind of cell in the record.
  [[nodiscard]] std::size_t count(const SampleRecord& record, CellKind kind) const {
    return std::ranges::count_if(value_columns_, [&](std::size_t column) {
      return column < record.cells.size() && record.cells[column].kind == kind;
    });
  }

  [[nodiscard]] bool holds_values(const SampleRecord& record) const {
    const CellKind kind = typical_.cells[value_columns_.front()].kind;
    return count(record, kind) > (kind == CellKind::kVector ? 0 : value_columns_.size() / 2);
  }

  // An id may start with # too, so a line that is a complete row is not a comment.
  [[nodiscard]] bool is_comment(const SampleRecord& record) const {
    return record.starts_with_hash &&
           (typical_.cells.front().is_data() || record.cells.size() != width() || !holds_values(record));
  }

  [[nodiscard]] bool is_title(const SampleRecord& record) const {
    return record.data_bytes == 0 && (record.cells.size() != width() || count(record, CellKind::kText) > 0);
  }

  // How likely the record is to be the header, or 0 if it cannot be. R's headers are one cell short.
  [[nodiscard]] int header_rank(const SampleRecord& record) const {
    const bool is_short = record.cells.size() + 1 == width();
    if (!is_short && record.cells.size() < width()) return 0;
    const auto is_null = [](const Cell& cell) { return cell.kind == CellKind::kNull; };
    if (!std::ranges::all_of(std::span{record.cells}.subspan(is_short ? width() - 1 : width()), is_null)) {
      return 0;
    }
    const std::size_t texts = count(record, CellKind::kText) + (is_short ? 1 : 0);
    if (2 * texts <= value_columns_.size() || (is_short && record.data_bytes > 0)) return 0;
    const bool names_something = std::ranges::any_of(record.cells, [](const Cell& cell) {
      return !contains(cell.text, ' ') && (mentions_vector(cell.text) || names_id(cell.text));
    });
    return (is_short ? 1 : 3) + (names_something ? 1 : 0);
  }

  [[nodiscard]] bool has_fractions(const SampleRecord& record) const {
    const std::size_t fractions = std::ranges::count_if(value_columns_, [&](std::size_t column) {
      return column < record.cells.size() && contains_any(record.cells[column].text, ".,eE");
    });
    return 2 * fractions > value_columns_.size();
  }

  // Whether a line of numbers such as "0,1,2" is a header. Throws if it could as well be a row.
  [[nodiscard]] bool is_numbered_header(std::size_t index) const {
    const SampleRecord& record = *records_[index];
    if (record.cells.size() != width()) return false;
    const Cell& first = record.cells.front();
    // A number above a column of text is a heading, and so is text above a column of numbers.
    const bool is_labelled = first.is_data() != typical_.cells.front().is_data() ||
                             (!first.is_data() && (names_index(first.text) || names_id(first.text)));
    if (is_labelled && counting_run(record, 1) > 0) return true;
    const std::size_t run = counting_run(record);
    if (run == 0 || &record == &typical_) return false;

    const SampleRows below = from(index + 1);
    const bool are_fractions = std::ranges::all_of(
        below, [&](const SampleRecord* row) { return row->data_bytes == 0 || has_fractions(*row); });
    if (are_fractions && std::max(run, below.size()) >= kManyValues) return true;
    if (run < kManyValues && std::ranges::find(record.cells, "0", &Cell::text) == record.cells.end()) {
      return false;
    }
    throw data_error(
        fmt::format("{}:{}: this line counts up, so it may be a header of column numbers or a row", name_,
                    record.line),
        fmt::format("give {0} yes or {0} no", request_.header_option()));
  }

  // Returns one name for each column. R writes no heading at all for its column of row names.
  [[nodiscard]] std::vector<std::string> fitted(std::vector<std::string> names) const {
    if (names.size() < width() && typical_.cells.back().kind != CellKind::kNull) names.emplace(names.begin());
    names.resize(width());
    return names;
  }

  // numpy.savetxt writes its header as a comment, right above the rows.
  [[nodiscard]] std::vector<std::string> names_in_comment(std::uint64_t first_line) const {
    const auto comment = std::ranges::find(sample_.records, first_line - 1, &SampleRecord::line);
    if (comment == sample_.records.end() || !comment->starts_with_hash) return {};
    std::vector<std::string> names = names_in(*comment);
    if (names.front().empty()) return {};  // The comment is indented with a tab, so it is not a header.
    names.front() = trim(std::string_view{names.front()}.substr(1));
    const bool has_spaces = sample_.dialect.delimiter == ' ';
    if (has_spaces && names.front().empty()) names.erase(names.begin());
    if (names.size() != width() || names.back().empty()) return {};

    const auto has_space = [](const std::string& name) { return contains(name, ' '); };
    const bool is_prose = has_spaces || std::ranges::any_of(names, has_space);
    const bool is_numbered = is_digit(names.back().back()) && !contains(names.back(), '.');
    const bool are_names = comment->data_bytes == 0 && (!is_prose || is_numbered || names_id(names.front()));
    return are_names ? names : std::vector<std::string>{};
  }

  const TableSample& sample_;
  const SampleRecord& typical_;
  const std::string& name_;
  const ReadRequest& request_;
  SampleRows records_;  // The sample without its comments.
  std::vector<std::size_t> value_columns_;
};

// Throws if a line could be either a header or a row, unless the request says which it is.
TableHeader find_header(const TableSample& sample, const std::string& name, const ReadRequest& request) {
  if (const SampleRecord* typical = find_typical_row(sample.records)) {
    return HeaderFinder{sample, *typical, name, request}.find();
  }
  // The sample has no numbers, so only a heading can identify the vectors, which may be base64.
  const SampleRecord* header = sample.vector_heading();
  if (header == nullptr) return {};
  TableHeader found{header->cells.size(), names_in(*header)};
  for (const SampleRecord& record : sample.records) {
    if (record.line > header->line) found.rows.push_back(&record);
  }
  return found;
}

// Whether the comma could be a thousands separator. It could in "1,234", but not in "0,234" or "1,23".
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
    texts += cell.kind == CellKind::kText ? 1 : 0;
    vectors += cell.kind == CellKind::kVector ? 1 : 0;
    if (cell.kind != CellKind::kNumber) return;
    ++numbers;
    const bool has_comma = contains(cell.text, ',');
    has_commas |= has_comma;
    has_decimal_commas |= has_comma && !may_group_thousands(cell.text);
    has_points |= contains(cell.text, '.');
    const float number = parse_cell(cell.text, has_comma).value_or(0);
    has_fractions |= std::trunc(number) != number;
  }

  [[nodiscard]] FieldKind kind() const {
    if (vectors > 0 && vectors >= texts + numbers) return FieldKind::kVector;
    if (numbers == 0 || numbers < texts) return texts > 0 ? FieldKind::kText : FieldKind::kEmpty;
    // "3.0" may be an integer that was saved as a float, but with only a few rows it is more likely a value.
    const bool is_whole = !has_fractions && (numbers >= kManyValues || (!has_points && !has_commas));
    return is_whole ? FieldKind::kWhole : FieldKind::kFraction;
  }
};

FieldTable describe(const TableHeader& header, std::span<const ColumnCounts> counts,
                    const std::string& name) {
  FieldTable table{.place = fmt::format("{}:{}", name, header.rows.front()->line),
                   .allows_any_columns = true};
  for (std::size_t i = 0; i < header.width; ++i) {
    Field& field =
        table.fields.emplace_back(Field{header.names.empty() ? "" : header.names[i], counts[i].kind()});
    // A data frame that was saved, loaded and saved again has two index columns.
    field.is_index = !header.names.empty() && names_index(field.name) &&
                     (i == 0 || table.fields[i - 1].is_index) &&
                     (field.kind == FieldKind::kWhole || field.kind == FieldKind::kText);
  }
  table.load_sample = [&header](std::size_t column) {
    std::vector<std::string> texts;
    for (const SampleRecord* row : header.rows) {
      if (row->cells.size() == header.width && row->cells[column].kind != CellKind::kNull) {
        texts.push_back(row->cells[column].text);
      }
    }
    return texts;
  };
  return table;
}

void find_empty_columns(const FieldTable& table, TableLayout& layout) {
  const FieldChoice& columns = layout.columns;
  const auto is_empty = [&](std::size_t i) { return table.kind(i) == FieldKind::kEmpty; };
  layout.filled_width = layout.width;
  const std::size_t last_value = columns.vector ? *columns.vector : std::ranges::max(columns.values);
  while (layout.filled_width > last_value + 1 && is_empty(layout.filled_width - 1)) --layout.filled_width;
  if (columns.vector) return;
  for (const std::size_t i : {std::ranges::min(columns.values) - 1, last_value + 1}) {
    const bool is_stray = i < layout.width && is_empty(i) && table.name(i).empty() && i != columns.id;
    if (is_stray) layout.empty_columns.push_back(i);
  }
}

void name_other_columns(const FieldTable& table, TableLayout& layout) {
  std::vector<bool> is_vector(layout.width);
  for (const std::size_t i :
       layout.columns.vector ? FieldList{*layout.columns.vector} : layout.columns.values)
    is_vector[i] = true;
  for (std::size_t i = 0; i < layout.width; ++i) {
    const bool is_unnamed = table.name(i).empty();
    if (is_vector[i] || (is_unnamed && (i == layout.columns.id || table.kind(i) == FieldKind::kEmpty)))
      continue;
    layout.named.emplace_back(is_unnamed ? std::to_string(i + 1) : table.name(i), i);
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
    // A file with only a header such as "id,e0,e1" is an empty table.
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
    for (std::size_t i = 0; row->cells.size() == header.width && i < header.width; ++i) {
      counts[i].add(row->cells[i]);
    }
  }
  const FieldTable table = describe(header, counts, name);
  TableLayout layout{.first_line = header.rows.front()->line,
                     .width = header.width,
                     .starts_with_text = table.fields.front().kind == FieldKind::kText,
                     .columns = choose_fields(table, request)};
  find_empty_columns(table, layout);

  const auto any = [&](bool ColumnCounts::* mark) {
    return std::ranges::any_of(layout.columns.values, [&](std::size_t i) { return counts[i].*mark; });
  };
  layout.decimal_comma = any(&ColumnCounts::has_decimal_commas) && !any(&ColumnCounts::has_points);
  for (const ColumnCounts& column : counts) {
    // In a table without semicolons, "1,5" is as likely to be a list as a decimal.
    const bool has_commas =
        sample.dialect.delimiter == ';' && column.has_decimal_commas && !column.has_points;
    layout.kinds.push_back(has_commas || layout.decimal_comma ? DatumKind::kCommaText : DatumKind::kText);
  }
  if (request.keeps_all) name_other_columns(table, layout);
  const auto is_number = [](const std::string& heading) { return parse_count(heading).has_value(); };
  if (any(&ColumnCounts::has_fractions) || !std::ranges::all_of(header.names, is_number)) {
    layout.header = header.names;
  }
  return layout;
}

}  // namespace hrxdb
