// Why a join may skip most pairs of rows, and still find every pair that is close.
//
// Each row is a member of one cell, and each cell has a centroid. Under a cosine metric, rows count as scaled
// to length 1. Let x and y be at most 2r apart, in the cells of a and b, and let
//
//   f(z) = |z - b|² - |z - a|²        which is 0 on the wall between the two cells.
//
// Then f(x) - f(y) = 2 (x - y)·(a - b) <= 4r |a - b|, so f(x) or -f(y) is at most 2r |a - b|. In words, one
// of the two rows is within r of the wall, or past it. It is therefore enough to compare each row with the
// members of every cell whose wall is that near: the cells that it *visits*. Nothing here needs a row's
// centroid to be its nearest, or the centroids to be good ones. Bad ones only make for more visits.
//
// To find those cells by an ordinary search, note that 2 |a - b| <= m + |a - b|² / m for any m > 0. With m >=
// 2r and g = m / (m - r), completing the square turns f(x) <= r (m + |a - b|² / m) into
//
//   |b - centre|²  <=  g² |x - a|² + g r m        where   centre = a + g (x - a).
//
// So a row visits the cells whose centroids lie in a ball. With m near the usual distance between such
// centroids, that makes about a twentieth more visits than the walls themselves would.
//
// Rounding. r allows for the score's rounding to FP32, and for the FP64 error of scaling a row to length 1.
// The ball is computed in FP64. Its centre is then off by a few 2^-53 of |centre| + |x - a|, which is far
// less than the margins of the search's bound (bound.h) and of the radius.
#pragma once

#include "kernels/contract/head.h"
#include "kernels/contract/sketch.h"

namespace hrxdb::kernels {

// Longer rows, or a longer reach, could overflow FP32. A corpus that has any is joined without cells.
inline constexpr double kLongestJoinedNorm = 0x1p30;

// The greatest distance between two rows whose score can be within the bounds. The metric is a cosine or a
// Euclidean one. It is infinite if the score has no bound on its worse side.
HRXDB_SHARED double join_distance(Metric metric, ScoreBand band) {
  const double worst = oriented(metric, band.worst);
  const double cosine_distance = metric == Metric::kCosine ? 1 - worst : worst;
  const double squares = is_cosine(metric)       ? 2 * cosine_distance + 0x1p-21
                         : metric == Metric::kL2 ? worst * std::fabs(worst)
                                                 : worst;
  return std::sqrt(std::fmax(squares, 0.0) * (1 + 0x1p-21) + 0x1p-140);
}

struct VisitingBall {
  double stretch;  // g
  double radius_squares;

  [[nodiscard]] HRXDB_SHARED double centre(double row, double centroid) const {
    return centroid + stretch * (row - centroid);
  }
};

// `distance` is join_distance(), and `home_squares` is |x - a|².
HRXDB_SHARED VisitingBall visiting_ball(Metric metric, double distance, double home_squares) {
  // Centroids of length 1 lie further apart than the means of their cells.
  const double m = distance + (is_cosine(metric) ? 0.7 : 0.4) * std::sqrt(home_squares);
  const double r = distance / 2;
  const double g = m / (m - r);
  return {g, (g * g * home_squares + g * r * m) * (1 + 0x1p-18)};
}

// Tests a pair from the 8-bit codes of both rows (sketch.h), which share an axis.
//
// With e = Ry - step * c for each, their cosine is at most the product of the alongs, plus that of the codes,
// plus L (|e1| + |e2|) + |e1||e2|. L is kMostHeadNorm, which neither a head (head.h) nor a whole row
// of length 1 exceeds. The rows are close enough only if
//
//   |x1||x2| cosine  >=  (|x1|² + |x2|² - distance²) / 2
struct PairCoeffs {
  float norm = 0;
  float scale = 0;  // This and the next two include the norm.
  float along = 0;
  float error = 0;
  float need = kInfinity;  // The default is padding, which is close to nothing.
};

HRXDB_SHARED PairCoeffs pair_coeffs(Metric metric, const SketchRow& row, std::uint32_t length,
                                    float distance) {
  // SketchRow::error also allows for a query's rounding, at |step * c| * query_residual(). Take that back
  // out.
  const float code_length = std::sqrt(std::fmax(1 - row.along * row.along, 0.0F)) - row.error;
  const float residual = row.error - std::fmax(code_length, 0.0F) * query_residual(length);
  const float norm = is_cosine(metric) ? 1 : row.norm;
  // The margins cover the rounding of may_be_close(), and whatever underflows in it.
  const float need = norm * norm * (0.5F - 0x1p-18F) - distance * distance * (0.25F + 0x1p-18F) - 0x1p-110F;
  return {norm, norm * row.step, norm * row.along, norm * residual * (kMostHeadNorm + residual / 2), need};
}

HRXDB_SHARED bool may_be_close(int dot, const PairCoeffs& a, const PairCoeffs& b) {
  const float rest =
      std::fma(a.along, b.along, std::fma(a.error, b.norm, std::fma(a.norm, b.error, -b.need)));
  return std::fma(static_cast<float>(dot), a.scale * b.scale, rest) >= a.need;
}

// What a join finds.
struct FoundPair {
  std::uint32_t visitor;
  std::uint32_t member;
  float score;
};

}  // namespace hrxdb::kernels
