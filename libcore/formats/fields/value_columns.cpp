// Finds the vector in a table that has one column for each value, such as a CSV with the header id,e0,e1,e2.
#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <numeric>
#include <set>
#include <tuple>

#include "base/decimal.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/fields/field_choice.h"
#include "formats/fields/field_names.h"

namespace hrxdb {
namespace {

// Splits a name around its last number: "dim_12_x" has the number 12 and the stem "dim_x".
struct NumberedName {
  std::string stem;
  std::optional<std::uint64_t> number;

  explicit NumberedName(std::string_view name) {
    const std::size_t end = name.find_last_of(kDecimalDigits) + 1;
    const std::size_t begin = end == 0 ? 0 : name.find_last_not_of(kDecimalDigits, end - 1) + 1;
    stem = canonical_name(fmt::format("{} {}", name.substr(0, begin), name.substr(end)));
    number = parse_count(name.substr(begin, end - begin));
  }
};

// pandas renames repeated columns as "emb", "emb.1", "emb.2". This treats them all as "emb".
std::vector<NumberedName> numbered_names(const FieldTable& table) {
  std::set<std::string_view> seen;
  std::vector<NumberedName> names;
  for (const Field& field : table.fields) {
    const std::string_view name = field.name;
    const std::size_t dot = name.rfind('.');
    const bool is_copy = dot != std::string_view::npos && parse_count(name.substr(dot + 1)) &&
                         seen.contains(name.substr(0, dot));
    names.emplace_back(is_copy ? name.substr(0, dot) : name);
    seen.insert(name);
  }
  return names;
}

class ValueChooser {
 public:
  ValueChooser(const FieldTable& table, const ReadRequest& request, FieldChoice& choice)
      : table_{table}, request_{request}, choice_{choice} {}

  void choose() {
    const auto range = parse_range(request_.options.vector_field, table_);
    std::vector<FieldList> all_series = range ? std::vector<FieldList>{} : numbered_series(table_);
    for (FieldList& series : all_series) std::erase(series, choice_.id);
    std::erase_if(all_series, [&](const FieldList& series) {
      return series.size() < 2 || names_metadata(name(series[0]));
    });
    if (!all_series.empty()) {
      choice_.values = only_series(all_series);
      return;
    }
    choice_.values = range ? *range : all_numeric_columns();
    match_by_name();
  }

 private:
  [[nodiscard]] const std::string& name(std::size_t i) const { return table_.name(i); }
  // Whether the column is an id, an index or a kept field, and so not a value.
  [[nodiscard]] bool has_role(std::size_t i) const {
    return i == choice_.id || table_.fields[i].is_index || names_id(name(i)) ||
           std::ranges::count(choice_.kept, i) != 0;
  }
  // If `dims` is known and equals the number of columns, the checks for ambiguity are skipped.
  [[nodiscard]] bool matches_dims(const FieldList& columns) const {
    return columns.size() == request_.options.dims;
  }

  [[nodiscard]] Error ambiguous(const std::string& cause, const FieldList& columns) const {
    return table_.error(cause, "give the vector's columns, as in " + range_option(columns, request_));
  }

  [[nodiscard]] FieldList only_series(const std::vector<FieldList>& all_series) const {
    const FieldList& series = all_series.front();
    const bool is_named = mentions_vector(name(series[0]));
    if (all_series.size() > 1 && is_named == mentions_vector(name(all_series[1][0])) &&
        (is_named || series.size() < kManyValues * all_series[1].size())) {
      throw table_.error(fmt::format("the columns from {} and those from {} could each be the vector",
                                     table_.label(series[0]), table_.label(all_series[1][0])),
                         fmt::format("choose with {} or {}", range_option(series, request_),
                                     range_option(all_series[1], request_)));
    }
    if (matches_dims(series)) return series;
    refuse_gaps(series);
    if (!is_named) refuse_values_outside(series);
    if (!is_named && parse_count(name(series[0]))) refuse_possible_id(series);
    return series;
  }

  void refuse_gaps(const FieldList& series) const {
    const std::vector<NumberedName> names = numbered_names(table_);
    const auto gap = std::ranges::adjacent_find(series, [&](std::size_t a, std::size_t b) {
      return names[a].number ? names[b].number != *names[a].number + 1 : names[b].number.has_value();
    });
    if (gap == series.end()) return;
    throw ambiguous(fmt::format("column {} follows {}, so a value may be missing or repeated",
                                table_.label(*(gap + 1)), table_.label(*gap)),
                    series);
  }

