// Estimates the mean direction of a corpus from evenly spaced rows.
#include "base/axis.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace hrxdb {
namespace {

template <typename Vector>
double length_of(const Vector& vector) {
  return std::sqrt(
      std::accumulate(vector.begin(), vector.end(), 0.0, [](double sum, double x) { return sum + x * x; }));
}

}  // namespace

std::vector<float> find_axis(std::span<const RowBlock> segments, std::uint32_t dims) {
  std::uint64_t rows = 0;
  for (const RowBlock& segment : segments) rows += segment.rows;
  const std::uint64_t stride = axis_sample_stride(rows);

  std::vector<double> sum(dims);
  std::vector<float> values(dims);
  std::uint64_t row = 0;
  for (const RowBlock& segment : segments) {
    for (; row < segment.rows; row += stride) {
      read_row(segment, row, values.data());
      const double length = length_of(values);
      if (!std::isnormal(length)) continue;
      for (std::uint32_t i = 0; i < dims; ++i) sum[i] += values[i] / length;
    }
    row -= segment.rows;
  }
  if (length_of(sum) < 0x1p-20) sum[0] = 1;
  std::ranges::transform(sum, values.begin(),
                         [length = length_of(sum)](double x) { return static_cast<float>(x / length); });
  return values;
}

bool is_axis(std::span<const float> vector) { return std::fabs(length_of(vector) - 1) <= 0x1p-23; }

}  // namespace hrxdb
