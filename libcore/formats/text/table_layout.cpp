#include "formats/text/table_layout.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numeric>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "formats/field_choice.h"
#include "formats/printing.h"
#include "formats/text/table_header.h"

namespace hrxdb {
namespace {

using Columns = std::vector<std::size_t>;

// With this many rows or columns, a pattern is no accident.
constexpr std::size_t kMany = 8;

// "1,234" may, but "0,234" and "1,23" cannot.
bool may_group_thousands(std::string_view number) {
  const std::size_t comma = number.find(',');
  const std::size_t first = number.find_first_of("0123456789");
  return number.size() == comma + 4 && first < comma && comma - first <= 3 && number[first] != '0';
}

// The parts of "dim_12_x" around its last number, and that number.
struct NumberedName {
  std::string stem;
  std::uint64_t number = 0;
};

std::optional<NumberedName> split_name(std::string_view name) {
  const std::size_t end = name.find_last_of("0123456789") + 1;
  if (end == 0) return std::nullopt;
  const std::size_t begin = name.find_last_not_of("0123456789", end - 1) + 1;
  return NumberedName{lower_case(name.substr(0, begin)) + lower_case(name.substr(end)),
                      parse_count(name.substr(begin, end - begin)).value_or(0)};
}

// What the sampled rows hold in one column.
struct ColumnCensus {
  std::size_t texts = 0;
  std::size_t vectors = 0;
  std::vector<float> numbers;
  bool has_points = false;
  bool has_commas = false;
  bool has_decimal_commas = false;

  void add(const Cell& cell) {
    texts += cell.kind == Cell::Kind::kText ? 1 : 0;
    vectors += cell.kind == Cell::Kind::kVector ? 1 : 0;
    if (cell.kind != Cell::Kind::kNumber) return;
    const bool has_comma = cell.text.find(',') != std::string::npos;
    has_commas |= has_comma;
    has_decimal_commas |= has_comma && !may_group_thousands(cell.text);
    has_points |= cell.text.find('.') != std::string::npos;
    numbers.push_back(parse_cell(cell.text, has_comma).value_or(0));
  }

  [[nodiscard]] Field::Kind kind() const {
    if (vectors > 0 && vectors >= texts + numbers.size()) return Field::Kind::kVector;
    if (!numbers.empty() && numbers.size() >= texts) return Field::Kind::kNumber;
    return texts > 0 ? Field::Kind::kText : Field::Kind::kOther;
  }

  // "3.0" may be a count that went through a float, but in a few rows it is more likely a value.
  [[nodiscard]] bool is_whole() const {
    return (numbers.size() >= kMany || (!has_points && !has_commas)) &&
           std::ranges::all_of(numbers, [](float number) { return std::trunc(number) == number; });
  }

  [[nodiscard]] bool counts_up() const {
    const auto breaks = [](float a, float b) { return b != a + 1; };
    return numbers.size() >= 3 && is_whole() && std::ranges::adjacent_find(numbers, breaks) == numbers.end();
  }

  // Ids all differ, and labels differ at times.
  [[nodiscard]] bool varies() const {
    const std::size_t distinct = std::set<float>{numbers.begin(), numbers.end()}.size();
    return distinct > 1 && (distinct == numbers.size() || numbers.size() >= kMany);
  }
};

// "2-101" or "2-", as cut takes them.
std::optional<Columns> parse_range(std::string_view selector, std::size_t width) {
  const std::size_t dash = selector.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  const auto first = parse_count(selector.substr(0, dash));
  const auto last = selector.ends_with('-') ? width : parse_count(selector.substr(dash + 1));
  if (!first || !last || *first < 1 || *first > *last || *last > width) return std::nullopt;
  Columns columns(*last - *first + 1);
  std::iota(columns.begin(), columns.end(), *first - 1);
  return columns;
}

// How data frames head the row numbers that they add.
bool names_index(std::string_view name) {
  return name.empty() || name.starts_with("Unnamed: ") || has_word("index level_0 row # ...1", name);
}

class LayoutFinder {
 public:
  LayoutFinder(const TableSample& sample, TableHeader header, std::string place, const ReadRequest& request)
      : place_{std::move(place)}, request_{request}, census_(header.width), fields_(header.width) {
    const auto rows = std::span{sample.records}.subspan(header.first_row);
    layout_ = {.first_line = rows.front().line, .names = std::move(header.names), .width = header.width};
    for (const SampleRecord& row : rows) {
      if (row.cells.size() != layout_.width) continue;
      for (std::size_t i = 0; i < layout_.width; ++i) census_[i].add(row.cells[i]);
    }
    for (std::size_t i = 0; i < layout_.width; ++i) {
      fields_[i] = {has_header() ? layout_.names[i] : "", census_[i].kind()};
      if (fields_[i].kind != Field::Kind::kOther) layout_.filled_width = i + 1;
    }
    for (const std::size_t i : select_kept_fields(fields_, request_, place_)) {
      // Elsewhere "1,5" is as likely to be a list.
      const bool has_semicolons = sample.dialect.delimiter == ';';
      layout_.kept_columns.push_back(
          {i, has_semicolons && census_[i].has_decimal_commas && !census_[i].has_points});
    }
  }

