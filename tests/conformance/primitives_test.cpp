// The column primitives on each device, against the standard library.
#include <doctest/doctest.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <map>
#include <numeric>
#include <random>

#include "conformance/chains.h"
#include "kernels/cpu/predicate.h"

namespace conformance {
namespace {

using hrxdb::backend::Chain;
using namespace hrxdb::kernels;
using Numbers = std::vector<Number>;

// NaN comes last.
bool precedes(Number a, Number b) { return std::isnan(b) ? !std::isnan(a) : a < b; }
bool same(Number a, Number b) { return !precedes(a, b) && !precedes(b, a); }
bool all_same(const Numbers& a, const Numbers& b) { return std::ranges::equal(a, b, same); }

// An array with many ties and every extreme value, and the numbers that it holds.
struct Sample {
  std::shared_ptr<void> memory;
  Array array;
  Numbers numbers;
};

template <typename T>
Sample sample_of(std::size_t size) {
  using Limits = std::numeric_limits<T>;
  const T odd[] = {Limits::lowest(),
                   Limits::max(),
                   Limits::denorm_min(),
                   static_cast<T>(-T{0}),
                   Limits::quiet_NaN(),
                   Limits::infinity(),
                   static_cast<T>(-Limits::quiet_NaN()),
                   static_cast<T>(-Limits::infinity())};
  std::mt19937_64 random{size};
  const auto values = std::make_shared<std::vector<T>>(size);
  for (T& value : *values) {
    const auto bits = static_cast<std::int64_t>(random());
    value = bits % 8 == 0 ? odd[random() % 8] : static_cast<T>(bits % 2 == 0 ? bits >> 20 : bits >> 58);
  }
  return {values, array_of(*values), {values->begin(), values->end()}};
}

template <typename T>
Numbers fetch_as(Chain& chain, const Array& array) {
  const std::vector<T> values = chain.fetch<T>(array);
  return {values.begin(), values.end()};
}

Numbers fetch(Chain& chain, const Array& array) {
  constexpr std::array kFetchers{fetch_as<std::uint32_t>, fetch_as<std::int32_t>, fetch_as<float>,
                                 fetch_as<std::uint64_t>, fetch_as<std::int64_t>, fetch_as<double>};
  return kFetchers.at(static_cast<std::size_t>(array.type))(chain, array);
}

// Calls test(chain, array, numbers) with each type, at sizes around a team, a mask's span and a CPU's chunk.
// Some arrays have a count on the device, with other values past it.
void for_each_sample(const std::function<void(Chain&, const Array&, const Numbers&)>& test) {
  for (auto& [device, chain, is_emulated] : chains()) {
    INFO("on " << device);
    std::size_t turn = 0;
    for (const auto make : {sample_of<std::uint32_t>, sample_of<std::int32_t>, sample_of<float>,
                            sample_of<std::uint64_t>, sample_of<std::int64_t>, sample_of<double>}) {
      const std::size_t long_size = is_emulated ? 2049 + turn : 140'001;
      for (const std::size_t size : {turn % 2, std::size_t{63} + turn % 3, long_size}) {
        const Chain::Scope scope{chain};
        Sample sample = make(size);
        Array array = chain.put(sample.array);
        const std::uint64_t count = size * 2 / 3;
        if (++turn % 4 >= 2) {
          array.count = chain.put_words({&count, 1});
          sample.numbers.resize(count);
        }
        INFO("type " << static_cast<int>(array.type) << ", " << sample.numbers.size() << " of " << size);
        test(chain, array, sample.numbers);
      }
    }
  }
}

Numbers stable_order(const Numbers& keys, bool descending) {
  std::vector<std::size_t> order(keys.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, [&](std::size_t a, std::size_t b) {
    return same(keys[a], keys[b]) ? a < b : precedes(keys[a], keys[b]) != descending;
  });
  return {order.begin(), order.end()};
}

Numbers permuted(const Numbers& values, Numbers order) {
  for (Number& place : order) place = values[static_cast<std::size_t>(place)];
  return order;
}

std::uint64_t wrapped(Number integer) {
  return integer < 0 ? static_cast<std::uint64_t>(static_cast<std::int64_t>(integer))
                     : static_cast<std::uint64_t>(integer);
}

TEST_CASE("a mask compacts values and lists their positions") {
  for_each_sample([](Chain& chain, const Array& array, const Numbers& numbers) {
    Numbers places;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (numbers[i] > 2.5) places.push_back(i);
    }
    const std::uint64_t* mask = chain.mask(array, predicate_for(array.type, Comparison::kGreater, 2.5));
    CHECK(all_same(fetch(chain, chain.compact(array, mask)), permuted(numbers, places)));
    CHECK(fetch(chain, chain.compact(positions<std::uint32_t>(array.size), mask)) == places);
  });
}

TEST_CASE("compaction ignores the bits past the end, and skips empty stretches") {
  std::vector<std::uint64_t> words(100);
  words[0] = 1;
  words[70] = std::uint64_t{1} << 63;
  words[99] = UINT64_MAX;
  for (auto& [device, chain, is_emulated] : chains()) {
    const Array rows = chain.compact(positions<std::uint64_t>(99 * 64 + 2), chain.put_words(words));
    CHECK_MESSAGE((fetch(chain, rows) == Numbers{0, 71 * 64 - 1, 99 * 64, 99 * 64 + 1}), device);
  }
}

TEST_CASE("scans and sums wrap around") {
  for_each_sample([](Chain& chain, const Array& array, const Numbers& numbers) {
    if (is_float(array.type)) return;
    const Numbers inclusive = fetch(chain, chain.scan(array, PrefixSum::kInclusive));
    const Numbers exclusive = fetch(chain, chain.scan(array, PrefixSum::kExclusive));
    REQUIRE(inclusive.size() == numbers.size());
    const std::uint64_t width = bytes_of(array.type) == 4 ? UINT32_MAX : UINT64_MAX;
    std::uint64_t sum = 0;
    std::uint64_t differences = 0;
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      differences |= wrapped(exclusive[i]) ^ sum;
      sum += wrapped(numbers[i]);
      differences |= wrapped(inclusive[i]) ^ sum;
    }
    CHECK((differences & width) == 0);
    CHECK(fetch(chain, chain.reduce(Reduction::kSum, array)).at(0) == sum);
  });
}

