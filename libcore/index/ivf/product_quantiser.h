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
  // Runs k-means in each subspace of at least one residual.
  ProductQuantiser(std::span<const float> residuals, std::uint32_t dims, std::uint32_t code_bytes,
                   std::uint64_t seed, const kernels::cpu::ProductKernels& kernels, Parallel& parallel);

  // Writes code_bytes codes for each of up to kListGroupRows residuals.
  // Each residual is replaced by what its codes stand for.
  void quantise(std::span<float> residuals, std::span<std::uint8_t> codes) const;

  // As an index stores it: a line for each dimension.
  [[nodiscard]] std::vector<float> codebook() const;

 private:
  [[nodiscard]] std::uint32_t begin_of(std::size_t subspace) const {
    return kernels::subspace_begin(static_cast<std::uint32_t>(subspace),
                                   static_cast<std::uint32_t>(codewords_.size()), dims_);
  }

  std::uint32_t dims_;
  const kernels::cpu::ProductKernels& kernels_;
  std::vector<std::vector<float>> codewords_;  // For each subspace, a row for each. Few residuals have fewer.
};

}  // namespace hrxdb::index::ivf
