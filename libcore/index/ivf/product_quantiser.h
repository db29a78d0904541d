// Learns the codewords of kernels/contract/product_code.h, and finds the codes of residuals. Subspaces are
// too short for matrix cores, so this runs on the CPU's threads whatever the device.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/cpu/product_codes.h"

namespace hrxdb::index::ivf {

class ProductQuantiser {
 public:
  // Trains the codewords by k-means in each subspace. There must be at least one residual.
  ProductQuantiser(std::span<const float> residuals, std::uint32_t dims, std::uint32_t code_bytes,
                   std::uint64_t seed, const kernels::cpu::ProductKernels& kernels, Parallel& parallel);

  // Writes code_bytes codes for each of up to kListGroupRows residuals, and replaces each residual with its
  // reconstruction from those codes.
  void quantise(std::span<float> residuals, std::span<std::uint8_t> codes) const;

  // The codewords as an index stores them: kCodewords values for each dimension.
  [[nodiscard]] std::vector<float> codebook() const;

 private:
  [[nodiscard]] std::uint32_t begin_of(std::size_t subspace) const {
    return kernels::subspace_begin(static_cast<std::uint32_t>(subspace),
                                   static_cast<std::uint32_t>(codewords_.size()), dims_);
  }

  std::uint32_t dims_;
  const kernels::cpu::ProductKernels& kernels_;
  // For each subspace, its codewords row by row. There are fewer than kCodewords if there were fewer
  // residuals.
  std::vector<std::vector<float>> codewords_;
};

}  // namespace hrxdb::index::ivf
