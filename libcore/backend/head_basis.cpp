// Finds the leading principal components of a sample by subspace iteration: multiply some directions by the
// covariance, make them orthonormal in order, and repeat. The first j then tend to the leading j for every j
// at once, so one basis serves heads of every length. The very first is the mean direction.
#include "backend/head_basis.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "backend/pruning_model.h"
#include "base/axis.h"
#include "base/random.h"
#include "base/unit_length.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::backend {
namespace {

using kernels::Encoding;
using kernels::kPanelDirections;

constexpr std::size_t kSampleRows = 4096;
constexpr std::size_t kHeldOutRows = 256;  // To measure the heads on, and to look for structure.
constexpr unsigned kIterations = 3;

// Vectors of one length, one after another.
struct VectorList {
  VectorList(std::size_t vectors, std::size_t length) : count{vectors}, dims{length}, values(count * dims) {}

  std::span<float> operator[](std::size_t index) { return {&values[index * dims], dims}; }
  std::span<const float> operator[](std::size_t index) const { return {&values[index * dims], dims}; }

  std::size_t count;
  std::size_t dims;
  std::vector<float> values;
};

// In a fixed order, with four sums so that none waits for the last addition.
template <typename A, typename B>
double dot(const A& a, const B& b, std::size_t length) {
  std::array<double, 4> sums{};
  std::size_t i = 0;
  for (; i + sums.size() <= length; i += sums.size()) {
    for (std::size_t j = 0; j < sums.size(); ++j) sums[j] += static_cast<double>(a[i + j]) * b[i + j];
  }
  for (; i < length; ++i) sums[0] += static_cast<double>(a[i]) * b[i];
  return sums[0] + sums[1] + sums[2] + sums[3];
}

// Each task writes a few of the result's vectors, and reads a cache line of each vector given.
VectorList transposed(const VectorList& list, const Parallel& parallel) {
  VectorList result{list.dims, list.count};
  parallel.for_each_slice(list.dims, 16, [&](Slice columns, unsigned) {
    for (std::size_t row = 0; row < list.count; ++row) {
      for (std::size_t i = columns.begin; i < columns.end; ++i) result[i][row] = list[row][i];
    }
  });
  return result;
}

std::vector<float> in_panels(const VectorList& list, const Parallel& parallel) {
  std::vector<float> panels(kernels::round_up<std::size_t>(list.count, kPanelDirections) * list.dims);
  parallel.for_each_slice(list.count, kPanelDirections, [&](Slice panel, unsigned) {
    for (std::size_t row = panel.begin; row < panel.end; ++row) {
      float* const column = &panels[panel.begin * list.dims + (row - panel.begin)];
      for (std::size_t i = 0; i < list.dims; ++i) column[i * kPanelDirections] = list[row][i];
    }
  });
  return panels;
}

// Element (i, j) is a[i]·b[j].
VectorList products(const VectorList& a, const VectorList& b, const Parallel& parallel) {
  constexpr std::size_t kTaskVectors = 24;
  const auto project = kernels::cpu::supported_kernels().front()->project;
  const std::vector<float> panels = in_panels(b, parallel);
  const std::size_t padded = kernels::round_up<std::size_t>(b.count, kPanelDirections);
  VectorList result{a.count, b.count};
  parallel.for_each_slice(a.count, kTaskVectors, [&](Slice slice, unsigned) {
    VectorList own{slice.size(), padded};
    project({a[slice.begin].data(), slice.size(), panels.data(), padded, a.dims, own.values.data()});
    for (std::size_t i = 0; i < slice.size(); ++i)
      std::copy_n(own[i].begin(), b.count, result[slice.begin + i].begin());
  });
  return result;
}

// One row from each of `count` equal runs, normalised. A bad row becomes zeros.
VectorList sample_units(const RowSampler& sampler, std::size_t count, std::uint64_t seed,
                        const Parallel& parallel) {
  count = std::min<std::uint64_t>(count, sampler.rows);
  const std::uint64_t run = sampler.rows / count;
  std::vector<std::uint64_t> wanted(count);
  for (std::size_t i = 0; i < count; ++i) wanted[i] = i * sampler.rows / count + random_word(seed, i) % run;
  VectorList sample{count, sampler.dims};
  sampler.gather(wanted, sample.values);
  parallel.for_each(count, 256, [&](std::size_t row, unsigned) {
    if (!all_finite(sample[row]) || !scale_to_unit_length(sample[row])) std::ranges::fill(sample[row], 0);
  });
  return sample;
}

std::vector<float> mean_direction(const VectorList& list) {
  const auto dims = static_cast<std::uint32_t>(list.dims);
  const RowBlock block{reinterpret_cast<const std::byte*>(list.values.data()), list.count, dims, DType::kF32,
                       dims * sizeof(float)};
  return find_axis({&block, 1}, dims);
}

VectorList without_axis(VectorList list, std::span<const float> axis, const Parallel& parallel) {
  parallel.for_each(list.count, 256, [&](std::size_t row, unsigned) {
    const auto along = static_cast<float>(dot(list[row], axis, list.dims));
    for (std::size_t i = 0; i < list.dims; ++i) list[row][i] -= along * axis[i];
  });
  return list;
}

// Gram-Schmidt as matrix products: if the vectors' products with each other are LLᵀ, then L⁻¹ makes them
// orthonormal. A vector that the earlier ones nearly span becomes zeros.
VectorList orthonormalised(const VectorList& list, const Parallel& parallel) {
  constexpr double kLeastNewShare = 1e-4;  // Of a squared length. FP32 cannot tell much less from nothing.
  const std::size_t count = list.count;
  const VectorList gram = products(list, list, parallel);
  std::vector<double> lower(count * count);
  std::vector<double> reciprocals(count);  // Of L's diagonal.
  const auto solve = [&](std::size_t i, Slice columns) {
    double* const row = &lower[i * count];
    for (std::size_t j = columns.begin; j < columns.end; ++j)
      row[j] = (gram[i][j] - dot(row, &lower[j * count], j)) * reciprocals[j];
  };
  // The rows of a band depend on each other only in the band's own columns.
  for (std::size_t first = 0; first < count; first += kPanelDirections) {
    const std::size_t end = std::min<std::size_t>(first + kPanelDirections, count);
    parallel.for_each(end - first, 2, [&](std::size_t i, unsigned) { solve(first + i, {0, first}); });
    for (std::size_t i = first; i < end; ++i) {
      solve(i, {first, i});
      const double left = gram[i][i] - dot(&lower[i * count], &lower[i * count], i);
      reciprocals[i] = left > kLeastNewShare * gram[i][i] && gram[i][i] > 0x1p-100 ? 1 / std::sqrt(left) : 0;
    }
  }

  VectorList inverse{count, count};
  parallel.for_each(count, 8, [&](std::size_t j, unsigned) {
    std::vector<double> column(count);
    for (std::size_t i = j; i < count; ++i) {
      column[i] = ((i == j ? 1 : 0) - dot(&lower[i * count + j], &column[j], i - j)) * reciprocals[i];
      inverse[i][j] = static_cast<float>(column[i]);
    }
  });
  return products(inverse, transposed(list, parallel), parallel);
}

VectorList principal_directions(const VectorList& sample, std::size_t count, const Parallel& parallel) {
  const std::vector<float> axis = mean_direction(sample);
  const VectorList rests = without_axis(sample, axis, parallel);
  const VectorList columns = transposed(rests, parallel);
  const VectorList covariance = products(columns, columns, parallel);

  VectorList directions{count, sample.dims};
  for (std::size_t i = 0; i < std::min(count, rests.count); ++i)
    std::ranges::copy(rests[i * std::max<std::size_t>(rests.count / count, 1)], directions[i].begin());
  for (unsigned iteration = 0; iteration < kIterations; ++iteration) {
    directions = products(directions, covariance, parallel);
    std::ranges::copy(axis, directions[0].begin());
    directions = orthonormalised(directions, parallel);
  }
  return directions;
}

// Cosines of real rows have far heavier tails than a normal distribution, and a search's floor lies in those.
// So this goes by how far the highest few of each held-out row's cosines lie above their mean.
float deviation_of(const VectorList& held_out, const VectorList& sample, const Parallel& parallel) {
  constexpr std::size_t kRank = 3;  // The very highest may be the row itself, or its copy.
  if (sample.count <= 4 * kRank) return 1;
  VectorList cosines = products(held_out, sample, parallel);
  std::vector<double> heights(cosines.count);
  parallel.for_each(cosines.count, 16, [&](std::size_t row, unsigned) {
    const std::span own = cosines[row];
    const double mean = std::accumulate(own.begin(), own.end(), 0.0) / static_cast<double>(own.size());
    std::ranges::partial_sort(own, own.begin() + kRank, std::greater{});
    heights[row] = own[kRank - 1] - mean;
  });
  std::ranges::sort(heights);
  // The rows with the lowest floors take most of the time, so go by the lower quartile.
  const double height = heights[heights.size() / 4];
  return std::max(static_cast<float>(height / deviations_for(kRank / static_cast<double>(sample.count))),
                  1e-6F);
}

std::uint32_t longest_length(std::uint32_t dims) {
  return info(kernels::longest_head(dims).value_or(Encoding::kValues)).head_length;
}

}  // namespace