  TableLayout find() && {
    auto range = parse_range(request_.options.vector_field, layout_.filled_width);
    if (!range) layout_.vector_column = choose_vector_field(fields_, request_, place_);
    if (layout_.vector_column) {
      check_vector_column();
    } else {
      layout_.value_columns = range ? std::move(*range) : choose_value_columns();
    }
    for (const std::size_t column : layout_.value_columns) fields_[column].kind = Field::Kind::kNumber;
    for (std::size_t i = layout_.filled_width; i < layout_.width; ++i) {
      if (fields_[i].kind != Field::Kind::kOther) layout_.filled_width = i + 1;  // Empty so far, but chosen.
    }
    layout_.id_column = choose_id_field(fields_, request_, place_);
    if (layout_.vector_column && !layout_.id_column && !has_header()) mention_possible_id();

    const auto any = [&](bool ColumnCensus::* mark) {
      return std::ranges::any_of(layout_.value_columns, [&](std::size_t i) { return census_[i].*mark; });
    };
    layout_.decimal_comma = any(&ColumnCensus::has_decimal_commas) && !any(&ColumnCensus::has_points);
    return std::move(layout_);
  }

 private:
  [[nodiscard]] bool has_header() const { return !layout_.names.empty(); }
  [[nodiscard]] std::string label(std::size_t column) const { return list_fields(fields_, {&column, 1}); }
  [[nodiscard]] std::string range_option(const Columns& columns) const {
    return fmt::format("{} {}-{}", request_.vector_flag(), columns.front() + 1, columns.back() + 1);
  }

  // The sets of columns that are named alike but for a number, as e0, e1 and e2 are; the largest first.
  [[nodiscard]] std::vector<Columns> families() const {
    std::map<std::string, Columns> by_stem;
    for (std::size_t i = 0; i < layout_.names.size(); ++i) {
      const auto name = split_name(layout_.names[i]);
      if (name && (i > 0 || !names_index(layout_.names[i]))) by_stem[name->stem].push_back(i);
    }
    std::vector<Columns> found;
    for (auto& [stem, columns] : by_stem) {
      const auto is_number = [&](std::size_t i) { return fields_[i].kind == Field::Kind::kNumber; };
      if (columns.size() > 1 && std::ranges::any_of(columns, is_number)) found.push_back(std::move(columns));
    }
    std::ranges::sort(found, {},
                      [](const Columns& family) { return std::pair{-std::ssize(family), family[0]}; });
    return found;
  }

  // Sorting a table's columns by name puts e10 before e2.
  [[nodiscard]] Columns in_order(Columns family) const {
    std::ranges::sort(family, {},
                      [&](std::size_t i) { return std::pair{split_name(layout_.names[i])->number, i}; });
    return family;
  }

  void check_vector_column() {
    const std::size_t column = *layout_.vector_column;
    fields_[column].kind = Field::Kind::kVector;
    if (!request_.options.vector_field.empty() || named_like_vector(fields_[column].name)) return;
    if (const Columns numbers = number_columns();
        numbers.size() >= kMany && (!has_header() || !families().empty())) {
      throw data_error(fmt::format("{}: column {} holds a vector, and {} other columns hold numbers", place_,
                                   label(column), numbers.size()),
                       fmt::format("choose with {} {} or {}", request_.vector_flag(), column + 1,
                                   range_option(has_header() ? families().front() : numbers)));
    }
  }

  [[nodiscard]] bool is_kept(std::size_t column) const {
    return std::ranges::count(layout_.kept_columns, column, &KeptColumn::index) != 0;
  }

  // Those that are not kept, and are known neither as the id nor as an index.
  [[nodiscard]] Columns number_columns() const {
    const auto id = choose_id_field(fields_, request_, place_);
    Columns columns;
    for (std::size_t i = 0; i < layout_.width; ++i) {
      const bool is_index =
          has_header() && columns.empty() && names_index(fields_[i].name) && census_[i].is_whole();
      const bool is_id = i == id || has_word(kIdNames, fields_[i].name);
      if (fields_[i].kind == Field::Kind::kNumber && !is_index && !is_id && !is_kept(i)) columns.push_back(i);
    }
    return columns;
  }

