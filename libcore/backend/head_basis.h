// Learns the directions for head sketches (kernels/contract/head.h) from a sample of the rows.
//
// The result depends only on the rows, and not on the CPU or the number of threads. No search needs that, as
// any basis gives the same hits, but hrxdb-ingest must always write the same file.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "kernels/contract/encoding.h"

namespace hrxdb::backend {

struct HeadBasis {
  std::uint32_t dims = 0;
  std::vector<float> directions;  // In panels, and enough for the longest head that suits `dims`.
  kernels::PerEncoding<std::vector<float>> axes;  // The mean direction of each head's vectors.
  kernels::PerEncoding<kernels::HeadStats> stats;

  [[nodiscard]] std::span<const float> directions_of(kernels::Encoding head) const {
    return std::span{directions}.first(std::size_t{info(head).head_length} * dims);
  }
};

// The rows to learn from, wherever they lie. Some may be bad or zero.
struct RowSampler {
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;  // At most kMaxHeadedDims.
  std::function<void(std::span<const std::uint64_t> wanted, std::span<float> values)> gather;
};

// Whether the rows keep their length in fewer directions than they have. It takes a few hundred rows to tell,
// so rows without such structure cost next to nothing.
bool has_structure(const RowSampler& sampler, const Parallel& parallel);

HeadBasis learn_head_basis(const RowSampler& sampler, const Parallel& parallel);

// About how many multiply-adds and how many bytes learn_head_basis() takes.
double learning_work(std::uint32_t dims);
std::uint64_t learning_bytes(std::uint32_t dims);

// Scales any directions, given one after another, so that they lengthen no vector, and lays them out in
// panels.
std::vector<float> certify_directions(std::span<const float> directions, std::uint32_t dims,
                                      const Parallel& parallel);

}  // namespace hrxdb::backend