// The mean squared cosine of unrelated rows is 1 / d if their length is spread evenly over d directions.
bool has_structure(const RowSampler& sampler, const Parallel& parallel) {
  constexpr double kMostEvenShare = 0.7;  // Of the dimensions.
  const VectorList sample = sample_units(sampler, kHeldOutRows, 1, parallel);
  const VectorList rests = without_axis(sample, mean_direction(sample), parallel);
  const VectorList gram = products(rests, rests, parallel);
  double own = 0;
  double mutual = 0;
  for (std::size_t row = 0; row < gram.count; ++row) {
    own += gram[row][row];
    mutual += 2 * dot(gram[row], gram[row], row);
  }
  return own * own < kMostEvenShare * sampler.dims * mutual;
}

std::vector<float> certify_directions(std::span<const float> directions, std::uint32_t dims,
                                      const Parallel& parallel) {
  VectorList list{directions.size() / dims, dims};
  std::ranges::copy(directions, list.values.begin());
  const VectorList gram = products(list, list, parallel);

  // By Gershgorin, no eigenvalue of BBᵀ exceeds the largest sum of a row's magnitudes. Each of those was
  // rounded by at most projection_error() of the largest squared length, which that sum exceeds too.
  double largest_sum = 0x1p-60;
  for (std::size_t row = 0; row < gram.count; ++row) {
    const auto add = [](double sum, float product) { return sum + std::fabs(product); };
    largest_sum = std::max(largest_sum, std::accumulate(gram[row].begin(), gram[row].end(), 0.0, add));
  }
  const auto count = static_cast<double>(list.count);
  const double stretch = std::sqrt(largest_sum * (1 + 1.01 * count * kernels::projection_error(dims)));
  // Rounding the scaled directions moves each by 2^-24 of its length.
  const double scale = 1 / (stretch * (1 + std::sqrt(count) * 0x1p-23));
  for (float& value : list.values) value = static_cast<float>(value * scale);
  return in_panels(list, parallel);
}