  // Throws if a column outside the series may be a value too. Next to "e0" to "e383" it is surely not one,
  // but "tempo" next to "mfcc1" to "mfcc13" may well be.
  void refuse_values_outside(const FieldList& series) const {
    const std::string stem = NumberedName{name(series[0])}.stem;
    const bool is_plain =
        stem.size() <= 1 || has_word("dim dimension feature feat col column value val pc unnamed", stem);
    const std::set<std::size_t> members{series.begin(), series.end()};
    for (std::size_t i = 0; i < table_.fields.size(); ++i) {
      if (table_.kind(i) != FieldKind::kFraction || members.contains(i) || has_role(i)) continue;
      if (names_metadata(name(i)) || (is_plain && !names_index(name(i)))) continue;
      throw ambiguous(fmt::format("column {} may be a value too, beside those from {}", table_.label(i),
                                  table_.label(series[0])),
                      series);
    }
  }

  [[nodiscard]] FieldList all_numeric_columns() const {
    const std::vector<std::string>& known = request_.earlier.value_names;
    const FieldList columns = table_.where([&](std::size_t i) {
      return table_.allows_any_columns && table_.fields[i].is_number() &&
             (!has_role(i) || std::ranges::count(known, canonical_name(name(i))) != 0);
    });
    if (columns.empty()) throw no_vector_error(table_, request_);
    const auto gap =
        std::ranges::adjacent_find(columns, [](std::size_t a, std::size_t b) { return b != a + 1; });
    if (gap != columns.end() && known.size() != columns.size()) {
      throw ambiguous(fmt::format("column {} is not a value, but lies between columns of numbers",
                                  table_.label(*gap + 1)),
                      {*(gap + 1), columns.back()});
    }
    if (matches_dims(columns)) return columns;

    const FieldList metadata = table_.where(
        [&](std::size_t i) { return std::ranges::binary_search(columns, i) && names_metadata(name(i)); });
    const bool is_lone = columns.size() == 1 && table_.fields.size() > 1 && !name(columns[0]).empty() &&
                         !parse_count(name(columns[0]));
    if (is_lone || (2 * metadata.size() >= columns.size() && table_.fields.size() > 1)) {
      throw table_.error(
          fmt::format("no column is named like a vector or holds one; the only numbers are in {}",
                      table_.list(columns)),
          "if those are the vector, give " + range_option(columns, request_));
    }
    for (const std::size_t i : {columns.front() - 1, columns.back() + 1}) {
      if (i < table_.fields.size() && table_.kind(i) == FieldKind::kEmpty && !has_role(i) &&
          !name(i).empty()) {
        throw ambiguous(
            fmt::format("column {} is empty, and may be a value that the rows have lost", table_.label(i)),
            columns);
      }
    }
    refuse_possible_id(columns);
    return columns;
  }

  [[nodiscard]] std::vector<float> numbers_in(std::size_t i) const {
    std::vector<float> numbers;
    for (const std::string& text : table_.sample(i)) numbers.push_back(parse_number(text).value_or(0));
    return numbers;
  }

  [[nodiscard]] bool counts_up(std::size_t i) const {
    const std::vector<float> numbers = numbers_in(i);
    const auto breaks = [](float a, float b) { return b != a + 1; };
    return numbers.size() >= 3 && std::ranges::adjacent_find(numbers, breaks) == numbers.end();
  }

  // Whether the column could hold ids, which all differ, or labels, which are at least not constant.
  [[nodiscard]] bool varies(std::size_t i) const {
    const std::vector<float> numbers = numbers_in(i);
    const std::size_t distinct = std::set<float>{numbers.begin(), numbers.end()}.size();
    return distinct > 1 && (distinct == numbers.size() || numbers.size() >= kManyValues);
  }

  // Throws if a column may hold ids or labels: integers among fractions, or the only column that counts up.
  void refuse_possible_id(const FieldList& columns) const {
    FieldList whole = columns;
    std::erase_if(whole, [&](std::size_t i) { return table_.kind(i) != FieldKind::kWhole; });
    const bool fractions_prevail = 2 * whole.size() <= columns.size();
    const bool one_counts =
        columns.size() > 1 && std::ranges::count_if(whole, [&](std::size_t i) { return counts_up(i); }) == 1;
    for (const std::size_t i : whole) {
      const bool is_inside = i != columns.front() && i != columns.back();
      if (is_inside && (name(i).empty() || parse_count(name(i)))) continue;
      if (!(fractions_prevail && varies(i)) && !(one_counts && counts_up(i))) continue;
      throw table_.error(fmt::format("column {} holds whole numbers, which may be ids or values", i + 1),
                         fmt::format("give {} {} if they are ids, or {} if they are values",
                                     request_.id_option(), i + 1, range_option(columns, request_)));
    }
  }

