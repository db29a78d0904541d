// Encodes a vector as a sign code: one bit for each of many hyperplanes, telling on which side the vector
// lies.
//
// The share of bits in which two codes differ estimates the angle between their vectors. The direction that
// all rows share (the axis) would make most bits alike, so it is subtracted first. The bits are the signs of
// the coordinates after the rotation that sketches use, randomised by a seed. A code with more bits than the
// vector has values uses several such rotations.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/random.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::index {

// Use one encoder for each thread. The codes are the same on every CPU.
class SignEncoder {
 public:
  SignEncoder(const kernels::cpu::Kernels& kernels, std::span<const float> axis, std::uint64_t seed,
              std::uint32_t code_bytes)
      : kernels_{kernels},
        length_{kernels::sketch_dims(static_cast<std::uint32_t>(axis.size()))},
        code_bytes_{code_bytes},
        axis_(length_),
        signs_(kernels::round_up(8 * code_bytes, length_)),
        values_(length_),
        scratch_(2 * std::size_t{length_}),
        code_(signs_.size() / 8) {
    std::ranges::copy(axis, axis_.begin());
    const double scale = kernels::rotation_scale(length_);
    for (std::size_t i = 0; i < signs_.size(); ++i)
      signs_[i] = random_word(seed, i) % 2 != 0 ? -scale : scale;
  }

  // A vector that is zero or not finite gets zeros. The code is valid until the next call.
  std::span<const std::uint8_t> encode(const RowBlock& vectors, std::uint64_t index) {
    const std::span code = std::span{code_}.first(code_bytes_);
    kernels_.for_rows(vectors).widen_row(vectors, index, values_.data());
    const double shrink = 1 / std::sqrt(kernels_.exact_dot(values_.data(), values_.data(), vectors.dims));
    if (!std::isnormal(shrink)) {
      std::ranges::fill(code, 0);
      return code;
    }

    const double along = kernels_.exact_dot(values_.data(), axis_.data(), vectors.dims) * shrink;
    for (std::size_t first = 0; first < signs_.size(); first += length_) {
      const kernels::cpu::Frame frame{axis_.data(), &signs_[first], length_};
      const float* rest = kernels_.rotate(values_.data(), shrink, along, frame, scratch_.data()).rest;
      for (std::size_t byte = 0; byte < length_ / 8; ++byte) {
        unsigned bits = 0;
        for (unsigned bit = 0; bit < 8; ++bit) bits |= (rest[8 * byte + bit] > 0 ? 1U : 0U) << bit;
        code_[first / 8 + byte] = static_cast<std::uint8_t>(bits);
      }
    }
    return code;
  }

 private:
  const kernels::cpu::Kernels& kernels_;
  std::uint32_t length_;
  std::uint32_t code_bytes_;
  std::vector<double> axis_;
  std::vector<double> signs_;  // The random signs of all rotations, end to end.
  std::vector<double> values_;
  std::vector<float> scratch_;
  std::vector<std::uint8_t> code_;  // With room for whole rotations.
};

}  // namespace hrxdb::index
