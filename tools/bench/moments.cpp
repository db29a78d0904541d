// Implements Moments of generator.h, for --like: measures a covariance, and applies its Cholesky factor.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <span>

#include "base/errors.h"
#include "base/half.h"
#include "bench/generator.h"
#include "kernels/contract/portable.h"
#include "store/corpus_impl.h"

namespace hrxdb::bench {
namespace {

constexpr std::uint64_t kSampleRows = 100'000;
constexpr std::uint64_t kBlockRows = 256;
constexpr std::uint32_t kMaxMomentDims = 8192;  // The covariance then takes 512 MB.
// Added to each variance, as a share of it, so that a singular covariance still has a Cholesky factor.
constexpr double kRidge = 1e-7;
constexpr double kWidestDeviations = 8;

// The sums of a panel for a group of vectors fill twelve of the sixteen AVX2 registers.
constexpr std::size_t kPanelOutputs = 16;
constexpr std::size_t kGroupVectors = 6;

// Calls visit(values) for each block of the sample's rows, and returns how many rows there were.
template <class Visit>
double for_each_block(const Corpus& rows, const Visit& visit) {
  const std::uint64_t count = std::min(rows.rows(), kSampleRows);
  std::uint64_t visited = 0;
  std::vector<float> vector(rows.dims());
  for (std::uint64_t first = 0; first < count; first += kBlockRows) {
    std::vector<float> values;
    for (std::uint64_t i = first; i < std::min(first + kBlockRows, count); ++i) {
      const std::uint64_t row = i * rows.rows() / count;
      rows.gather({&row, 1}, vector);
      if (rows.impl().skip_bad && !std::ranges::all_of(vector, [](float x) { return std::isfinite(x); }))
        continue;
      values.insert(values.end(), vector.begin(), vector.end());
      ++visited;
    }
    visit(values);
  }
  return static_cast<double>(visited);
}

std::vector<double> mean_of(const Corpus& rows) {
  std::vector<double> mean(rows.dims());
  const double count = for_each_block(rows, [&](std::span<const float> values) {
    for (; !values.empty(); values = values.subspan(mean.size())) {
      for (std::size_t i = 0; i < mean.size(); ++i) mean[i] += values[i];
    }
  });
  for (double& value : mean) value /= count;
  return mean;
}

// The lower triangle of a dims x dims matrix.
std::vector<double> covariance_of(const Corpus& rows, std::span<const double> mean, Parallel& parallel) {
  const std::size_t dims = mean.size();
  std::vector<double> covariance(dims * dims);
  const double count = for_each_block(rows, [&](std::span<const float> values) {
    std::vector<double> centred(values.size());
    for (std::size_t i = 0; i < values.size(); ++i) centred[i] = values[i] - mean[i % dims];
    parallel.for_each(dims, [&](std::size_t i, unsigned) {
      for (std::size_t row = 0; row < centred.size(); row += dims) {
        const double weight = centred[row + i];
        for (std::size_t j = 0; j <= i; ++j) covariance[i * dims + j] += weight * centred[row + j];
      }
    });
  });
  for (double& value : covariance) value /= count;
  return covariance;
}

// Replaces the lower triangle by its Cholesky factor.
void factorise(std::span<double> matrix, std::size_t dims) {
  for (std::size_t i = 0; i < dims; ++i) {
    double* row = &matrix[i * dims];
    for (std::size_t j = 0; j < i; ++j) {
      const double* above = &matrix[j * dims];
      row[j] = above[j] > 0 ? (row[j] - std::transform_reduce(row, row + j, above, 0.0)) / above[j] : 0;
    }
    row[i] = std::sqrt(std::max(row[i] * (1 + kRidge) - std::transform_reduce(row, row + i, row, 0.0), 0.0));
  }
}

// Maps one group of vectors, each padded to `stride` values.
[[gnu::always_inline]] inline void map_panels(const float* panels, const float* in, float* out,
                                              std::size_t stride) {
  using Eight = float __attribute__((vector_size(8 * sizeof(float)), aligned(alignof(float))));
  const auto* next = reinterpret_cast<const Eight*>(panels);
  for (std::size_t first = 0; first < stride; first += kPanelOutputs) {
    Eight sums[kGroupVectors][2];
    for (auto& sum : sums) {
      sum[0] = next[0];
      sum[1] = next[1];
    }
    next += 2;
    for (std::size_t input = 0; input < first + kPanelOutputs; ++input, next += 2) {
#pragma GCC unroll 6
      for (std::size_t v = 0; v < kGroupVectors; ++v) {
        sums[v][0] += in[v * stride + input] * next[0];
        sums[v][1] += in[v * stride + input] * next[1];
      }
    }
    for (std::size_t v = 0; v < kGroupVectors; ++v) {
      auto* outputs = reinterpret_cast<Eight*>(out + v * stride + first);
      outputs[0] = sums[v][0];
      outputs[1] = sums[v][1];
    }
  }
}

#ifdef __x86_64__
[[gnu::target("avx2,fma")]] void map_panels_avx2(const float* panels, const float* in, float* out,
                                                 std::size_t stride) {
  map_panels(panels, in, out, stride);
}
#endif

void map_group(const float* panels, const float* in, float* out, std::size_t stride) {
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    map_panels_avx2(panels, in, out, stride);
    return;
  }
#endif
  map_panels(panels, in, out, stride);
}

}  // namespace

