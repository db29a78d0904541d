// Trains each subspace with the shared k-means code, one subspace to a thread.
#include "index/ivf/product_quantiser.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/random.h"
#include "cluster/kmeans.h"
#include "kernels/contract/clustering.h"

namespace hrxdb::index::ivf {
namespace {

using kernels::kCodewords;
using kernels::kListGroupRows;
using kernels::cpu::ProductKernels;

constexpr std::uint32_t kCodebookRounds = 25;

// Transposes up to kListGroupRows rows into the layout that encode_group takes.
std::vector<float> columns_of(std::span<const float> rows, std::size_t dims) {
  std::vector<float> columns(dims * kListGroupRows);
  for (std::size_t row = 0; row < rows.size() / dims; ++row) {
    for (std::size_t i = 0; i < dims; ++i) columns[i * kListGroupRows + row] = rows[row * dims + i];
  }
  return columns;
}

// An Assigner for one subspace. It uses the same distance kernel that will encode the rows, rather than the
// exact score.
class SubspaceAssigner final : public backend::Assigner {
 public:
  SubspaceAssigner(std::span<const float> values, std::uint32_t length, const ProductKernels& kernels)
      : values_{values}, length_{length}, kernels_{kernels} {
    for (std::size_t row = 0; row < rows_; ++row) {
      for (const double value : values.subspan(row * length, length)) squares_[row] += value * value;
      if (row % kListGroupRows != 0) continue;
      groups_.push_back(columns_of(
          values.subspan(row * length, std::min<std::size_t>(kListGroupRows, rows_ - row) * length), length));
    }
  }

  std::span<const double> squares() override { return squares_; }
  void start_sums(std::uint32_t /*count*/, double scale) override { scale_ = scale; }

  backend::Assignment assign(std::span<const float> centroids) override {
    const auto count = static_cast<std::uint32_t>(centroids.size() / length_);
    for (std::size_t group = 0; group < groups_.size(); ++group) {
      kernels_.encode_group(groups_[group].data(), length_, centroids.data(), count,
                            &labels_[group * kListGroupRows], &scores_[group * kListGroupRows]);
    }
    std::uint64_t moved = 0;
    sums_.assign(count * (std::size_t{length_} + 1), 0);
    for (std::size_t row = 0; row < rows_; ++row) {
      std::int64_t* sums = &sums_[labels_[row] * (std::size_t{length_} + 1)];
      for (std::size_t i = 0; i < length_; ++i) {
        sums[i] += kernels::to_fixed_point(values_[row * length_ + i], scale_);
      }
      ++sums[length_];
      moved += std::exchange(summed_labels_[row], labels_[row]) != labels_[row] ? 1 : 0;
    }
    return {std::span{labels_}.first(rows_), std::span{scores_}.first(rows_), sums_, moved};
  }

 private:
  std::span<const float> values_;
  std::uint32_t length_;
  const ProductKernels& kernels_;
  std::size_t rows_ = values_.size() / length_;
  std::vector<std::vector<float>> groups_;
  std::vector<double> squares_ = std::vector<double>(rows_);
  std::vector<std::uint32_t> labels_ = std::vector<std::uint32_t>(rows_ + kListGroupRows);
  std::vector<float> scores_ = std::vector<float>(rows_ + kListGroupRows);
  std::vector<std::int64_t> sums_;
  std::vector<std::uint32_t> summed_labels_ = std::vector<std::uint32_t>(rows_, backend::kNoCluster);
  double scale_ = 0;
};

}  // namespace

ProductQuantiser::ProductQuantiser(std::span<const float> residuals, std::uint32_t dims,
                                   std::uint32_t code_bytes, std::uint64_t seed,
                                   const ProductKernels& kernels, Parallel& parallel)
    : dims_{dims}, kernels_{kernels}, codewords_(code_bytes) {
  const std::size_t rows = residuals.size() / dims;
  parallel.for_each(code_bytes, [&](std::size_t subspace, unsigned) {
    const std::uint32_t begin = begin_of(subspace);
    const std::uint32_t length = begin_of(subspace + 1) - begin;
    std::vector<float> values(rows * length);
    for (std::size_t row = 0; row < rows; ++row) {
      std::copy_n(&residuals[row * dims + begin], length, &values[row * length]);
    }

    Points points{Corpus::from_memory(values.data(), DType::kF32, rows, length), Metric::kL2Squared, "cpu",
                  std::make_unique<SubspaceAssigner>(values, length, kernels)};
    const KMeansOptions options{.k = static_cast<std::uint32_t>(std::min<std::size_t>(rows, kCodewords)),
                                .rounds = kCodebookRounds,
                                .starts = Starts::kSample,
                                .seed = random_word(seed, subspace)};
    Parallel alone{1};
    codewords_[subspace] = cluster(points, options, alone).centroids;
  });
}

void ProductQuantiser::quantise(std::span<float> residuals, std::span<std::uint8_t> codes) const {
  const std::vector<float> columns = columns_of(residuals, dims_);
  std::uint32_t nearest[kListGroupRows];
  float distances[kListGroupRows];
  for (std::size_t subspace = 0; subspace < codewords_.size(); ++subspace) {
    const std::vector<float>& codewords = codewords_[subspace];
    const std::size_t begin = begin_of(subspace);
    const auto length = static_cast<std::uint32_t>(begin_of(subspace + 1) - begin);
    kernels_.encode_group(&columns[begin * kListGroupRows], length, codewords.data(),
                          static_cast<std::uint32_t>(codewords.size() / length), nearest, distances);
    for (std::size_t row = 0, rows = residuals.size() / dims_; row < rows; ++row) {
      codes[row * codewords_.size() + subspace] = static_cast<std::uint8_t>(nearest[row]);
      std::copy_n(&codewords[std::size_t{nearest[row]} * length], length, &residuals[row * dims_ + begin]);
    }
  }
}

std::vector<float> ProductQuantiser::codebook() const {
  std::vector<float> lines(std::size_t{dims_} * kCodewords);
  for (std::size_t subspace = 0; subspace < codewords_.size(); ++subspace) {
    const std::size_t begin = begin_of(subspace);
    const std::size_t length = begin_of(subspace + 1) - begin;
    for (std::size_t i = 0; i < codewords_[subspace].size(); ++i) {
      lines[(begin + i % length) * kCodewords + i / length] = codewords_[subspace][i];
    }
  }
  return lines;
}

}  // namespace hrxdb::index::ivf
