#include "bench/generator.h"

#include <cmath>
#include <numbers>

#include "base/half.h"
#include "bench/pages.h"
#include "bench/slices.h"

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

}  // namespace

GaussianVectors::GaussianVectors(const Distribution& distribution, Stream stream, std::uint32_t dims)
    : like_{distribution.like},
      key_{stream_key(distribution.seed, stream)},
      clusters_{distribution.clusters},
      centres_key_{stream_key(distribution.seed, Stream::kCentres)},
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
  for (const Entry& entry : entries_) {
    if (entry.corpus.dims() != dims) continue;
    if (entry.corpus.rows() == rows) return entry.corpus;
    if (entry.corpus.rows() > rows) halves = entry.halves;
  }
  if (!halves) {
    halves = allocate_rows<std::uint16_t>(rows, dims);
    const GaussianVectors vectors{distribution_, Stream::kRows, dims};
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
  const std::uint64_t key = stream_key(distribution_.seed, Stream::kRows);
  for_each_slice(parallel, rows, dims, [&](Slice slice, unsigned) {
    for (std::uint64_t row = slice.begin; row < slice.end; ++row) {
      write_random_bytes(key, row, std::span{bytes.get() + row * dims, dims});
    }
  });
  return byte_corpora_.emplace_back(Corpus::from_memory(bytes.get(), DType::kU8, rows, dims, bytes));
}

}  // namespace hrxdb::bench
