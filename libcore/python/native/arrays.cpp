// Implements arrays.h.
#include "python/native/arrays.h"

#include <fmt/core.h>

#include "base/errors.h"

namespace hrxdb::python {

std::optional<DType> dtype_of(const AnyArray& array) {
  using enum nb::dlpack::dtype_code;
  const auto is = [&](nb::dlpack::dtype_code code, std::uint8_t bits) {
    return array.dtype() == nb::dlpack::dtype{static_cast<std::uint8_t>(code), bits, 1};
  };
  if (is(Float, 32)) return DType::kF32;
  if (is(Float, 16)) return DType::kF16;
  if (is(Float, 64)) return DType::kF64;
  if (is(Bfloat, 16)) return DType::kBF16;
  if (is(UInt, 8)) return DType::kU8;
  if (is(Int, 8)) return DType::kI8;
  return std::nullopt;
}

MemoryRows rows_of(nb::handle matrix, const char* role) {
  const auto array = std::make_shared<AnyArray>();
  const auto is_readable = [&] {
    const int device = array->device_type();
    const bool is_on_host = device == nb::device::cpu::value || device == nb::device::cuda_host::value;
    return is_on_host && array->ndim() == 2 && dtype_of(*array);
  };
  if (!nb::try_cast(matrix, *array, false) || !is_readable())
    *array = nb::cast<AnyArray>(nb::module_::import_("hrxdb._inputs").attr("float_matrix")(matrix, role));
  if (array->shape(1) == 0 || array->shape(1) > kMaxDims)
    throw usage_error(
        fmt::format("{}: rows have {} values, but 1 to {} are expected", role, array->shape(1), kMaxDims));
  const auto width = static_cast<std::int64_t>(array->itemsize());
  const auto dims = static_cast<std::uint32_t>(array->shape(1));
  // The stride of an axis of length 1 may be anything.
  return {.values = array->data(),
          .dtype = dtype_of(*array).value_or(DType::kF32),
          .rows = array->shape(0),
          .dims = dims,
          .row_stride = array->shape(0) > 1 ? std::optional{array->stride(0) * width} : std::nullopt,
          .value_stride = dims > 1 ? array->stride(1) * width : width,
          .owner = array};
}

void cut_to_prefix(MemoryRows& rows, std::uint32_t prefix, const char* role) {
  if (prefix > rows.dims)
    throw data_error(fmt::format("{}: rows have {} values, but `prefix` is {}", role, rows.dims, prefix));
  if (prefix != 0) rows.dims = prefix;
}

}  // namespace hrxdb::python
