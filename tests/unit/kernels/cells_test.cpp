// The two bounds of a join by cells, apart from any job: a job shows a wrong one only if it hides a pair.
#include "kernels/contract/cells.h"

#include <doctest/doctest.h>

#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "kernels/cpu/sketch_encoder.h"
#include "support/oracle.h"

namespace hrxdb::kernels {
namespace {

using Vector = std::vector<float>;

double squared_distance(const auto& a, const auto& b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += std::pow(static_cast<double>(a[i]) - b[i], 2);
  return sum;
}

bool visits(Metric metric, double distance, const Vector& row, const Vector& home, const Vector& other) {
  const double shrink = is_cosine(metric) ? 1 / std::sqrt(squared_distance(row, Vector(row.size()))) : 1;
  std::vector<double> centre(row.begin(), row.end());
  for (double& value : centre) value *= shrink;
  const VisitingBall ball = visiting_ball(metric, distance, squared_distance(centre, home));
  for (std::size_t i = 0; i < centre.size(); ++i) centre[i] = ball.centre(centre[i], home[i]);
  return squared_distance(centre, other) <= ball.radius_squares;
}

// The least distance that a join would be given for these two rows to be a pair.
double distance_for(Metric metric, const Vector& x, const Vector& y) {
  return join_distance(metric, {.worst = oriented(metric, oracle::score(metric, x, y))});
}

Vector near(const Vector& centre, float spread, std::mt19937& random) {
  Vector vector = centre;
  for (float& value : vector) value += spread * std::normal_distribution<float>{}(random);
  return vector;
}

TEST_CASE("one row of a close pair visits the other's cell, whatever the centroids") {
  std::mt19937 random{1};
  int one_sided = 0;
  for (const Metric metric : {Metric::kCosine, Metric::kCosineDistance, Metric::kL2, Metric::kL2Squared}) {
    for (int trial = 0; trial < 20'000; ++trial) {
      const float spread = std::exp2(static_cast<float>(-trial % 24));
      const Vector x = near(Vector(1 + trial % 3), 1, random);
      const Vector y = near(x, spread, random);
      const Vector a = near(x, trial % 5 == 0 ? 1 : spread, random);
      const Vector b = near(y, trial % 7 == 0 ? 1 : spread, random);
      const double distance = distance_for(metric, x, y);
      const int visitors =
          (visits(metric, distance, x, a, b) ? 1 : 0) + (visits(metric, distance, y, b, a) ? 1 : 0);
      REQUIRE(visitors > 0);
      one_sided += visitors == 1 ? 1 : 0;
    }
  }
  CHECK(one_sided > 1000);
}

TEST_CASE("the codes of two rows pass for their own distance, and not for a much smaller one") {
  constexpr std::uint32_t kDims = 96;
  std::mt19937 random{2};
  Vector axis(kDims);
  axis[0] = 1;
  cpu::SketchEncoder encoder{cpu::kPortable, axis};
  for (int trial = 0; trial < 4000; ++trial) {
    const Metric metric = trial % 2 == 0 ? Metric::kCosine : Metric::kL2;
    Vector x = near(Vector(kDims), 1, random);
    x[0] += static_cast<float>(trial % 5 * 20);
    Vector y = near(x, trial % 3 == 0 ? 0 : std::exp2(static_cast<float>(2 - trial % 11)), random);
    const float scale = std::exp2(static_cast<float>(15 - trial % 13 * 10));
    for (Vector* row : {&x, &y}) {
      for (float& value : *row) value *= scale;
    }
    std::vector<std::int8_t> codes(std::size_t{2} * kDims);
    const auto encode = [&](const Vector& row, std::size_t i) {
      const RowBlock block{std::as_bytes(std::span{row}).data(), 1, kDims, DType::kF32,
                           kDims * sizeof(float)};
      return encoder.encode_alone(block, 0, &codes[i * kDims]);
    };
    const SketchRow rows[] = {encode(x, 0), encode(y, 1)};
    const int dot = std::inner_product(codes.begin(), codes.begin() + kDims, codes.begin() + kDims, 0);
    const auto passes = [&](double distance) {
      const auto coeffs = [&](const SketchRow& row) {
        return pair_coeffs(metric, row, kDims, static_cast<float>(distance));
      };
      return may_be_close(dot, coeffs(rows[0]), coeffs(rows[1]));
    };
    const double distance = distance_for(metric, x, y);
    REQUIRE(passes(distance));
    if (metric == Metric::kCosine && distance > 0.5) REQUIRE_FALSE(passes(0.8 * distance));
  }
}

}  // namespace
}  // namespace hrxdb::kernels
