// Turns a comparison with a number into a range of ranks, by binary search.
#include "kernels/cpu/predicate.h"

#include <cmath>
#include <limits>

namespace hrxdb::kernels {
namespace {

static_assert(std::numeric_limits<Number>::digits >= 64);

constexpr Predicate kNothing{.low = 1, .high = 0};

// The ranks of all values but NaN.
Predicate all_numbers(Scalar type) {
  return with_word(type, [&]<typename Word>(Word) -> Predicate {
    if (!is_float(type)) return {0, std::numeric_limits<Word>::max()};
    return {rank_of(kInfinityBits<Word> | kSignBit<Word>, type), rank_of(kInfinityBits<Word>, type)};
  });
}

// The part of a range that passes a test, which is true up to some value, or else from some value on.
template <typename Test>
Predicate narrow(Predicate range, Scalar type, Test test) {
  if (range.low > range.high) return kNothing;
  const bool at_low = test(number_of_rank(range.low, type));
  if (at_low == test(number_of_rank(range.high, type))) return at_low ? range : kNothing;
  const auto has_changed = [&](std::uint64_t step) {
    return test(number_of_rank(range.low + step, type)) != at_low ? 1U : 0U;
  };
  const std::uint64_t change = range.low + count_up_to(0, range.high - range.low, has_changed);
  return at_low ? Predicate{range.low, change - 1} : Predicate{change, range.high};
}

Predicate equal_to(Scalar type, Number number) {
  const Predicate numbers = all_numbers(type);
  if (std::isnan(number)) return is_float(type) ? Predicate{.low = numbers.high + 1} : kNothing;
  const Predicate not_less = narrow(numbers, type, [&](Number x) { return x >= number; });
  return narrow(not_less, type, [&](Number x) { return x <= number; });
}

}  // namespace

Number number_of_rank(std::uint64_t rank, Scalar type) {
  const std::uint32_t narrow_bits = bits_of_rank(static_cast<std::uint32_t>(rank), type);
  const std::uint64_t wide_bits = bits_of_rank(rank, type);
  switch (type) {
    case Scalar::kU32: return narrow_bits;
    case Scalar::kI32: return bits_as<std::int32_t>(narrow_bits);
    case Scalar::kF32: return bits_as<float>(narrow_bits);
    case Scalar::kU64: return wide_bits;
    case Scalar::kI64: return bits_as<std::int64_t>(wide_bits);
    case Scalar::kF64: break;
  }
  return bits_as<double>(wide_bits);
}

Predicate predicate_for(Scalar type, Comparison comparison, Number number) {
  const auto where = [&](auto test) { return narrow(all_numbers(type), type, test); };
  switch (comparison) {
    case Comparison::kLess: return where([&](Number x) { return x < number; });
    case Comparison::kLessOrEqual: return where([&](Number x) { return x <= number; });
    case Comparison::kGreater: return where([&](Number x) { return x > number; });
    case Comparison::kGreaterOrEqual: return where([&](Number x) { return x >= number; });
    case Comparison::kEqual:
    case Comparison::kNotEqual: break;
  }
  Predicate predicate = equal_to(type, number);
  predicate.negated = comparison == Comparison::kNotEqual;
  return predicate;
}

}  // namespace hrxdb::kernels
