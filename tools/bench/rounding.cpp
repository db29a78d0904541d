// Implements measure_rounding() of check.h: how the answers change if FP32 rows are stored as FP16.
#include <algorithm>
#include <cmath>
#include <mutex>
#include <unordered_map>
#include <vector>

#include "base/half.h"
#include "bench/check.h"

namespace hrxdb::bench {
namespace {

constexpr std::uint64_t kQueries = 256;

struct RoundedRows {
  Corpus corpus;
  RowSet excluded;
  std::uint64_t overflowing_rows = 0;
};

RoundedRows round_rows(const Trial& trial, Parallel& parallel) {
  const Corpus& corpus = trial.corpus;
  const std::uint32_t dims = corpus.dims();
  const auto halves = allocate_rows<std::uint16_t>(corpus.rows(), dims);
  const auto finite = [](float value) { return std::isfinite(value); };
  const auto fits = [](float value) { return std::isfinite(half_to_float(float_to_half(value))); };

  std::mutex mutex;
  std::vector<std::uint64_t> left_out;
  std::uint64_t overflowing_rows = 0;
  for_each_slice(parallel, corpus.rows(), dims, [&](Slice slice, unsigned) {
    std::vector<float> values(dims);
    for (std::uint64_t row = slice.begin; row < slice.end; ++row) {
      corpus.gather({&row, 1}, values);
      const bool excluded = trial.options.excluded.contains(row);
      if (!excluded && std::ranges::all_of(values, fits)) {
        std::ranges::transform(values, halves.get() + row * dims, float_to_half);
      } else {
        const std::scoped_lock lock{mutex};
        left_out.push_back(row);
        if (!excluded && std::ranges::all_of(values, finite)) ++overflowing_rows;
      }
    }
  });
  return {Corpus::from_memory(halves.get(), DType::kF16, corpus.rows(), dims, halves),
          RowSet{left_out, corpus.rows()}, overflowing_rows};
}

void tally(std::span<const Hit> before, std::span<const Hit> after, RoundingEffect& effect) {
  ++effect.queries;
  effect.hits += before.size();
  if (std::ranges::equal(before, after, {}, &Hit::row, &Hit::row)) ++effect.same_lists;

  std::unordered_map<std::uint64_t, double> scores_after;
  for (const Hit& hit : after) scores_after[hit.row] = hit.score;
  for (const Hit& hit : before) {
    const auto kept = scores_after.find(hit.row);
    if (kept == scores_after.end()) continue;
    ++effect.kept_hits;
    effect.largest_score_change = std::max(effect.largest_score_change, std::abs(kept->second - hit.score));
  }
}

}  // namespace

RoundingEffect measure_rounding(const Trial& trial, Searcher& searcher, DeviceOptions device,
                                Parallel& parallel) {
  const std::vector<float> queries = trial.queries.first(std::min(kQueries, trial.timed_queries()), parallel);
  Results before;
  searcher.search(queries, trial.options, before);

  const RoundedRows rounded = round_rows(trial, parallel);
  SearchOptions options = trial.options;
  options.excluded = rounded.excluded;
  device.warn = {};  // The excluded rows are left as zeros, which needs no warning.
  Results after;
  Searcher{rounded.corpus, device}.search(queries, options, after);

  RoundingEffect effect{.overflowing_rows = rounded.overflowing_rows};
  for (std::size_t query = 0; query < before.size(); ++query) {
    if (before.error(query).empty()) tally(before.hits(query), after.hits(query), effect);
  }
  return effect;
}

}  // namespace hrxdb::bench
