// Makes each value from a counter-based random word and a table of normal quantiles, so the values do not
// depend on the number of threads.
#include "bench/generator.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/half.h"
#include "base/memory.h"

namespace hrxdb::bench {
namespace {

constexpr std::size_t kQuantiles = 1U << 16;

// The middles of kQuantiles equally likely slices of a normal distribution with variance 1 / dims.
std::vector<std::uint16_t> normal_quantiles(std::uint32_t dims) {
  std::vector<std::uint16_t> quantiles(kQuantiles);
  double z = 0;
  for (std::size_t i = 0; i < kQuantiles / 2; ++i) {
    // Newton's method on P(0 < Z < z) = share. It starts from the last quantile, which is close.
    const double share = (static_cast<double>(i) + 0.5) / kQuantiles;
    for (double step = 1; std::abs(step) > 1e-9; z += step) {
      const double density = std::exp(-z * z / 2) * std::numbers::inv_sqrtpi / std::numbers::sqrt2;
      step = (share - std::erf(z / std::numbers::sqrt2) / 2) / density;
    }
    const auto value = static_cast<float>(z / std::sqrt(dims));
    quantiles[2 * i] = float_to_half(value);
    quantiles[2 * i + 1] = float_to_half(-value);
  }
  return quantiles;
}

// Limits the search for a usable row, in case the corpus has none.
constexpr std::uint64_t kMaxDraws = 1000;

bool suits_every_metric(std::span<const float> query) {
  return std::ranges::all_of(query, [](float value) { return std::isfinite(value); }) &&
         std::ranges::any_of(query, [](float value) { return value != 0; });
}

}  // namespace

GaussianVectors::GaussianVectors(const Distribution& distribution, RandomStream stream, std::uint32_t dims)
    : like_{distribution.like},
      key_{stream_key(distribution.seed, stream)},
      clusters_{distribution.clusters},
      centres_key_{stream_key(distribution.seed, RandomStream::kCentres)},
      dims_{dims},
      quantiles_{normal_quantiles(dims)} {}

void GaussianVectors::write(std::uint64_t first, std::uint64_t count, std::uint16_t* halves) const {
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t vector_key = random_word(key_, first + i);
    if (clusters_ != 0) {
      write_clustered(vector_key, halves + i * dims_);
    } else {
      write_independent(vector_key, halves + i * dims_);
    }
  }
  if (like_) like_->impose(halves, count);
}

void GaussianVectors::write_clustered(std::uint64_t vector_key, std::uint16_t* halves) const {
  std::vector<std::uint16_t> centre(dims_);
  write_independent(random_word(centres_key_, vector_key % clusters_), centre.data());
  write_independent(vector_key, halves);
  for (std::size_t i = 0; i < dims_; ++i) {
    halves[i] =
        float_to_half((half_to_float(centre[i]) + half_to_float(halves[i])) / std::numbers::sqrt2_v<float>);
  }
}

void GaussianVectors::write_independent(std::uint64_t vector_key, std::uint16_t* halves) const {
  const auto write_from_word = [&](std::size_t first, std::size_t count) {
    const std::uint64_t word = random_word(vector_key, first / 4);
    for (std::size_t i = 0; i < count; ++i) halves[first + i] = quantiles_[word >> (16 * i) & 0xFFFFU];
  };
  std::size_t first = 0;
  for (; first + 4 <= dims_; first += 4) write_from_word(first, 4);
  write_from_word(first, dims_ - first);
}

Corpus GeneratedCorpora::get(std::uint64_t rows, std::uint32_t dims, Parallel& parallel) {
  std::shared_ptr<std::uint16_t> halves;
  for (const GeneratedRows& entry : entries_) {
    if (entry.corpus.dims() != dims) continue;
    if (entry.corpus.rows() == rows) return entry.corpus;
    if (entry.corpus.rows() > rows) halves = entry.halves;
  }
  if (!halves) {
    halves = allocate_rows<std::uint16_t>(rows, dims);
    const GaussianVectors vectors{distribution_, RandomStream::kRows, dims};
    for_each_slice(parallel, rows, dims, [&](Slice slice, unsigned) {
      vectors.write(slice.begin, slice.end - slice.begin, halves.get() + slice.begin * dims);
    });
  }
  entries_.push_back({Corpus::from_memory(halves.get(), DType::kF16, rows, dims, halves), halves});
  return entries_.back().corpus;
}

