#include "base/row_block.h"

#include <cstring>

#include "base/half.h"
#include "base/mapped_file.h"

namespace hrxdb {
namespace {

template <typename Stored, typename Convert>
void convert_row(const std::byte* row, std::uint32_t dims, float* values, Convert convert) {
  for (std::size_t i = 0; i < dims; ++i) {
    Stored stored;
    std::memcpy(&stored, row + i * sizeof stored, sizeof stored);
    values[i] = convert(stored);
  }
}

}  // namespace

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
    case DType::kF32: std::memcpy(values, row, block.row_bytes()); break;
    case DType::kF64: convert_row<double>(row, block.dims, values, cast); break;
    case DType::kU8: convert_row<std::uint8_t>(row, block.dims, values, cast); break;
    case DType::kI8: convert_row<std::int8_t>(row, block.dims, values, cast); break;
  }
}

}  // namespace hrxdb
