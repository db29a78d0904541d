// Head sketches: a bound on a dot product from only a few directions, in which real embeddings keep most of
// their length.
//
// Let B be any matrix that lengthens no vector. Its rows are the directions: at best the corpus's leading
// principal components, but nothing below needs them to be well chosen, or orthogonal. A unit vector v has
//
//   the head   h = Bv        and a tail of length   t = √(1 - |h|²).
//
// As B lengthens nothing, I - BᵀB is positive semidefinite. So Cauchy-Schwarz holds for uᵀ(I - BᵀB)v, and
//
//   u·v = h_u·h_v + uᵀ(I - BᵀB)v  <=  h_u·h_v + t_u * t_v
//
// The right side is the dot product of two shorter unit vectors, (h_u, t_u) and (h_v, t_v). A head sketch is
// the 8-bit sketch (sketch.h) of those, with the tail's length as the last value. Every scan reads it as it
// reads any sketch, and gets an upper bound. It gets no lower bound, but none is needed to drop a row.
//
// A query unlike the rows has a long tail, and a bad basis gives one to every vector. Either only loosens the
// bound, so that more rows get an exact score.
//
// Rounding. A head is computed in FP32, in any order, and is then off by a vector no longer than e, which is
// head_error(). That takes at most 2e + e² from h_u·h_v, and adds at most 2e + e² to |h|². Both are made up
// for by adding 5e to each t², because √(a² + m) * √(b² + m) >= ab + m.
#pragma once

#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

// Directions are stored in panels of this many. A panel holds the first value of each of its directions, then
// the second value of each, and so on. So a narrower head reads a prefix of a wider one's directions.
inline constexpr std::uint32_t kPanelDirections = 32;

// Wider rows get no heads, as learning the directions takes dims² of memory, and of time for each sampled
// row.
inline constexpr std::uint32_t kMaxHeadedDims = 4096;

// How far an FP32 sum of `dims` products of a direction and a unit vector can be off. Each product is rounded
// at most dims + 3 times: twice to scale the vector's value, and then by the multiplication and the
// additions.
HRXDB_SHARED constexpr double projection_error(std::uint32_t dims) { return (dims + 3) * 1.01 * 0x1p-24; }

// `length` counts the tail's value too, as it does everywhere below.
HRXDB_SHARED double head_error(std::uint32_t dims, std::uint32_t length) {
  return projection_error(dims) * std::sqrt(static_cast<double>(length));
}

// The last value of a head whose other values have these squares. It is never too small.
HRXDB_SHARED float tail_length(double head_squares, std::uint32_t dims, std::uint32_t length) {
  return static_cast<float>(std::sqrt(std::fmax(1 - head_squares, 0.0) + 5 * head_error(dims, length)));
}

// With its tail, a head has a squared length from 1 to 1 + 8e, and e is under 0.006 for the widest rows.
inline constexpr float kMostHeadNorm = 1.025F;

// What a sample showed of how well a head will prune. Only cost models use it.
struct HeadStats {
  float tail = 0;  // The mean of t², which is about what the head adds to a cosine.
  // That of a normal distribution whose highest values match those of the rows' cosines.
  float deviation = 0;
};

}  // namespace hrxdb::kernels
