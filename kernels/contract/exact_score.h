// The one function that decides: every printed score comes from here, on every device.
//
// Element i goes to partial sum i mod 32 by an explicit FP64 fma. The sums then fold in halves
// (sum[j] += sum[j + 16], then 8, 4, 2, 1), and the result is rounded once to FP32. A GPU team has a lane
// for each partial sum and a CPU has vector registers for them; both get the same bits.
//
// MaxSim takes the highest such inner product for each of the query's vectors, before any rounding. It adds
// those in FP64 in the order of the query's vectors, and rounds the sum once.
#pragma once

#include "hrxdb/types.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

inline constexpr unsigned kPartialSums = 32;

HRXDB_SHARED constexpr bool is_cosine(Metric metric) {
  return metric == Metric::kCosine || metric == Metric::kCosineDistance;
}
HRXDB_SHARED constexpr bool is_euclidean(Metric metric) {
  return metric == Metric::kL2 || metric == Metric::kL2Squared;
}
HRXDB_SHARED constexpr bool lower_is_better(Metric metric) {
  return metric == Metric::kCosineDistance || is_euclidean(metric) || metric == Metric::kHamming;
}

struct ExactSums {
  double pair = 0;         // Σ(q - x)² for the Euclidean metrics, Σq·x for the others.
  double row_squares = 0;  // Σx², which only the cosine metrics use.
};

HRXDB_SHARED void accumulate(bool euclidean, double query, double row, ExactSums& sums) {
  const double difference = query - row;
  sums.pair = euclidean ? std::fma(difference, difference, sums.pair) : std::fma(query, row, sums.pair);
  sums.row_squares = std::fma(row, row, sums.row_squares);
}

// `query_squares` is Σq², summed in the same order, so a row against itself has a cosine of exactly 1.
HRXDB_SHARED float finish_score(Metric metric, ExactSums sums, double query_squares) {
  double score = sums.pair;
  if (is_cosine(metric)) {
    // Rounding can carry the quotient a hair past 1, which would make a distance negative.
    const double quotient = score / std::sqrt(query_squares * sums.row_squares);
    const double cosine = quotient > 1 ? 1 : quotient;
    score = metric == Metric::kCosine ? cosine : 1 - cosine;
  } else if (metric == Metric::kL2) {
    score = std::sqrt(score);
  }
  const auto rounded = static_cast<float>(score);
  return rounded == 0 ? 0.0F : rounded;  // -0 is 0.
}

// The definition, for one thread.
inline ExactSums exact_sums(bool euclidean, const float* query, const float* row, std::uint32_t dims) {
  ExactSums sums[kPartialSums];
  for (std::uint32_t i = 0; i < dims; ++i) accumulate(euclidean, query[i], row[i], sums[i % kPartialSums]);
  for (unsigned half = kPartialSums / 2; half > 0; half /= 2) {
    for (unsigned j = 0; j < half; ++j) {
      sums[j].pair += sums[j + half].pair;
      sums[j].row_squares += sums[j + half].row_squares;
    }
  }
  return sums[0];
}

}  // namespace hrxdb::kernels