Corpus GeneratedCorpora::get_bytes(std::uint64_t rows, std::uint32_t dims, Parallel& parallel) {
  for (const Corpus& corpus : byte_corpora_) {
    if (corpus.rows() == rows && corpus.dims() == dims) return corpus;
  }
  const auto bytes = allocate_rows<std::uint8_t>(rows, dims);
  const std::uint64_t key = stream_key(distribution_.seed, RandomStream::kRows);
  for_each_slice(parallel, rows, dims, [&](Slice slice, unsigned) {
    for (std::uint64_t row = slice.begin; row < slice.end; ++row) {
      write_random_bytes(key, row, std::span{bytes.get() + row * dims, dims});
    }
  });
  return byte_corpora_.emplace_back(Corpus::from_memory(bytes.get(), DType::kU8, rows, dims, bytes));
}

std::shared_ptr<void> map_pages(std::uint64_t rows, std::size_t row_bytes) {
  const std::size_t bytes = std::max<std::size_t>(rows * row_bytes, 1);
  std::shared_ptr<void> pages = rows > SIZE_MAX / row_bytes ? nullptr : allocate_pages(bytes);
  if (!pages) {
    throw data_error(fmt::format("not enough memory for {} vectors of {} bytes", rows, row_bytes),
                     "ask for fewer with --generate or --batch");
  }
  return pages;
}

QueryGenerator QueryGenerator::gaussian(const Distribution& distribution, std::uint32_t dims) {
  auto make = [vectors = GaussianVectors{distribution, RandomStream::kQueries, dims}](
                  std::uint64_t number, std::span<float> values) {
    std::vector<std::uint16_t> halves(values.size());
    vectors.write(number, 1, halves.data());
    std::ranges::transform(halves, values.begin(), [](std::uint16_t half) { return half_to_float(half); });
  };
  return {"generated", dims, std::move(make)};
}

QueryGenerator QueryGenerator::random_bytes(std::uint64_t seed, std::uint32_t dims) {
  auto make = [key = stream_key(seed, RandomStream::kQueries)](
                  std::uint64_t number, std::span<float> values) { write_random_bytes(key, number, values); };
  return {"generated", dims, std::move(make)};
}

QueryGenerator QueryGenerator::rows_in_order(Corpus rows, std::string description) {
  const std::uint32_t dims = rows.dims();
  auto make = [rows = std::move(rows)](std::uint64_t number, std::span<float> values) {
    const std::uint64_t row = number % rows.rows();
    rows.gather({&row, 1}, values);
  };
  return {std::move(description), dims, std::move(make)};
}

QueryGenerator QueryGenerator::random_rows(Corpus corpus, std::uint64_t seed) {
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

QueryGenerator QueryGenerator::with_first_in_each(std::uint64_t batch) const {
  auto make = [inner = make_, batch](std::uint64_t number, std::span<float> values) {
    inner(number % batch == 0 ? 0 : number, values);
  };
  return {description_, dims_, std::move(make)};
}

void QueryGenerator::fill(std::uint64_t number, std::span<float> values, Parallel& parallel) const {
  for_each_slice(parallel, values.size() / dims_, dims_, [&](Slice slice, unsigned) {
    for (std::uint64_t i = slice.begin; i < slice.end; ++i) {
      make_(number + i, values.subspan(i * dims_, dims_));
    }
  });
}

std::vector<float> QueryGenerator::first(std::uint64_t count, Parallel& parallel) const {
  std::vector<float> values(count * dims_);
  fill(0, values, parallel);
  return values;
}

}  // namespace hrxdb::bench