  // Reorders named columns to match earlier files, so that "tempo,energy" and "energy,tempo" are read alike.
  void match_by_name() {
    std::map<std::string, std::size_t> columns;
    std::vector<std::string> names;
    for (const std::size_t i : choice_.values) {
      if (parse_count(name(i)) || name(i).empty()) return;
      columns.emplace(names.emplace_back(canonical_name(name(i))), i);
    }
    if (columns.size() < names.size()) return;
    const std::vector<std::string>& known = request_.earlier.value_names;
    choice_.facts.value_names = known.empty() ? names : known;
    // With a prefix, only the first names must match. The caller reports a wrong dimension.
    const std::size_t count = request_.options.prefix != 0 ? request_.options.prefix : names.size();
    if (request_.options.prefix != 0 ? std::min(known.size(), names.size()) < count : known.size() != count)
      return;
    const std::span wanted = std::span{known}.first(count);
    const auto missing =
        std::ranges::find_if(wanted, [&](const std::string& word) { return !columns.contains(word); });
    if (missing == wanted.end()) {
      for (std::size_t i = 0; i < count; ++i)
        std::swap(choice_.values[i], *std::ranges::find(choice_.values, columns[wanted[i]]));
    } else if (request_.options.vector_field.empty()) {
      throw table_.error(
          fmt::format("there is no column {}, which is one of the corpus's values", excerpt(*missing)),
          "to take the columns in the order in which they stand, give " +
              range_option(choice_.values, request_));
    }
  }

  const FieldTable& table_;
  const ReadRequest& request_;
  FieldChoice& choice_;
};

}  // namespace

std::vector<FieldList> numbered_series(const FieldTable& table) {
  const auto is_number = [&](std::size_t i) { return table.fields[i].is_number(); };
  if (table.where(is_number).size() < 2) return {};
  const std::vector<NumberedName> names = numbered_names(table);
  std::map<std::string, FieldList> by_stem;
  for (std::size_t i = 0; i < names.size(); ++i) {
    const Field& field = table.fields[i];
    if (!field.name.empty() && !field.is_index && field.kind <= FieldKind::kFraction) {
      by_stem[names[i].stem].push_back(i);
    }
  }
  std::vector<FieldList> all_series;
  for (auto& [stem, columns] : by_stem) {
    // A text column at either end holds row labels, as in a data frame whose columns are simply numbered.
    const auto is_text = [&](std::size_t i) { return table.kind(i) == FieldKind::kText; };
    columns.erase(std::find_if_not(columns.rbegin(), columns.rend(), is_text).base(), columns.end());
    columns.erase(columns.begin(), std::ranges::find_if_not(columns, is_text));
    if (std::ranges::count_if(columns, is_number) < 2) continue;
    // Sorting a table's columns by name puts e10 before e2.
    std::ranges::sort(columns, {}, [&](std::size_t i) { return std::pair{names[i].number, i}; });
    all_series.push_back(std::move(columns));
  }
  std::ranges::sort(all_series, {}, [&](const FieldList& series) {
    return std::tuple{!mentions_vector(table.name(series[0])), -std::ssize(series), series[0]};
  });
  return all_series;
}

std::optional<FieldList> parse_range(std::string_view selector, const FieldTable& table) {
  const std::size_t dash = selector.find('-');
  if (dash == std::string_view::npos) return std::nullopt;
  std::size_t width = table.fields.size();
  while (width > 0 && table.kind(width - 1) == FieldKind::kEmpty) --width;
  const auto first = parse_count(selector.substr(0, dash));
  const auto last = selector.ends_with('-') ? width : parse_count(selector.substr(dash + 1));
  if (!first || !last || *first < 1 || *first > *last || *last > table.fields.size()) return std::nullopt;
  FieldList columns(*last - *first + 1);
  std::iota(columns.begin(), columns.end(), *first - 1);
  return columns;
}

std::string range_option(const FieldList& columns, const ReadRequest& request) {
  const auto [first, last] = std::ranges::minmax(columns);
  return fmt::format("{} {}-{}", request.vector_option(), first + 1, last + 1);
}

void choose_value_columns(const FieldTable& table, const ReadRequest& request, FieldChoice& choice) {
  ValueChooser{table, request, choice}.choose();
}

}  // namespace hrxdb
