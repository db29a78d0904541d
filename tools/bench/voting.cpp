// Implements time_votes() of bench.h, and checks the votes against a brute-force count.
#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <vector>

#include "base/errors.h"
#include "base/stopwatch.h"
#include "bench/bench.h"
#include "bench/check.h"
#include "search/vote.h"

namespace hrxdb::bench {
namespace {

using kernels::Votes;

constexpr unsigned kMinVotes = 2;
constexpr std::uint64_t kRowsPerCheck = 1024;

struct Voters {
  std::vector<float> anchors;
  std::vector<ScoreBounds> bounds;
  std::vector<std::uint8_t> families;
};

Voters make_voters(const Trial& trial, std::uint64_t first_query, Searcher& searcher, Parallel& parallel) {
  Voters voters{std::vector<float>(trial.workload.batch * trial.corpus.dims())};
  trial.queries.fill(first_query, voters.anchors, parallel);
  Results results;
  searcher.search(voters.anchors, trial.options, results);
  for (std::size_t i = 0; i < results.size(); ++i) {
    if (results.hits(i).empty()) {
      throw data_error(fmt::format("query {} ({}) has no hits to take a bound from. {}", first_query + i,
                                   trial.queries.description(), results.error(i)),
                       "name a file of good queries with -q");
    }
    ScoreBounds& bounds = voters.bounds.emplace_back();
    (kernels::lower_is_better(trial.options.metric) ? bounds.max : bounds.min) = results.hits(i).back().score;
    voters.families.push_back(static_cast<std::uint8_t>(i % kernels::kMaxFamilies));
  }
  return voters;
}

// The rows that are multiples of `stride` and have enough votes.
std::vector<Votes> reference_votes(const Trial& trial, const Voters& voters, std::uint64_t stride,
                                   Parallel& parallel) {
  std::vector<std::uint64_t> rows;
  for (std::uint64_t row = 0; row < trial.corpus.rows(); row += stride) {
    if (!trial.options.excluded.contains(row)) rows.push_back(row);
  }
  std::vector<float> values(rows.size() * trial.corpus.dims());
  trial.corpus.gather(rows, values);
  const Corpus sample = Corpus::from_memory(values.data(), DType::kF32, rows.size(), trial.corpus.dims());
  const auto lists =
      reference_search(sample, voters.anchors, {.metric = trial.options.metric, .k = kAllRows}, parallel);

  std::vector<Votes> votes(rows.size());
  for (std::size_t anchor = 0; anchor < lists.size(); ++anchor) {
    for (const Hit& hit : lists[anchor]) {
      if (hit.score < voters.bounds[anchor].min || hit.score > voters.bounds[anchor].max) continue;
      votes[hit.row] = {rows[hit.row], votes[hit.row].families | std::uint64_t{1} << voters.families[anchor]};
    }
  }
  std::erase_if(votes, [](const Votes& row) { return std::popcount(row.families) < int{kMinVotes}; });
  return votes;
}

// Recasts one family's votes as hits, for Verdict::compare(). A row's score is its total number of votes.
HitList hits_of(unsigned family, std::span<const Votes> votes, std::uint64_t stride) {
  HitList hits;
  for (const auto& [row, families] : votes) {
    if (row % stride != 0 || (families >> family & 1) == 0) continue;
    hits.push_back({row, static_cast<float>(std::popcount(families))});
  }
  return hits;
}

}  // namespace

Timings time_votes(const Trial& trial, Searcher& searcher, std::uint64_t checks, Parallel& parallel) {
  const Workload& workload = trial.workload;
  Timings timings;
  std::vector<Votes> votes;
  for (std::uint64_t round = 0; round < workload.warmups + workload.samples; ++round) {
    const Voters voters = make_voters(trial, round * workload.batch, searcher, parallel);
    votes.clear();
    const Stopwatch watch;
    count_votes(
        searcher, {voters.anchors, voters.bounds, {voters.families, kMinVotes}}, trial.options,
        [&](RowRange, std::span<const Votes> page) { votes.insert(votes.end(), page.begin(), page.end()); });
    (round < workload.warmups ? timings.warmups : timings.search).push_back(watch.seconds());
    if (round != workload.warmups) continue;

    timings.winners = votes.size();
    if (checks == 0) continue;
    const std::uint64_t stride = kernels::ceil_div(workload.rows, checks * kRowsPerCheck);
    const std::vector<Votes> expected = reference_votes(trial, voters, stride, parallel);
    for (unsigned family = 0; family < std::min<std::uint64_t>(workload.batch, kernels::kMaxFamilies);
         ++family) {
      timings.against_reference.compare(family, hits_of(family, votes, stride),
                                        hits_of(family, expected, stride));
    }
  }
  timings.stats = searcher.stats();
  return timings;
}

}  // namespace hrxdb::bench
