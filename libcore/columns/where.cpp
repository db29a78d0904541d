// Evaluates a `where` condition to a bitmap of rows, one file at a time.
//
// As in SQL, a test of a null is neither true nor false. So "not" cannot just invert a bitmap. It is pushed
// down to the individual tests, each of which leaves out the null rows.
#include "columns/where.h"

#include <algorithm>
#include <array>
#include <mutex>

#include "base/thread_pool.h"
#include "columns/condition_types.h"
#include "columns/string_tests.h"
#include "hrxdb/column.h"
#include "kernels/cpu/primitives.h"
#include "store/segment_column.h"

namespace hrxdb {
namespace {

using kernels::mask_words;
using kernels::Scalar;
using Kind = Condition::Kind;
// A bit for each row. Any bits after those are arbitrary.
using Mask = RowSet::Bitmap;

std::uint64_t word_of(bool bit) { return bit ? UINT64_MAX : 0; }
Mask filled(std::uint64_t rows, bool bit) {
  Mask mask(mask_words(rows), word_of(bit));
  return mask;
}

// Sets the bits of `rows` in `all` that are set in `part`, whose first bit is that of rows.begin.
void add_bits(Mask& all, RowRange rows, const Mask& part) {
  const unsigned shift = rows.begin % 64;
  for (std::size_t i = 0; i < part.size(); ++i) {
    const std::uint64_t word = kernels::mask_word(part.data(), i, rows.size());
    all[rows.begin / 64 + i] |= word << shift;
    if (shift != 0 && word >> (64 - shift) != 0) all[rows.begin / 64 + i + 1] |= word >> (64 - shift);
  }
}

// Applies one test to a run of a column's rows.
class RunTester {
 public:
  explicit RunTester(const Parallel& parallel) : parallel_{parallel} {}

  // The rows for which the test evaluates to `value`.
  Mask rows_where(const Condition& test, bool value, const StoredColumn& column) {
    const bool is_null_test = test.kind == Kind::kIsNull;
    column.check(0, column.rows);
    Mask mask = is_null_test ? filled(column.rows, false) : passing(test, column);
    for (std::size_t i = 0; i < mask.size(); ++i) {
      const std::uint64_t valid = column.valid.empty() ? UINT64_MAX : column.valid[i];
      mask[i] = is_null_test ? valid ^ word_of(value) : (mask[i] ^ word_of(!value)) & valid;
    }
    return mask;
  }

 private:
  // The rows that pass a test. The bits of null rows are arbitrary.
  Mask passing(const Condition& test, const StoredColumn& column) {
    if (column.type == ColumnType::kInteger) {
      return numbers_passing(test, {column.values, Scalar::kI64, column.rows});
    }
    if (column.type == ColumnType::kFloat) {
      return numbers_passing(test, {column.values, Scalar::kF64, column.rows});
    }
    if (column.type >= ColumnType::kString) return strings_passing(test, column);
    const std::array answers{passes(test, false), passes(test, true)};
    const auto flags = column.as<std::uint8_t>();
    return mask_where(column.rows, [&](std::uint64_t row) { return answers[flags[row] != 0 ? 1 : 0]; });
  }

