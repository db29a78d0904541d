// Passes rows through if they need no change, and otherwise normalises or rounds them and checks the error.
#include "jobs/ingest/row_packer.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/half.h"
#include "base/unit_length.h"
#include "store/round_row.h"

namespace hrxdb {
namespace {

// Normal FP16 values have a relative error of at most 2^-11, so only a row of tiny values can exceed this.
constexpr double kMaxRoundingError = 0x1p-10;

// BF16 is the upper half of FP32.
std::uint16_t upper_half(float value) {
  return static_cast<std::uint16_t>(std::bit_cast<std::uint32_t>(value) >> 16);
}

void fill_with_nan(std::byte* row, std::size_t dims, DType dtype) {
  constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
  const std::uint16_t short_nan = dtype == DType::kBF16 ? upper_half(kNaN) : float_to_half(kNaN);
  const void* nan = dtype == DType::kF32 ? static_cast<const void*>(&kNaN) : &short_nan;
  for (std::size_t i = 0; i < dims; ++i) std::memcpy(row + i * value_bytes(dtype), nan, value_bytes(dtype));
}

}  // namespace

RowPacker::RowPacker(DType stored, std::uint32_t dims, bool normalize)
    : stored_{stored}, dims_{dims}, normalize_{normalize}, row_(dims) {}

RowBlock RowPacker::pack(const RowChunk& chunk, const std::string& name, bool skip_bad) {
  return pack(chunk.values, [&](std::size_t i, Fault fault) {
    if (fault != Fault::kNotFinite) throw rounding_error(chunk.place(name, i), fault);
    if (!skip_bad) throw chunk.bad_row_error(name, i);
  });
}

RowBlock RowPacker::pack_document(const RowChunk& chunk, std::size_t index, const std::string& name,
                                  bool skip_bad) {
  RowBlock vectors = chunk.documents[index];
  vectors.dims = dims_;
  if (is_good_document(vectors))
    return pack(vectors,
                [&](std::size_t, Fault fault) { throw rounding_error(chunk.place(name, index), fault); });
  if (!skip_bad) throw chunk.bad_row_error(name, index);
  return {.dims = dims_, .dtype = stored_};
}

// A row with a fault is filled with NaN, unless on_fault(index, fault) throws.
RowBlock RowPacker::pack(const RowBlock& source, const std::function<void(std::size_t, Fault)>& on_fault) {
  if (source.dims != 0 && source.dtype == stored_ && !normalize_ && all_finite(source)) return source;

  const std::size_t row_bytes = dims_ * value_bytes(stored_);
  packed_.resize(source.rows * row_bytes / sizeof(std::uint16_t));
  auto* const packed = reinterpret_cast<std::byte*>(packed_.data());
  for (std::size_t i = 0; i < source.rows; ++i) {
    const Fault fault = source.dims == 0 ? Fault::kNotFinite : pack_row(source, i, packed + i * row_bytes);
    if (fault == Fault::kNone) continue;
    on_fault(i, fault);
    fill_with_nan(packed + i * row_bytes, dims_, stored_);
  }
  return {packed, source.rows, dims_, stored_, row_bytes};
}

Error RowPacker::rounding_error(const std::string& place, Fault fault) {
  return data_error(
      place + (fault == Fault::kOverflow
                   ? " has a value beyond 65504, the largest that FP16 holds"
                   : " is too small for FP16, which would move it by more than 2^-10 of its length"),
      "without `store` f16 the values stay as they are; `normalize` scales each row to unit length");
}

RowPacker::Fault RowPacker::pack_row(const RowBlock& source, std::size_t index, std::byte* destination) {
  const std::byte* values = source.row(index);
  if (source.dtype != DType::kF32 || normalize_ || stored_ == DType::kBF16) {
    read_row(source, index, row_.data());
    if (normalize_) scale_to_unit_length(row_);
    values = reinterpret_cast<const std::byte*>(row_.data());
  }
  if (stored_ == DType::kF16) return round(values, reinterpret_cast<std::uint16_t*>(destination));
  if (stored_ == DType::kBF16) {
    std::ranges::transform(row_, reinterpret_cast<std::uint16_t*>(destination), upper_half);
  } else {
    std::copy_n(values, dims_ * sizeof(float), destination);
  }
  return all_finite(values, dims_, DType::kF32) ? Fault::kNone : Fault::kNotFinite;
}

RowPacker::Fault RowPacker::round(const std::byte* values, std::uint16_t* halves) {
  const RoundingSums sums = round_row(values, dims_, halves);
  double error = std::sqrt(double{sums.error} / sums.row);
  // The FP32 estimate is enough to accept an ordinary row. Others are checked in FP64, so that the verdict is
  // the same on every CPU.
  if (!(sums.row > 0x1p-60F && error < 0.9 * kMaxRoundingError)) {
    if (!all_finite(values, dims_, DType::kF32)) return Fault::kNotFinite;
    double row_squares = 0;
    double error_squares = 0;
    for (std::size_t i = 0; i < dims_; ++i) {
      const double value = load<float>(values + i * sizeof(float));
      const double change = value - half_to_float(halves[i]);
      row_squares += value * value;
      error_squares += change * change;
    }
    if (std::isinf(error_squares)) return Fault::kOverflow;
    error = row_squares == 0 ? 0 : std::sqrt(error_squares / row_squares);
    if (error > kMaxRoundingError) return Fault::kUnderflow;
  }
  max_error_ = std::max(max_error_, error);
  return Fault::kNone;
}

}  // namespace hrxdb
