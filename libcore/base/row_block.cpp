// Converts rows of any value type to FP32, and looks for NaN and infinity in them.
#include "base/row_block.h"

#include <algorithm>

#include "base/bytes.h"
#include "base/half.h"
#include "base/mapped_file.h"

namespace hrxdb {
namespace {

template <typename Stored, typename Convert>
void convert_row(const std::byte* row, std::uint32_t dims, float* values, Convert convert) {
  for (std::size_t i = 0; i < dims; ++i) values[i] = convert(load<Stored>(row + i * sizeof(Stored)));
}

// NaN and the infinities are the values whose exponent bits are all set.
template <typename Bits>
bool all_finite(const std::byte* values, std::size_t count, Bits exponent) {
  Bits special = 0;
  for (std::size_t i = 0; i < count; ++i) {
    special |= (load<Bits>(values + i * sizeof(Bits)) & exponent) == exponent ? 1 : 0;
  }
  return special == 0;
}

}  // namespace

bool all_finite(const std::byte* values, std::size_t count, DType dtype) {
  if (dtype == DType::kF32) return all_finite<std::uint32_t>(values, count, 0x7F800000);
  if (dtype == DType::kBF16) return all_finite<std::uint16_t>(values, count, 0x7F80);
  return value_bytes(dtype) == 1 || all_finite<std::uint16_t>(values, count, 0x7C00);
}

bool all_finite(const RowBlock& block) {
  bool finite = true;
  block.for_each_run([&](const std::byte* data, std::size_t bytes) {
    finite = finite && all_finite(data, bytes / value_bytes(block.dtype), block.dtype);
  });
  return finite;
}

void RowBlock::check() const {
  if (file != nullptr && rows > 0) file->check(data, (rows - 1) * stride_bytes + row_bytes());
}

void read_row(const RowBlock& block, std::uint64_t index, float* values) {
  block.slice(index, 1).check();
  const std::byte* row = block.row(index);
  const auto cast = [](auto value) { return static_cast<float>(value); };
  switch (block.dtype) {
    case DType::kF16: convert_row<std::uint16_t>(row, block.dims, values, half_to_float); break;
    case DType::kBF16: convert_row<std::uint16_t>(row, block.dims, values, bfloat_to_float); break;
    case DType::kF32: std::copy_n(row, block.row_bytes(), reinterpret_cast<std::byte*>(values)); break;
    case DType::kF64: convert_row<double>(row, block.dims, values, cast); break;
    case DType::kU8: convert_row<std::uint8_t>(row, block.dims, values, cast); break;
    case DType::kI8: convert_row<std::int8_t>(row, block.dims, values, cast); break;
  }
}

}  // namespace hrxdb