HeadBasis learn_head_basis(const RowSampler& sampler, const Parallel& parallel) {
  const std::uint32_t dims = sampler.dims;
  const std::uint32_t longest = longest_length(dims);
  const VectorList sample = sample_units(sampler, kSampleRows, 0, parallel);
  const VectorList held_out = sample_units(sampler, kHeldOutRows, 1, parallel);
  const VectorList directions = principal_directions(sample, longest, parallel);
  const VectorList projected = products(held_out, directions, parallel);
  const float deviation = deviation_of(held_out, sample, parallel);

  HeadBasis basis{dims, certify_directions(directions.values, dims, parallel)};
  for (const Encoding head : kernels::kHeads) {
    const std::uint32_t length = info(head).head_length;
    if (length > longest) break;
    VectorList heads{held_out.count, length};
    double tails = 0;
    for (std::size_t row = 0; row < heads.count; ++row) {
      std::copy_n(projected[row].begin(), length - 1, heads[row].begin());
      const float tail = kernels::tail_length(dot(heads[row], heads[row], length - 1), dims, length);
      heads[row].back() = tail;
      tails += tail * tail;
    }
    basis.axes[head] = mean_direction(heads);
    basis.stats[head] = {static_cast<float>(tails / static_cast<double>(heads.count)), deviation};
  }
  return basis;
}

double learning_work(std::uint32_t dims) {
  const double length = longest_length(dims);
  return static_cast<double>(dims) *
         (kSampleRows * (dims + kHeldOutRows) + kIterations * length * (dims + 3 * length));
}

std::uint64_t learning_bytes(std::uint32_t dims) {
  return (4 * kSampleRows + 2 * dims) * std::uint64_t{dims} * sizeof(float) +
         kSampleRows * kHeldOutRows * sizeof(float);
}

}  // namespace hrxdb::backend
