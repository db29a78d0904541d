#include "bench/rules.h"

#include <algorithm>
#include <memory>
#include <utility>

#include "base/errors.h"
#include "bench/generator.h"
#include "bench/reference.h"
#include "kernels/contract/exact_score.h"

namespace hrxdb::bench {
namespace {

constexpr std::uint64_t kCalibrationQueries = 9;

RowSet scattered_exclusions(const Trial& trial, std::uint64_t key) {
  RowSet::Bitmap bitmap((trial.corpus.rows() + 63) / 64);
  for (std::uint64_t row = 0; row < trial.corpus.rows(); ++row) {
    const bool passes = static_cast<double>(random_word(key, row) >> 11) * 0x1p-53 < trial.workload.filter;
    if (!passes || trial.options.excluded.contains(row)) bitmap[row / 64] |= std::uint64_t{1} << (row % 64);
  }
  return RowSet::from_bitmap(std::move(bitmap));
}

Groups scattered_groups(const Trial& trial, std::uint64_t key) {
  std::vector<std::uint32_t> groups(trial.corpus.rows());
  for (std::size_t row = 0; row < groups.size(); ++row) {
    groups[row] = static_cast<std::uint32_t>(random_word(key, row) % trial.workload.groups);
  }
  return std::make_shared<const std::vector<std::uint32_t>>(std::move(groups));
}

// The median, over a few queries, of the score at the wanted rank.
float threshold_of(const Trial& trial, Parallel& parallel) {
  SearchOptions options = trial.options;
  options.k = trial.workload.threshold_hits;
  std::vector<float> scores;
  for (const HitList& hits : reference_search(
           trial.corpus, trial.queries.first(kCalibrationQueries, parallel), options, parallel)) {
    if (!hits.empty()) scores.push_back(hits.back().score);
  }
  if (scores.empty()) throw data_error("the first queries have no hits to set a threshold by");
  std::ranges::sort(scores);
  return scores[scores.size() / 2];
}

}  // namespace

void add_rules(Trial& trial, std::uint64_t seed, Parallel& parallel) {
  const Workload& workload = trial.workload;
  SearchOptions& options = trial.options;
  if (workload.filter < 1) options.excluded = scattered_exclusions(trial, stream_key(seed, Stream::kFilter));
  if (workload.groups > 0) options.groups = scattered_groups(trial, stream_key(seed, Stream::kGroups));
  if (workload.threshold_hits > 0) {
    const float threshold = threshold_of(trial, parallel);
    (kernels::lower_is_better(options.metric) ? options.bounds.max : options.bounds.min) = threshold;
  }
}

SearchOptions finding_exclusions(const Trial& trial) {
  return {
      .metric = trial.options.metric, .k = trial.workload.exclude_best, .excluded = trial.options.excluded};
}

QueryRules excluding(std::span<const Hit> hits) {
  QueryRules rules;
  for (const Hit& hit : hits) rules.excluded_rows.push_back(hit.row);
  return rules;
}

}  // namespace hrxdb::bench
