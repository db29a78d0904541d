// Refuses a test that would silently pass no row, or the wrong ones, because its literal has the wrong type.
#include "columns/condition_types.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "base/printing.h"
#include "columns/found_column.h"
#include "columns/string_tests.h"

namespace hrxdb {
namespace {

using kernels::Comparison;
using Kind = Condition::Kind;

constexpr std::size_t kSampleStrings = 100;

bool suits(const Literal& literal, ColumnType type) {
  if (type == ColumnType::kBoolean) return std::holds_alternative<bool>(literal.value);
  if (type == ColumnType::kString) return std::holds_alternative<std::string>(literal.value);
  return std::holds_alternative<kernels::Number>(literal.value);
}

FoundColumn column_of(const Condition& test, const Corpus& corpus, std::string_view text) {
  try {
    return find_column(corpus, test.column);
  } catch (const Error& error) {
    throw condition_error(text, test.offset, error.what(), error.hint(), error.kind());
  }
}

bool has_values(const std::optional<SegmentColumn>& part) { return part && !part->is_all_null(); }

// One of a column's first strings, if they are all dates or times.
std::optional<DateTime> example_time(const StoredColumn& column) {
  std::optional<DateTime> example;
  for (std::size_t i = 0; i < std::min(column.strings.size(), kSampleStrings); ++i) {
    example = time_in(column.strings[i]);
    if (!example) break;
  }
  return example;
}

// If a column holds dates or times, refuses a literal that is not one. A string would be compared byte by
// byte, which gives wrong answers.
void check_time_literals(const Condition& test, const StoredColumn& column, const std::string& file,
                         std::string_view text) {
  const std::optional<DateTime> example = example_time(column);
  if (!example) return;
  const bool allows_year_or_month =
      test.kind == Kind::kCompare &&
      (test.comparison == Comparison::kLess || test.comparison == Comparison::kGreaterOrEqual);
  for (const Literal& literal : test.literals) {
    const auto* given = std::get_if<std::string>(&literal.value);
    if (given != nullptr && given->empty()) continue;
    const auto time = given != nullptr ? DateTime::parse(*given) : std::nullopt;
    if (time && time->compare(*example) != std::partial_ordering::unordered &&
        (allows_year_or_month || time->form != DateTimeForm::kPeriod))
      continue;
    throw condition_error(
        text, literal.offset,
        fmt::format("in {}, column {} holds dates or times such as {}, and this is not one", file,
                    excerpt(test.column), excerpt(column.strings[0])),
        "write a date as '2024-06-03' or '2024-06-03T10:00:00Z'; only < and >= take a year or a month");
  }
}

// Refuses a literal if none of the first lists has an item of its type, although they have others.
void check_item_literal(const Condition& test, const StoredColumn& column, const std::string& file,
                        std::string_view text) {
  std::string_view example;
  for (std::size_t i = 0; i < std::min(column.strings.size(), kSampleStrings); ++i) {
    const JsonNode* value = parse_briefly(column.strings[i]);
    if (value == nullptr) continue;
    if (!value->is_array()) example = column.strings[i];
    const JsonItems items{*value};
    for (std::size_t item = 0; value->is_array() && item < items.size(); ++item) {
      if (has_type_of(items[item], test.literals.front())) return;
      if (items[item].kind != JsonKind::kNull) example = column.strings[i];
    }
  }
  if (example.empty()) return;
  throw condition_error(
      text, test.literals.front().offset,
      fmt::format("in {}, column {} holds values such as {}, which are not lists of this type", file,
                  excerpt(test.column), excerpt(example)));
}

}  // namespace

void check_types(const Condition& condition, const Corpus& corpus, std::string_view text) {
  for (const Condition& operand : condition.operands) check_types(operand, corpus, text);
  if (!condition.operands.empty()) return;
  const FoundColumn column = column_of(condition, corpus, text);
  const auto first = std::ranges::find_if(column.parts, has_values);
  if (first == column.parts.end() || condition.kind == Kind::kIsNull) return;
  const std::string& file = corpus.impl().segments[first - column.parts.begin()].name;
  const auto mismatch = [&](std::size_t offset, const std::string& consequence,
                            const std::string& hint = {}) {
    return condition_error(text, offset,
                           fmt::format("in {}, column {} holds {}, {}", file, excerpt(condition.column),
                                       plural_of(column.type), consequence),
                           hint);
  };
  if (condition.kind == Kind::kContains) {
    if (column.type == ColumnType::kJson) return;
    throw mismatch(condition.offset, "not lists",
                   column.type == ColumnType::kString ? "like '%x%' looks for x within a string" : "");
  }
  if (column.type == ColumnType::kJson) {
    throw mismatch(condition.offset, "which cannot be compared",
                   fmt::format("look in a list with 'x' in {0}, or name an object's member as in {0}.x",
                               condition.column));
  }
  if (condition.kind == Kind::kLike && column.type != ColumnType::kString)
    throw mismatch(condition.offset, "but like needs strings");
  constexpr std::array kWanted{"true or false", "a number", "a number", "a string in quotes"};
  for (const Literal& literal : condition.literals) {
    if (suits(literal, column.type)) continue;
    if (const std::optional<SegmentColumn>& part = *first; part && column.type == ColumnType::kString) {
      part->sample([&](std::uint64_t /*first_row*/, const StoredColumn& run) {
        check_time_literals(condition, run, file, text);
      });
    }
    throw mismatch(literal.offset, fmt::format("so it must be compared with {}",
                                               kWanted.at(static_cast<std::size_t>(column.type))));
  }
}

void check_against_samples(const Condition& condition, const Corpus& corpus, std::string_view text,
                           const std::function<bool(std::size_t segment)>& may_read) {
  for (const Condition& operand : condition.operands) check_against_samples(operand, corpus, text, may_read);
  if (condition.literals.empty() || condition.kind == Kind::kLike) return;
  const FoundColumn column = find_column(corpus, condition.column);
  if (column.type < ColumnType::kString) return;
  for (std::size_t i = 0; i < column.parts.size(); ++i) {
    const std::optional<SegmentColumn>& part = column.parts[i];
    if (!part || part->is_all_null()) continue;
    const auto check = [&](std::uint64_t /*first_row*/, const StoredColumn& run) {
      (column.type == ColumnType::kJson ? check_item_literal : check_time_literals)(
          condition, run, corpus.impl().segments[i].name, text);
    };
    if (part->visit_constant(check)) return;
    if (may_read(i)) return part->sample(check);
  }
}

}  // namespace hrxdb
