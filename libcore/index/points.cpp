#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.h"
#include "base/random.h"
#include "base/unit_length.h"
#include "index/kmeans.h"
#include "kernels/contract/clustering.h"
#include "search/placement.h"
#include "store/corpus_impl.h"

namespace hrxdb::index {

std::uint64_t Points::count_usable() const {
  return std::ranges::count_if(assigner->squares(),
                               [&](double squares) { return kernels::has_score(metric, squares); });
}

// Knuth's selection sampling: a row is taken with the chance that those still wanted have among those left.
std::vector<std::uint64_t> Points::sample(std::uint64_t count, std::uint64_t seed) const {
  const std::span squares = assigner->squares();
  std::uint64_t left = count_usable();
  Random random{seed};
  std::vector<std::uint64_t> rows;
  for (std::uint64_t row = 0; left > 0 && rows.size() < count; ++row) {
    if (!kernels::has_score(metric, squares[row])) continue;
    if (random.share() * static_cast<double>(left--) < static_cast<double>(count - rows.size()))
      rows.push_back(row);
  }
  return rows;
}

void Points::gather(std::span<const std::uint64_t> rows, std::span<float> values) const {
  corpus.gather(rows, values);
  if (!kernels::is_cosine(metric)) return;
  for (std::size_t i = 0; i < rows.size(); ++i)
    scale_to_unit_length(values.subspan(i * corpus.dims(), corpus.dims()));
}

Points place_points(Corpus corpus, Metric metric, const DeviceOptions& options) {
  if (corpus.rows() == 0) throw data_error(corpus.name() + " has no rows to cluster");
  const Device device = choose_device(corpus, options);
  auto assigner = device.backend->make_assigner(source_of(corpus), metric, device.ordinal, options);
  const std::span squares = assigner->squares();
  const auto bad = std::ranges::find_if(squares, [](double sum) { return std::isnan(sum); });
  if (bad != squares.end() && !corpus.impl().skip_bad) {
    throw data_error(
        corpus.impl().place(bad - squares.begin()) + " holds NaN or infinity, but values must be finite",
        "--skip-bad leaves such rows out of every cluster");
  }
  return {std::move(corpus), metric, device.name, std::move(assigner)};
}

void expect_finite_scores(const Points& points, std::span<const float> scores) {
  const auto found = std::ranges::find(scores, kernels::kInfinity);
  if (found == scores.end()) return;
  throw data_error(
      fmt::format("{} is so far from every centroid that the square of its distance is too large for FP32",
                  points.corpus.impl().place(found - scores.begin())),
      "scale the rows down, or use --metric cosine");
}

}  // namespace hrxdb::index