Moments::Moments(const Corpus& rows, Parallel& parallel) : dims_{rows.dims()} {
  if (dims_ > kMaxMomentDims) {
    throw data_error(fmt::format("{}: rows have {} values, but at most {} can be imitated", rows.name(),
                                 dims_, kMaxMomentDims));
  }
  const std::vector<double> mean = mean_of(rows);
  std::vector<double> factor = covariance_of(rows, mean, parallel);
  for (std::size_t i = 0; i < dims_; ++i) {
    if (std::abs(mean[i]) + kWidestDeviations * std::sqrt(factor[i * dims_ + i]) <= kHalfMax) continue;
    throw data_error(fmt::format("{}: the values at index {} are not finite, or too large to imitate in FP16",
                                 rows.name(), i));
  }
  factorise(factor, dims_);

  const double scale = std::sqrt(dims_);
  for (std::size_t first = 0; first < dims_; first += kPanelOutputs) {
    const std::size_t end = first + kPanelOutputs;
    for (std::size_t i = first; i < end; ++i) panels_.push_back(i < dims_ ? static_cast<float>(mean[i]) : 0);
    for (std::size_t input = 0; input < end; ++input) {
      for (std::size_t i = first; i < end; ++i) {
        panels_.push_back(i < dims_ && input <= i ? static_cast<float>(factor[i * dims_ + input] * scale)
                                                  : 0);
      }
    }
  }
}

void Moments::impose(std::uint16_t* halves, std::size_t count) const {
  const auto stride = kernels::round_up<std::size_t>(dims_, kPanelOutputs);
  std::vector<float> in(kGroupVectors * stride);
  std::vector<float> out(in.size());
  for (std::size_t first = 0; first < count; first += kGroupVectors) {
    const std::size_t vectors = std::min(kGroupVectors, count - first);
    const auto vector = [&](std::size_t v) { return std::span{halves + (first + v) * dims_, dims_}; };
    for (std::size_t v = 0; v < vectors; ++v) {
      std::ranges::transform(vector(v), &in[v * stride], [](std::uint16_t z) { return half_to_float(z); });
    }
    map_group(panels_.data(), in.data(), out.data(), stride);
    for (std::size_t v = 0; v < vectors; ++v) {
      std::ranges::transform(std::span{&out[v * stride], dims_}, vector(v).begin(),
                             [](float x) { return float_to_half(x); });
    }
  }
}

}  // namespace hrxdb::bench