TEST_CASE("a sort is stable, upward and downward") {
  for_each_sample([](Chain& chain, const Array& array, const Numbers& numbers) {
    const Numbers order = stable_order(numbers, true);
    const auto sorted = chain.sort(array, {.descending = true}, positions<std::uint32_t>(array.size));
    CHECK(fetch(chain, sorted.payload) == order);
    CHECK(all_same(fetch(chain, sorted.keys), permuted(numbers, order)));
    CHECK(all_same(fetch(chain, chain.gather(array, sorted.payload)), permuted(numbers, order)));
    CHECK(all_same(fetch(chain, chain.sort(array).keys), permuted(numbers, stable_order(numbers, false))));
  });
}

TEST_CASE("a sort sees only the low bits that it is told of") {
  for_each_sample([](Chain& chain, const Array& array, const Numbers& numbers) {
    if (is_float(array.type)) return;
    const unsigned bits = array.size % 3 * 10;
    Numbers low = numbers;
    for (Number& key : low) key = wrapped(key) % (1U << bits);
    const Array payload =
        chain.gather(positions<std::uint32_t>(array.size), positions<std::uint32_t>(array.size));
    const auto sorted = chain.sort(array, {.key_bits = bits}, payload);
    CHECK(fetch(chain, sorted.payload) == stable_order(low, false));
    CHECK(fetch(chain, sorted.keys) == permuted(numbers, stable_order(low, false)));
  });
}

TEST_CASE("the extremes are found at their first positions") {
  for_each_sample([](Chain& chain, const Array& array, const Numbers& numbers) {
    const auto result = [&](Reduction reduction) {
      return chain.fetch<std::uint64_t>(chain.reduce(reduction, array)).at(0);
    };
    if (numbers.empty()) {
      CHECK(result(Reduction::kArgMax) == UINT64_MAX);
      return;
    }
    const auto least = std::ranges::min_element(numbers, precedes);
    const auto greatest = std::ranges::max_element(numbers, precedes);
    CHECK(same(number_of_rank(result(Reduction::kMin), array.type), *least));
    CHECK(same(number_of_rank(result(Reduction::kMax), array.type), *greatest));
    CHECK(result(Reduction::kArgMin) == least - numbers.begin());
    CHECK(result(Reduction::kArgMax) == greatest - numbers.begin());
  });
}

