// Encodes vectors for a sketch: splits off the part along the axis, then rotates and rounds the rest.
#include "kernels/cpu/sketch_encoder.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>

namespace hrxdb::kernels::cpu {

static_assert(padded_dims(1) == sketch_dims(1), "a padded vector is as long as its code");

namespace {

// Rows are projected this many at a time, which is a whole number of groups and of most kernels' blocks.
constexpr std::size_t kBatchRows = 3 * kCodeGroupRows;

}  // namespace

SketchEncoder::SketchEncoder(const Kernels& kernels, std::span<const float> axis,
                             std::span<const float> directions)
    : kernels_{kernels},
      directions_{directions},
      dims_{static_cast<std::uint32_t>(directions.empty() ? axis.size() : directions.size() / axis.size())},
      length_{sketch_dims(static_cast<std::uint32_t>(axis.size()))},
      axis_{length_},
      signs_{length_},
      row_{std::max<std::size_t>(length_, padded_dims(dims_))},
      scratch_{2 * std::size_t{length_}},
      code_{length_},
      units_{directions.empty() ? 0 : dims_},
      heads_{directions.empty() ? 0 : length_} {
  const double scale = rotation_scale(length_);
  for (std::uint32_t i = 0; i < length_; ++i) {
    axis_.data()[i] = i < axis.size() ? axis[i] : 0;
    signs_.data()[i] = flips_sign(i) ? -scale : scale;
  }
}

// Widens the row into row_, and returns its norm. A bad row becomes zeros, and has the norm NaN.
double SketchEncoder::read_row(const RowBlock& block, std::uint64_t index) {
  kernels_.for_rows(block).widen_row(block, index, row_.data());
  const double norm = std::sqrt(kernels_.exact_dot(row_.data(), row_.data(), dims_));
  if (std::isfinite(norm)) return norm;
  std::fill_n(row_.data(), dims_, 0);
  return kNotANumber;
}

void SketchEncoder::set_unit(std::size_t index, const double* values, double norm) {
  std::transform(
      values, values + dims_, units_.data() + index * dims_,
      [shrink = norm > 0 ? 1 / norm : 0](double value) { return static_cast<float>(value * shrink); });
}

void SketchEncoder::project_units(std::size_t count) {
  kernels_.project({units_.data(), count, directions_.data(), length_, dims_, heads_.data()});
}

SketchEncoder::AxisSplit SketchEncoder::split(const double* values, double norm) {
  const double shrink = norm > 0 ? 1 / norm : 0;
  const double along = kernels_.exact_dot(values, axis_.data(), length_) * shrink;
  return {along,
          kernels_.rotate(values, shrink, along, {axis_.data(), signs_.data(), length_}, scratch_.data())};
}

// For a vector that project_units() has projected. The tail's length takes the place of the last product.
SketchEncoder::AxisSplit SketchEncoder::split_head(std::size_t index) {
  double* const head = row_.data();
  double* const tail = std::copy_n(heads_.data() + index * length_, length_ - 1, head);
  *tail = 0;
  *tail = tail_length(kernels_.exact_dot(head, head, length_), dims_, length_);
  return split(head, 1);
}

// Writes to code_.
SketchRow SketchEncoder::write_row_code(Encoding encoding, double norm, const AxisSplit& parts) {
  if (std::isnan(norm)) {
    std::fill_n(code_.data(), length_, 0);
    return {.norm = kNotANumber};
  }
  const float step = row_step(info(encoding).bits, parts.rest.largest, parts.rest.squares, length_);
  const CodeSquares squares = kernels_.for_sketch(encoding).write_code(parts.rest, 1 / step, code_.data());
  return sketch_row(norm, parts.along, step, squares.residual, squares.code, length_);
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
  const Encoding encoding = output.encoding;
  if (!directions_.empty()) {
    units_.reserve(kBatchRows * dims_);
    heads_.reserve(kBatchRows * length_);
  }
  const auto read = [&](std::uint64_t row) {
    if (row + 1 < end) prefetch_row(block, row + 1);
    return read_row(block, row);
  };
  const auto write = [&](std::uint64_t row, double norm, const AxisSplit& parts) {
    output.rows[row] = write_row_code(encoding, norm, parts);
    const std::size_t lane = row % kCodeGroupRows;
    store_code(info(encoding).bits,
               output.codes + codes_bytes(encoding, dims_, row - lane) + lane * sizeof(std::uint32_t));
  };

  for (; first < end; first += kBatchRows) {
    const std::size_t count = std::min<std::uint64_t>(kBatchRows, end - first);
    std::memset(output.codes + codes_bytes(encoding, dims_, first), 0, codes_bytes(encoding, dims_, count));
    std::array<double, kBatchRows> norms{};
    for (std::size_t i = 0; i < count; ++i) {
      norms[i] = read(first + i);
      if (directions_.empty()) {
        write(first + i, norms[i], split(row_.data(), norms[i]));
      } else {
        set_unit(i, row_.data(), norms[i]);
      }
    }
    if (directions_.empty()) continue;
    project_units(count);
    for (std::size_t i = 0; i < count; ++i) write(first + i, norms[i], split_head(i));
  }
}

SketchRow SketchEncoder::encode_alone(const RowBlock& block, std::uint64_t index, std::int8_t* code) {
  const double norm = read_row(block, index);
  const SketchRow row = write_row_code(Encoding::kSketch8, norm, split(row_.data(), norm));
  std::copy_n(code_.data(), length_, code);
  return row;
}

CodedQuery SketchEncoder::encode_query(Encoding sketch, Metric metric, const double* query, double squares,
                                       std::int8_t* code) {
  if (!directions_.empty()) {
    set_unit(0, query, std::sqrt(squares));
    project_units(1);
  }
  const auto [along, rest] = directions_.empty() ? split(query, std::sqrt(squares)) : split_head(0);
  const auto write_code = kernels_.by_sketch[Encoding::kSketch8].write_code;
  const bool has_short_sums = kernels_.takes_run_starts(sketch);
  float zoom = first_zoom(rest.largest, rest.squares, length_);
  while (true) {
    const bool fits = query_code_fits(write_code(rest, zoom / query_step(length_), code).residual, length_);
    const float share = has_short_sums ? short_sum_share({code, length_}) : 0;
    if (fits && share <= 1) break;
    zoom *= kZoomRetry / std::max(share, 1.0F);
  }
  return {.zoom = zoom,
          .weight = query_weight(metric, squares) * zoom,
          .along = static_cast<float>(along * zoom),
          .excess = finish_query_code({code, length_}, info(sketch).bits, has_short_sums)};
}

void encode_rows(Parallel& parallel, const Kernels& kernels, const RowBlock& block,
                 std::span<const float> axis, const SketchOutput& output, std::span<const float> directions) {
  // Long tasks keep threads off each other's huge pages while the system clears them.
  constexpr std::uint64_t kTasksPerThread = 16;
  constexpr std::uint64_t kLeastTaskRows = 8 * kCodeGroupRows;
  const std::uint64_t task_rows =
      round_up(block.rows / (kTasksPerThread * parallel.size()) + 1, kLeastTaskRows);
  parallel.for_each_slice(block.rows, task_rows, [&](Slice slice, unsigned) {
    SketchEncoder{kernels, axis, directions}.encode_rows(block, slice.begin, slice.end, output);
  });
}

}  // namespace hrxdb::kernels::cpu
