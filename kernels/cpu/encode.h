// The arithmetic of encoding one vector for a sketch, as contract/sketch.h defines it. SketchEncoder puts it
// together.
//
// Nothing is fused and every sum has one order, so each instruction set writes the same file.
#pragma once

#include <utility>

#include "kernels/cpu/kernels.h"
#include "kernels/cpu/vectors.h"

namespace hrxdb::kernels::cpu {

// One value for each of kPartialSums coordinates in turn.
template <typename Isa>
struct Partials {
  using Floats = typename Isa::Floats;
  static constexpr std::size_t kVectors = kPartialSums / Isa::kLanes;

  // Combines the lanes in halves, in the same order as the exact score.
  template <typename Combine>
  [[nodiscard, gnu::always_inline]] HRXDB_KERNEL float fold(const Combine& combine) const {
    float lanes[kPartialSums];
    for (std::size_t v = 0; v < kVectors; ++v) store(vectors[v], lanes + v * Isa::kLanes);
#pragma GCC unroll 5
    for (std::size_t half = kPartialSums / 2; half > 0; half /= 2) {
      for (std::size_t lane = 0; lane < half; ++lane) lanes[lane] = combine(lanes[lane], lanes[lane + half]);
    }
    return lanes[0];
  }
  [[nodiscard, gnu::always_inline]] HRXDB_KERNEL float sum() const {
    return fold([](float a, float b) { return a + b; });
  }
  [[nodiscard, gnu::always_inline]] HRXDB_KERNEL float largest() const {
    return fold([](float a, float b) { return a > b ? a : b; });
  }

  Floats vectors[kVectors] = {};
};

template <typename Isa>
HRXDB_KERNEL inline void rotation_pass(const float* __restrict in, float* __restrict out, std::size_t half) {
  for (std::size_t i = 0; i < half; ++i) {
    out[2 * i] = in[i] + in[i + half];
    out[2 * i + 1] = in[i] - in[i + half];
  }
}

template <typename Isa>
HRXDB_KERNEL Rotated rotate(const double* values, double shrink, double along, const Frame& frame,
                            float* scratch) {
  using Floats = typename Isa::Floats;
  const std::size_t length = frame.length;
  float* in = scratch;
  float* out = scratch + length;
  for (std::size_t i = 0; i < length; ++i) {
    in[i] = static_cast<float>((values[i] * shrink - along * frame.axis[i]) * frame.signs[i]);
  }
  for (unsigned pass = rotation_passes(frame.length); pass > 0; --pass) {
    rotation_pass<Isa>(in, out, length / 2);
    std::swap(in, out);
  }

  Partials<Isa> largest;
  Partials<Isa> squares;
  for (std::size_t first = 0; first < length; first += kPartialSums) {
    for (std::size_t v = 0; v < Partials<Isa>::kVectors; ++v) {
      const auto x = load<Floats>(in + first + v * Isa::kLanes);
      const Floats square = x * x;
      largest.vectors[v] = square > largest.vectors[v] ? square : largest.vectors[v];
      squares.vectors[v] += square;
    }
  }
  return {in, out, frame.length, std::sqrt(largest.largest()), squares.sum()};
}

// Rounds to the same levels as quantise(), except that a tie may go the other way.
template <typename Isa, unsigned kBits, typename Floats = typename Isa::Floats>
HRXDB_KERNEL inline Floats nearest_levels(Floats steps) {
  constexpr float kSpacing = kBits == 8 ? 1 : 16;
  constexpr float kOffset = kBits == 8 ? 0 : 8;
  constexpr float kRounder = 0x1.8p23F * kSpacing;  // Its last place is kSpacing.
  const Floats top = broadcast<Isa>(kBits == 8 ? 127 : 120);
  steps = steps < top ? steps : top;
  steps = steps > -top ? steps : -top;
  return steps - kOffset + kRounder - kRounder + kOffset;
}

template <typename Isa, unsigned kBits>
HRXDB_KERNEL CodeSquares write_code(const Rotated& vector, float to_steps, std::int8_t* __restrict code) {
  using Floats = typename Isa::Floats;
  const Rotated local = vector;  // A copy, so the compiler knows that the stores below cannot change it.
  Partials<Isa> residuals;
  Partials<Isa> levels;
  for (std::size_t first = 0; first < local.length; first += kPartialSums) {
    for (std::size_t v = 0; v < Partials<Isa>::kVectors; ++v) {
      const Floats steps = load<Floats>(local.rest + first + v * Isa::kLanes) * to_steps;
      const Floats level = nearest_levels<Isa, kBits>(steps);
      residuals.vectors[v] += (steps - level) * (steps - level);
      levels.vectors[v] += level * level;
      store(level, local.spare + first + v * Isa::kLanes);
    }
  }
  for (std::size_t i = 0; i < local.length; ++i) code[i] = static_cast<std::int8_t>(local.spare[i]);
  return {residuals.sum(), levels.sum()};
}

}  // namespace hrxdb::kernels::cpu
