// The interface to top-k selection on a device: it finds the k highest scores in each row of a matrix.
#pragma once

#include <cstdint>
#include <span>

#include "base/row_block.h"
#include "kernels/contract/key.h"

namespace hrxdb::backend {

inline constexpr std::uint32_t kMaxScoreColumns = INT32_MAX;

// NaN and minus infinity are never selected, -0 equals 0, and ties go to the lower column.
class Selector {
 public:
  virtual ~Selector() = default;

  // The matrix must hold at least one score, and stay valid until the last select().
  virtual void load(const RowBlock& scores) = 0;
  // k is from 1 to the matrix's width. Leaves the result on the device, and returns the seconds it took.
  virtual double select(std::uint32_t k) = 0;
  // The last result: k keys for each row, best first, with 0 where the row has no more scores.
  virtual std::span<const kernels::Key> fetch() = 0;

  // For benchmarks: the seconds that it takes just to read what select() reads.
  virtual double time_read_control() = 0;
};

}  // namespace hrxdb::backend