TEST_CASE("a histogram counts by value, or between edges") {
  for_each_sample([](Chain& chain, const Array& array, const Numbers& numbers) {
    const Numbers edges{1, 1, 7, 1e6};
    std::vector<std::uint64_t> ranks;
    for (const Number edge : edges)
      ranks.push_back(predicate_for(array.type, Comparison::kGreaterOrEqual, edge).low);
    const auto between = [&](Number low, Number high) -> Number {
      return std::ranges::count_if(numbers, [&](Number x) { return x >= low && x < high; });
    };
    CHECK(fetch(chain, chain.histogram(array, {3, chain.put_words(ranks)})) ==
          Numbers{0, between(1, 7), between(7, 1e6)});
    if (is_float(array.type)) return;
    for (const std::uint32_t bins : {20, 5000}) {
      Numbers counts(bins);
      for (const Number x : numbers) {
        if (x >= 0 && x < bins) ++counts[static_cast<std::size_t>(x)];
      }
      CHECK(fetch(chain, chain.histogram(array, {bins})) == counts);
    }
  });
}

TEST_CASE("mask, compact, sort, run-length and reduce chain, with their counts on the device") {
  for_each_sample([](Chain& chain, const Array& array, const Numbers& numbers) {
    std::map<Number, Numbers, decltype(&precedes)> groups{precedes};
    for (std::size_t i = 0; i < numbers.size(); ++i) {
      if (numbers[i] != 3) groups[numbers[i]].push_back(i);
    }
    Numbers keys, lengths, sums, firsts, lasts;
    for (const auto& [key, rows] : groups) {
      keys.push_back(key);
      lengths.push_back(rows.size());
      sums.push_back(std::accumulate(rows.begin(), rows.end(), Number{0}));
      firsts.push_back(rows.front());
      lasts.push_back((lasts.empty() ? -1 : lasts.back()) + rows.size());
    }

    const std::uint64_t* mask = chain.mask(array, predicate_for(array.type, Comparison::kNotEqual, 3));
    const Array rows = chain.compact(positions<std::uint32_t>(array.size), mask);
    const auto sorted = chain.sort(chain.gather(array, rows), {}, rows);
    const auto runs = chain.run_length(sorted.keys);
    const Array found[] = {chain.reduce(Reduction::kSum, sorted.payload, runs),
                           chain.reduce(Reduction::kMin, sorted.payload, runs),
                           chain.reduce(Reduction::kArgMax, sorted.payload, runs)};
    CHECK(all_same(fetch(chain, runs.values), keys));
    CHECK(fetch(chain, runs.lengths) == lengths);
    CHECK(fetch(chain, found[0]) == sums);
    CHECK(fetch(chain, found[1]) == firsts);
    CHECK(fetch(chain, found[2]) == lasts);
  });
}

TEST_CASE("the Walsh-Hadamard transform is the product with Sylvester's matrix") {
  for (auto& [device, chain, is_emulated] : chains()) {
    for (const std::uint32_t width : {1, 2, 64, 16384}) {
      const std::size_t rows = width > 64 ? 2 : 67;
      std::vector<float> values(rows * width);
      Numbers expected(values.size());
      std::mt19937 random{width};
      for (std::size_t entry = 0; entry < 4 * rows; ++entry) {
        const std::size_t row = entry / 4;
        const std::uint32_t column = random() % width;
        const auto value = static_cast<float>(random() % 100) - 50;
        values[row * width + column] += value;
        for (std::uint32_t i = 0; i < width; ++i)
          expected[row * width + i] += std::popcount(i & column) % 2 == 0 ? value / 2 : -value / 2;
      }
      CHECK_MESSAGE(fetch(chain, chain.walsh_hadamard(chain.put(array_of(values)), width, 0.5F)) == expected,
                    device << width);
    }
  }
}

}  // namespace
}  // namespace conformance
