// Evaluates a `where` condition to a bitmap of rows, one file at a time.
//
// As in SQL, a test of a null is neither true nor false. So "not" cannot just invert a bitmap. It is pushed
// down to the individual tests, each of which leaves out the null rows.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <compare>

#include "base/date_time.h"
#include "base/names.h"
#include "base/printing.h"
#include "base/thread_pool.h"
#include "columns/condition.h"
#include "hrxdb/column.h"
#include "kernels/cpu/primitives.h"
#include "store/corpus_impl.h"
#include "store/stored_column.h"

namespace hrxdb {
namespace {

using kernels::Comparison;
using kernels::mask_words;
using kernels::Scalar;
using Kind = Condition::Kind;
using Mask = RowSet::Bitmap;

bool suits(const Literal& literal, ColumnType type) {
  if (type == ColumnType::kBoolean) return std::holds_alternative<bool>(literal.value);
  if (type == ColumnType::kString) return std::holds_alternative<std::string>(literal.value);
  return std::holds_alternative<kernels::Number>(literal.value);
}

ColumnType type_of(const Condition& test, const Corpus& corpus, std::string_view text) {
  try {
    return Column{corpus, test.column}.type();
  } catch (const Error& error) {
    throw condition_error(text, test.offset, error.what(), error.hint(), error.kind());
  }
}

// Parses a stored string if it is a complete date, or a time of day with seconds.
std::optional<DateTime> time_in(std::string_view text) {
  const auto time = DateTime::parse(text);
  const bool is_whole =
      time && time->form != DateTimeForm::kPeriod && text.size() >= std::string_view{"0:00:00"}.size();
  return is_whole ? time : std::nullopt;
}

// If a column's first strings are all dates or times, refuses a literal that is not one. Such a literal would
// be compared byte by byte, which gives wrong answers.
void check_time_literals(const Condition& test, const StoredColumn& column, std::string_view text) {
  constexpr std::size_t kSampleStrings = 100;
  std::optional<DateTime> example;
  for (std::size_t i = 0; i < std::min(column.strings.size(), kSampleStrings); ++i) {
    example = time_in(column.strings[i]);
    if (!example) return;
  }
  const bool allows_year_or_month =
      test.kind == Kind::kCompare &&
      (test.comparison == Comparison::kLess || test.comparison == Comparison::kGreaterOrEqual);
  for (const Literal& literal : test.literals) {
    const std::string& given = std::get<std::string>(literal.value);
    const auto time = DateTime::parse(given);
    if (!example || given.empty()) continue;
    if (time && time->compare(*example) != std::partial_ordering::unordered &&
        (allows_year_or_month || time->form != DateTimeForm::kPeriod))
      continue;
    throw condition_error(
        text, literal.offset,
        fmt::format("column {} holds dates or times such as {}, and this is not one", excerpt(test.column),
                    excerpt(column.strings[0])),
        "write a date as '2024-06-03' or '2024-06-03T10:00:00Z'; only < and >= take a year or a month");
  }
}

void check_types(const Condition& condition, const Corpus& corpus, std::string_view text) {
  for (const Condition& operand : condition.operands) check_types(operand, corpus, text);
  if (!condition.operands.empty()) return;
  const ColumnType type = type_of(condition, corpus, text);
  const auto has_values = [&](const Segment& segment) {
    const StoredColumn* part = segment.column(condition.column);
    return part != nullptr && !part->is_all_null();
  };
  const auto first = std::ranges::find_if(corpus.impl().segments, has_values);
  if (first == corpus.impl().segments.end()) return;  // An all-null column has no type to check.
  for (const Literal& literal : condition.literals) {
    if (suits(literal, type)) continue;
    constexpr std::array kWanted{"true or false", "a number", "a number", "a string in quotes"};
    throw condition_error(
        text, literal.offset,
        fmt::format("column {} holds {}s, so it must be compared with {}", excerpt(condition.column),
                    name_of(type), kWanted.at(static_cast<std::size_t>(type))));
  }
  if (type == ColumnType::kString) check_time_literals(condition, *first->column(condition.column), text);
}

bool holds(Comparison comparison, std::partial_ordering order) {
  switch (comparison) {
    case Comparison::kEqual: return std::is_eq(order);
    case Comparison::kNotEqual: return std::is_neq(order);
    case Comparison::kLess: return std::is_lt(order);
    case Comparison::kLessOrEqual: return std::is_lteq(order);
    case Comparison::kGreater: return std::is_gt(order);
    case Comparison::kGreaterOrEqual: break;
  }
  return std::is_gteq(order);
}

// For strings and booleans. `Held` is the literals' type.
template <typename Held, typename Found>
bool passes(const Condition& test, Found found) {
  const auto value_of = [](const Literal& literal) -> Found { return std::get<Held>(literal.value); };
  if (test.kind == Kind::kIn) return std::ranges::binary_search(test.literals, found, {}, value_of);
  return holds(test.comparison, found <=> value_of(test.literals.front()));
}

// Tests a string against the literals. Dates and times are stored as strings, and are compared as dates or
// times if both sides parse as such.
class StringTest {
 public:
  explicit StringTest(const Condition& test) : test_{test} {
    for (const Literal& literal : test.literals) {
      if (const auto time = DateTime::parse(std::get<std::string>(literal.value))) times_.push_back(*time);
    }
  }

  bool operator()(std::string_view found) const {
    const auto time = times_.empty() ? std::nullopt : time_in(found);
    if (!time) return passes<std::string>(test_, found);
    const Comparison comparison = test_.kind == Kind::kIn ? Comparison::kEqual : test_.comparison;
    return std::ranges::any_of(
        times_, [&](const DateTime& literal) { return holds(comparison, time->compare(literal)); });
  }