  [[nodiscard]] Columns choose_value_columns() const {
    if (const auto found = families(); !found.empty()) {
      if (found.size() == 1 || found[0].size() >= kMany * found[1].size()) return in_order(found[0]);
      throw data_error(fmt::format("{}: the columns from {} and those from {} could each be the vector",
                                   place_, label(found[0].front()), label(found[1].front())),
                       fmt::format("choose with {} or {}", range_option(found[0]), range_option(found[1])));
    }
    Columns columns = number_columns();
    if (columns.empty()) throw data_error(place_ + ": no column holds a vector or values of one");
    const auto gap =
        std::ranges::adjacent_find(columns, [](std::size_t a, std::size_t b) { return b != a + 1; });
    if (gap != columns.end()) {
      throw data_error(
          fmt::format("{}: column {} is not a value, but lies between columns of numbers", place_,
                      label(*gap + 1)),
          fmt::format("give the vector's columns, as in {}", range_option({*(gap + 1), columns.back()})));
    }
    if (columns.size() != request_.options.dims) {
      refuse_possible_id(columns);
      if (columns.front() > 0) mention_if_empty(columns.front() - 1, columns);
      if (columns.back() + 1 < layout_.width) mention_if_empty(columns.back() + 1, columns);
    }
    return columns;
  }

  // It may come from a spare delimiter, or be a value that the rows have lost.
  void mention_if_empty(std::size_t column, const Columns& values) const {
    const bool has_role = is_kept(column) || column == choose_id_field(fields_, request_, place_);
    if (fields_[column].kind != Field::Kind::kOther || has_role) return;
    warn(request_.options.warn,
         fmt::format("{}: column {} is empty, and is left out of the vector; {} confirms that", place_,
                     label(column), range_option(values)));
  }

  // Whole numbers beside fractions, or a count beside other whole numbers, may be ids or labels.
  void refuse_possible_id(const Columns& columns) const {
    const auto share = [&](bool (ColumnCensus::*test)() const) -> std::size_t {
      return std::ranges::count_if(columns, [&](std::size_t i) { return (census_[i].*test)(); });
    };
    const bool fractions_prevail = 2 * share(&ColumnCensus::is_whole) <= columns.size();
    const bool one_counts = columns.size() > 1 && share(&ColumnCensus::counts_up) == 1;
    for (const std::size_t column : columns) {
      if (!has_header() && column != columns.front() && column != columns.back()) continue;
      const ColumnCensus& census = census_[column];
      if ((fractions_prevail && census.is_whole() && census.varies()) || (one_counts && census.counts_up())) {
        throw data_error(fmt::format("{}: column {} holds whole numbers, which may be ids or values", place_,
                                     label(column)),
                         fmt::format("give {} {} if they are ids, or {} if they are values",
                                     request_.id_flag(), column + 1, range_option(columns)));
      }
    }
  }

  void mention_possible_id() const {
    for (const std::size_t column : number_columns()) {
      if (!census_[column].is_whole()) continue;
      warn(request_.options.warn, fmt::format("{}: column {} may hold ids; to use them, give {} {}", place_,
                                              column + 1, request_.id_flag(), column + 1));
      return;
    }
  }

  std::string place_;
  const ReadRequest& request_;
  std::vector<ColumnCensus> census_;
  std::vector<Field> fields_;
  TableLayout layout_;
};

}  // namespace

std::optional<TableLayout> find_layout(const TableSample& sample, const std::string& name,
                                       const ReadRequest& request) {
  TableHeader header = find_header(sample.records, name, request.options.warn);
  if (header.width == 0 && !sample.records.empty()) {
    const SampleRecord& first = sample.records.front();
    const auto names_values = [](const Cell& cell) {
      return named_like_vector(cell.text) || (!cell.text.empty() && is_digit(cell.text.back()));
    };
    if (sample.records.size() > 1 || std::ranges::none_of(first.cells, names_values)) {
      throw data_error(
          fmt::format("{}:{}: expected numbers or a vector in a table, but found only text: {}", name,
                      sample.records.back().line, excerpt(sample.records.back().cells.back().text)),
          "if it is not a table, name its format with " + request.format_flag());
    }
  }
  if (header.width == 0 || header.first_row == sample.records.size()) return std::nullopt;
  std::string place = fmt::format("{}:{}", name, sample.records[header.first_row].line);
  return LayoutFinder{sample, std::move(header), std::move(place), request}.find();
}

}  // namespace hrxdb