  Mask numbers_passing(const Condition& test, const kernels::Array& numbers) {
    const auto predicate_for = [&](const Literal& literal) {
      return kernels::predicate_for(numbers.type, test.comparison, std::get<kernels::Number>(literal.value));
    };
    if (test.kind == Kind::kCompare) {
      Mask mask = filled(numbers.size, false);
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

  Parallel parallel_;
};

// Evaluates a condition on one segment.
class Evaluator {
 public:
  Evaluator(const Segment& segment, const Parallel& parallel) : segment_{segment}, parallel_{parallel} {}

  // Whether the condition evaluates to `value` for all rows or for none, if that is known without reading
  // them.
  [[nodiscard]] std::optional<bool> verdict(const Condition& condition, bool value) const {
    value = value != condition.negated;
    if (condition.operands.empty()) return verdict_of_test(condition, value);
    const bool needs_all = (condition.kind == Kind::kAnd) == value;
    bool is_known = true;
    for (const Condition& operand : condition.operands) {
      const std::optional<bool> own = verdict(operand, value);
      if (own == !needs_all) return own;
      is_known = is_known && own;
    }
    return is_known ? std::optional{needs_all} : std::nullopt;
  }

  // The rows for which the condition evaluates to `value`.
  [[nodiscard]] Mask rows_where(const Condition& condition, bool value) const {
    if (const auto known = verdict(condition, value)) return filled(segment_.values.rows, *known);
    value = value != condition.negated;
    if (condition.operands.empty()) return rows_where_test(condition, value);
    const bool needs_all = (condition.kind == Kind::kAnd) == value;
    Mask mask = filled(segment_.values.rows, needs_all);
    for (const Condition& operand : condition.operands) {
      const Mask other = rows_where(operand, value);
      for (std::size_t i = 0; i < mask.size(); ++i)
        mask[i] = needs_all ? mask[i] & other[i] : mask[i] | other[i];
    }
    return mask;
  }

 private:
  [[nodiscard]] std::optional<bool> verdict_of_test(const Condition& test, bool value) const {
    const auto column = SegmentColumn::find(segment_, test.column);
    if (!column || column->is_all_null()) return test.kind == Kind::kIsNull && value;
    std::optional<bool> known;
    column->visit_constant([&](std::uint64_t /*first_row*/, const StoredColumn& run) {
      known = (RunTester{parallel_}.rows_where(test, value, run).front() & 1) != 0;
    });
    return known;
  }

  [[nodiscard]] Mask rows_where_test(const Condition& test, bool value) const {
    Mask mask = filled(segment_.values.rows, false);
    std::mutex mutex;
    const auto test_run = [&](std::uint64_t first_row, const StoredColumn& run) {
      const Mask own = RunTester{parallel_}.rows_where(test, value, run);
      const std::scoped_lock lock{mutex};
      add_bits(mask, {first_row, first_row + run.rows}, own);
    };
    if (const auto column = SegmentColumn::find(segment_, test.column)) column->scan(parallel_, test_run);
    return mask;
  }

  const Segment& segment_;
  const Parallel& parallel_;
};

}  // namespace

RowSet rows_passing_all(const Corpus& corpus, std::span<const std::string> conditions, unsigned threads) {
  Condition all{.kind = Kind::kAnd};
  for (const std::string& text : conditions)
    check_types(all.operands.emplace_back(parse_condition(text)), corpus, text);
  const std::vector<Segment>& segments = corpus.impl().segments;
  const Parallel parallel{threads};
  const auto may_read = [&](std::size_t i) {
    return Evaluator{segments[i], parallel}.verdict(all, true) != false;
  };
  for (std::size_t i = 0; i < conditions.size(); ++i)
    check_against_samples(all.operands[i], corpus, conditions[i], may_read);

  Mask mask = filled(corpus.rows(), false);
  std::mutex mutex;
  column_readers(parallel, segments).for_each(segments.size(), [&](std::size_t i, unsigned /*thread*/) {
    const Mask own = Evaluator{segments[i], parallel}.rows_where(all, true);
    const std::scoped_lock lock{mutex};
    add_bits(mask, segments[i].rows(), own);
  });
  return RowSet::from_bitmap(std::move(mask));
}

RowSet rows_passing(const Corpus& corpus, std::string_view condition, unsigned threads) {
  return rows_passing_all(corpus, std::array{std::string{condition}}, threads);
}

RowSet rows_failing(const Corpus& corpus, std::string_view condition, unsigned threads) {
  return rows_passing(corpus, condition, threads).complement(corpus.rows());
}

}  // namespace hrxdb