 private:
  const Condition& test_;
  std::vector<DateTime> times_;
};

// Evaluates a condition on one segment. A mask has a bit for each row; any bits after those are arbitrary.
class Evaluator {
 public:
  Evaluator(const Segment& segment, Parallel& parallel) : segment_{segment}, parallel_{parallel} {}

  // The rows for which the condition evaluates to `value`.
  Mask rows_where(const Condition& condition, bool value) {
    value = value != condition.negated;
    if (condition.operands.empty()) return rows_where_test(condition, value);
    const bool needs_all = (condition.kind == Kind::kAnd) == value;
    Mask mask = filled(needs_all);
    for (const Condition& operand : condition.operands) {
      const Mask other = rows_where(operand, value);
      for (std::size_t i = 0; i < mask.size(); ++i) {
        mask[i] = needs_all ? mask[i] & other[i] : mask[i] | other[i];
      }
    }
    return mask;
  }

 private:
  static std::uint64_t word_of(bool bit) { return bit ? UINT64_MAX : 0; }
  [[nodiscard]] Mask filled(bool bit) const { return Mask(mask_words(segment_.values.rows), word_of(bit)); }

  Mask rows_where_test(const Condition& test, bool value) {
    const StoredColumn* column = segment_.column(test.column);
    const bool is_null_test = test.kind == Kind::kIsNull;
    if (column == nullptr || column->is_all_null()) return filled(is_null_test && value);
    column->check(0, column->rows);
    Mask mask = is_null_test ? filled(false) : passing(test, *column);
    for (std::size_t i = 0; i < mask.size(); ++i) {
      const std::uint64_t valid = column->valid.empty() ? UINT64_MAX : column->valid[i];
      mask[i] = is_null_test ? valid ^ word_of(value) : (mask[i] ^ word_of(!value)) & valid;
    }
    return mask;
  }

  // The rows that pass a test. The bits of null rows are arbitrary.
  Mask passing(const Condition& test, const StoredColumn& column) {
    if (column.type == ColumnType::kInteger) {
      return numbers_passing(test, {column.values, Scalar::kI64, column.rows});
    }
    if (column.type == ColumnType::kFloat) {
      return numbers_passing(test, {column.values, Scalar::kF64, column.rows});
    }
    if (column.type == ColumnType::kString) return strings_passing(test, column);
    const std::array answers{passes<bool>(test, false), passes<bool>(test, true)};
    const auto flags = column.as<std::uint8_t>();
    return mask_where(column.rows, [&](std::uint64_t row) { return answers[flags[row] != 0 ? 1 : 0]; });
  }

  Mask numbers_passing(const Condition& test, const kernels::Array& numbers) {
    const auto predicate_for = [&](const Literal& literal) {
      return kernels::predicate_for(numbers.type, test.comparison, std::get<kernels::Number>(literal.value));
    };
    if (test.kind == Kind::kCompare) {
      Mask mask = filled(false);
      kernels::cpu::mask(parallel_, numbers, predicate_for(test.literals.front()), mask.data());
      return mask;
    }
    std::vector<std::uint64_t> ranks;  // The sort keys of the literals that the column's type can represent.
    for (const Literal& literal : test.literals) {
      if (const auto equal = predicate_for(literal); equal.low <= equal.high) ranks.push_back(equal.high);
    }
    return mask_where(numbers.size, [&](std::uint64_t row) {
      return std::ranges::binary_search(ranks, kernels::rank_at<std::uint64_t>(numbers, row));
    });
  }

  // Each string is tested once, however many rows have it.
  Mask strings_passing(const Condition& test, const StoredColumn& column) {
    const IdView strings = column.strings;
    const StringTest passes_test{test};
    const Mask passing_codes =
        mask_where(strings.size(), [&](std::uint64_t code) { return passes_test(strings[code]); });
    const auto codes = column.as<std::uint32_t>();
    return mask_where(column.rows, [&](std::uint64_t row) {
      return codes[row] < strings.size() && kernels::mask_has(passing_codes.data(), codes[row]);
    });
  }

  template <typename Passes>
  Mask mask_where(std::uint64_t size, Passes test) {
    Mask mask(mask_words(size));
    kernels::cpu::mask_where(parallel_, size, test, mask.data());
    return mask;
  }

  const Segment& segment_;
  Parallel& parallel_;
};

}  // namespace

RowSet rows_passing(const Corpus& corpus, std::string_view condition, unsigned threads) {
  const Condition parsed = parse_condition(condition);
  check_types(parsed, corpus, condition);
  Parallel parallel{threads};
  Mask all(mask_words(corpus.rows()) + 1);
  for (const Segment& segment : corpus.impl().segments) {
    const Mask mask = Evaluator{segment, parallel}.rows_where(parsed, true);
    const unsigned shift = segment.first_row % 64;
    for (std::size_t i = 0; i < mask.size(); ++i) {
      const std::uint64_t word = kernels::mask_word(mask.data(), i, segment.values.rows);
      all[segment.first_row / 64 + i] |= word << shift;
      if (shift != 0) all[segment.first_row / 64 + i + 1] |= word >> (64 - shift);
    }
  }
  all.pop_back();
  return RowSet::from_bitmap(std::move(all));
}

RowSet rows_failing(const Corpus& corpus, std::string_view condition, unsigned threads) {
  return rows_passing(corpus, condition, threads).complement(corpus.rows());
}

}  // namespace hrxdb
