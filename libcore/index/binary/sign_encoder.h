// Sign codes: on which side of each of many hyperplanes a vector lies.
//
// The share of bits in which two codes differ estimates the angle between their vectors. The direction that
// all rows share would make most bits alike, so it is taken out first. The hyperplanes are the coordinates of
// the sketches' rotation, with signs that a seed draws. A code longer than the vector takes several of those.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "kernels/cpu/kernels.h"

namespace hrxdb::index {

// One for each thread. Its codes are the same on every CPU.
class SignEncoder {
 public:
  SignEncoder(const kernels::cpu::Kernels& kernels, std::span<const float> axis, std::uint64_t seed,
              std::uint32_t code_bytes);

  // A vector that is zero or not finite gets zeros. The code is valid until the next call.
  std::span<const std::uint8_t> encode(const RowBlock& vectors, std::uint64_t index);

 private:
  const kernels::cpu::Kernels& kernels_;
  std::uint32_t length_;
  std::uint32_t code_bytes_;
  std::vector<double> axis_;
  std::vector<double> signs_;  // Of each rotation in turn.
  std::vector<double> values_;
  std::vector<float> scratch_;
  std::vector<std::uint8_t> code_;  // With room for whole rotations.
};

}  // namespace hrxdb::index
