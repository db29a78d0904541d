// Encodes vectors for a sketch: splits off the part along the axis, then rotates and rounds the rest.
#include "kernels/cpu/sketch_encoder.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

namespace hrxdb::kernels::cpu {

static_assert(padded_dims(1) == sketch_dims(1), "a padded vector is as long as its code");

SketchEncoder::SketchEncoder(const Kernels& kernels, std::span<const float> axis)
    : kernels_{kernels},
      dims_{static_cast<std::uint32_t>(axis.size())},
      length_{sketch_dims(dims_)},
      axis_{length_},
      signs_{length_},
      row_{length_},
      scratch_{2 * std::size_t{length_}},
      code_{length_} {
  const double scale = rotation_scale(length_);
  for (std::uint32_t i = 0; i < length_; ++i) {
    axis_.data()[i] = i < dims_ ? axis[i] : 0;
    signs_.data()[i] = flips_sign(i) ? -scale : scale;
  }
}

SketchEncoder::AxisSplit SketchEncoder::split(const double* values, double norm) {
  const double shrink = norm > 0 ? 1 / norm : 0;
  const double along = kernels_.exact_dot(values, axis_.data(), dims_) * shrink;
  return {along,
          kernels_.rotate(values, shrink, along, {axis_.data(), signs_.data(), length_}, scratch_.data())};
}

// Encodes the row in row_, and leaves its code in code_.
SketchRow SketchEncoder::encode_row(Encoding encoding) {
  const double norm = std::sqrt(kernels_.exact_dot(row_.data(), row_.data(), dims_));
  if (!std::isfinite(norm)) {
    std::fill_n(code_.data(), length_, 0);
    return {.norm = kNotANumber};
  }
  const auto [along, rest] = split(row_.data(), norm);
  const float step = row_step(info(encoding).bits, rest.largest, rest.squares, length_);
  const CodeSquares squares = kernels_.by_sketch[encoding].write_code(rest, 1 / step, code_.data());
  return sketch_row(norm, along, step, squares.residual, squares.code, length_);
}

void SketchEncoder::store_code(unsigned bits, std::byte* column) const {
  const auto unsigned_word = [code = code_.data()](std::size_t index) {
    std::uint32_t word = 0;
    std::memcpy(&word, code + index * sizeof word, sizeof word);
    return word ^ 0x80808080U;
  };
  for (std::size_t line = 0, lines = length_ * bits / 32; line < lines; ++line) {
    const std::uint32_t word = bits == 8 ? unsigned_word(line)
                                         : (unsigned_word(2 * line) >> 4 & 0x0F0F0F0FU) |
                                               (unsigned_word(2 * line + 1) & 0xF0F0F0F0U);
    std::memcpy(column + line * kCodeLineBytes, &word, sizeof word);
  }
}

void SketchEncoder::encode_rows(const RowBlock& block, std::uint64_t first, std::uint64_t end,
                                const SketchOutput& output) {
  for (; first < end; first += kCodeGroupRows) {
    const std::size_t count = std::min<std::uint64_t>(kCodeGroupRows, end - first);
    std::byte* group = output.codes + codes_bytes(output.encoding, dims_, first);
    std::memset(group, 0, codes_bytes(output.encoding, dims_, count));
    for (std::size_t i = 0; i < count; ++i) {
      if (first + i + 1 < end) prefetch_row(block, first + i + 1);
      kernels_.for_rows(block).widen_row(block, first + i, row_.data());
      output.rows[first + i] = encode_row(output.encoding);
      store_code(info(output.encoding).bits, group + i * sizeof(std::uint32_t));
    }
  }
}

SketchRow SketchEncoder::encode_alone(const RowBlock& block, std::uint64_t index, std::int8_t* code) {
  kernels_.for_rows(block).widen_row(block, index, row_.data());
  const SketchRow row = encode_row(Encoding::kSketch8);
  std::copy_n(code_.data(), length_, code);
  return row;
}

CodedQuery SketchEncoder::encode_query(Metric metric, const double* query, double squares,
                                       std::int8_t* code) {
  const auto [along, rest] = split(query, std::sqrt(squares));
  const auto write_code = kernels_.by_sketch[Encoding::kSketch8].write_code;
  float zoom = first_zoom(rest.largest, rest.squares, length_);
  while (!query_code_fits(write_code(rest, zoom / query_step(length_), code).residual, length_)) {
    zoom *= kZoomRetry;
  }
  return {.zoom = zoom,
          .weight = query_weight(metric, squares) * zoom,
          .along = static_cast<float>(along * zoom),
          .sum = std::accumulate(code, code + length_, 0)};
}

void encode_rows(Parallel& parallel, const Kernels& kernels, const RowBlock& block,
                 std::span<const float> axis, const SketchOutput& output) {
  // Long tasks keep threads off each other's huge pages while the system clears them.
  constexpr std::uint64_t kTasksPerThread = 16;
  constexpr std::uint64_t kLeastTaskRows = 8 * kCodeGroupRows;
  const std::uint64_t task_rows =
      round_up(block.rows / (kTasksPerThread * parallel.size()) + 1, kLeastTaskRows);
  parallel.for_each_slice(block.rows, task_rows, [&](Slice slice, unsigned) {
    SketchEncoder{kernels, axis}.encode_rows(block, slice.begin, slice.end, output);
  });
}

}  // namespace hrxdb::kernels::cpu
