#include "bench/queries.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/half.h"
#include "bench/slices.h"

namespace hrxdb::bench {
namespace {

// Ends the hunt for a good row in a corpus that has none.
constexpr std::uint64_t kMaxDraws = 1000;

bool suits_every_metric(std::span<const float> query) {
  return std::ranges::all_of(query, [](float value) { return std::isfinite(value); }) &&
         std::ranges::any_of(query, [](float value) { return value != 0; });
}

}  // namespace

QuerySource QuerySource::gaussian(const Distribution& distribution, std::uint32_t dims) {
  auto make = [vectors = GaussianVectors{distribution, Stream::kQueries, dims}](std::uint64_t number,
                                                                                std::span<float> values) {
    std::vector<std::uint16_t> halves(values.size());
    vectors.write(number, 1, halves.data());
    std::ranges::transform(halves, values.begin(), [](std::uint16_t half) { return half_to_float(half); });
  };
  return {"generated", dims, std::move(make)};
}

QuerySource QuerySource::random_bytes(std::uint64_t seed, std::uint32_t dims) {
  auto make = [key = stream_key(seed, Stream::kQueries)](std::uint64_t number, std::span<float> values) {
    write_random_bytes(key, number, values);
  };
  return {"generated", dims, std::move(make)};
}

QuerySource QuerySource::rows_in_order(Corpus rows, std::string description) {
  const std::uint32_t dims = rows.dims();
  auto make = [rows = std::move(rows)](std::uint64_t number, std::span<float> values) {
    const std::uint64_t row = number % rows.rows();
    rows.gather({&row, 1}, values);
  };
  return {std::move(description), dims, std::move(make)};
}

QuerySource QuerySource::random_rows(Corpus corpus, std::uint64_t seed) {
  const std::uint32_t dims = corpus.dims();
  auto make = [corpus = std::move(corpus), seed](std::uint64_t number, std::span<float> values) {
    for (std::uint64_t draw = 0; draw < kMaxDraws; ++draw) {
      const std::uint64_t row = random_word(random_word(seed, number), draw) % corpus.rows();
      corpus.gather({&row, 1}, values);
      if (suits_every_metric(values)) return;
    }
  };
  return {"random rows", dims, std::move(make)};
}

QuerySource QuerySource::with_first_in_each(std::uint64_t batch) const {
  auto make = [inner = make_, batch](std::uint64_t number, std::span<float> values) {
    inner(number % batch == 0 ? 0 : number, values);
  };
  return {description_, dims_, std::move(make)};
}

void QuerySource::fill(std::uint64_t number, std::span<float> values, Parallel& parallel) const {
  for_each_slice(parallel, values.size() / dims_, dims_, [&](Slice slice, unsigned) {
    for (std::uint64_t i = slice.begin; i < slice.end; ++i) {
      make_(number + i, values.subspan(i * dims_, dims_));
    }
  });
}

std::vector<float> QuerySource::first(std::uint64_t count, Parallel& parallel) const {
  std::vector<float> values(count * dims_);
  fill(0, values, parallel);
  return values;
}

}  // namespace hrxdb::bench
