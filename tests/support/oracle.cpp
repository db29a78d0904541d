#include "support/oracle.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <set>

namespace oracle {
namespace {

using hrxdb::Hit;
using hrxdb::Metric;
using Vector = std::span<const float>;

// The total of 32 interleaved sums, where sum i is first paired with sum i + 16, and last with i + 1.
double total(const std::array<double, 32>& sums, std::size_t first = 0, std::size_t step = 1) {
  if (step == sums.size()) return sums[first];
  return total(sums, first, 2 * step) + total(sums, first + step, 2 * step);
}

// The product of two floats is exact in FP64, so this needs no fused multiply-add.
double dot(Vector a, Vector b) {
  std::array<double, 32> sums{};
  for (std::size_t i = 0; i < a.size(); ++i) sums[i % 32] += double{a[i]} * double{b[i]};
  return total(sums);
}

double squared_distance(Vector a, Vector b) {
  std::array<double, 32> sums{};
  for (std::size_t i = 0; i < a.size(); ++i) {
    const double gap = double{a[i]} - double{b[i]};
    sums[i % 32] = std::fma(gap, gap, sums[i % 32]);
  }
  return total(sums);
}

double cosine(Vector a, Vector b) { return std::min(dot(a, b) / std::sqrt(dot(a, a) * dot(b, b)), 1.0); }

double differing_bits(Vector a, Vector b) {
  int count = 0;
  for (std::size_t i = 0; i < a.size(); ++i) {
    count += std::popcount(static_cast<std::uint8_t>(static_cast<int>(a[i]) ^ static_cast<int>(b[i])));
  }
  return count;
}

double unrounded(Metric metric, Vector query, Vector row) {
  switch (metric) {
    case Metric::kCosine: return cosine(query, row);
    case Metric::kCosineDistance: return 1 - cosine(query, row);
    case Metric::kMaxSim:  // Of one vector with one vector.
    case Metric::kInnerProduct: return dot(query, row);
    case Metric::kL2: return std::sqrt(squared_distance(query, row));
    case Metric::kL2Squared: return squared_distance(query, row);
    case Metric::kHamming: return differing_bits(query, row);
  }
  return NAN;
}

}  // namespace

// Finite floats cannot overflow FP64 here, so only a bad value or 0 / 0 gives a result that is not finite.
float score(Metric metric, Vector query, Vector row) {
  const double value = unrounded(metric, query, row);
  return std::isfinite(value) ? static_cast<float>(value) + 0.0F : NAN;  // Adding 0 turns -0 into 0.
}

float maxsim(const fixture::Matrix& query, const fixture::Matrix& document) {
  const auto is_finite = [](float value) { return std::isfinite(value); };
  if (document.values.empty() || !std::ranges::all_of(document.values, is_finite)) return NAN;
  double sum = 0;
  for (std::size_t i = 0; i < query.rows(); ++i) {
    std::vector<double> products(document.rows());
    for (std::size_t j = 0; j < document.rows(); ++j) products[j] = dot(query.row(i), document.row(j));
    sum += std::ranges::max(products);
  }
  return static_cast<float>(sum) + 0.0F;
}

bool is_valid(Metric metric, Vector query) { return !std::isnan(score(metric, query, query)); }

std::vector<float> scores(Metric metric, Vector query, const fixture::Matrix& rows,
                          std::span<const std::uint64_t> excluded) {
  std::vector<float> all(rows.rows(), NAN);
  if (!is_valid(metric, query)) return all;
  for (std::size_t row = 0; row < all.size(); ++row) all[row] = score(metric, query, rows.row(row));
  for (const std::uint64_t row : excluded) all[row] = NAN;
  return all;
}

std::vector<Hit> best(Metric metric, Vector scores, std::uint64_t k) {
  std::vector<Hit> hits;
  for (std::size_t row = 0; row < scores.size(); ++row) {
    if (!std::isnan(scores[row])) hits.push_back({row, scores[row]});
  }
  const bool highest_first =
      metric == Metric::kCosine || metric == Metric::kInnerProduct || metric == Metric::kMaxSim;
  const auto end = hits.begin() + std::min<std::uint64_t>(k, hits.size());
  std::partial_sort(hits.begin(), end, hits.end(), [&](const Hit& a, const Hit& b) {
    if (a.score == b.score) return a.row < b.row;
    return highest_first ? a.score > b.score : a.score < b.score;
  });
  return {hits.begin(), end};
}

std::vector<Hit> hits(std::vector<float> scores, const hrxdb::SearchOptions& options,
                      const hrxdb::QueryRules& rules) {
  std::vector<bool> allowed(scores.size(), !rules.only_rows);
  for (const std::uint64_t row : rules.only_rows.value_or(std::vector<std::uint64_t>{})) allowed[row] = true;
  for (const std::uint64_t row : rules.excluded_rows) allowed[row] = false;
  for (std::size_t row = 0; row < scores.size(); ++row) {
    const bool in_range = row >= options.rows.begin && row < options.rows.end;
    const bool in_bounds = scores[row] >= rules.min_score.value_or(options.bounds.min) &&
                           scores[row] <= rules.max_score.value_or(options.bounds.max);
    if (!allowed[row] || options.excluded.contains(row) || !in_range || !in_bounds) scores[row] = NAN;
  }

  std::vector<Hit> kept;
  std::set<std::uint32_t> groups;
  for (const Hit& hit : best(options.metric, scores, scores.size())) {
    if (kept.size() == rules.k.value_or(options.k)) break;
    if (!options.groups || groups.insert((*options.groups)[hit.row]).second) kept.push_back(hit);
  }
  return kept;
}

}  // namespace oracle
