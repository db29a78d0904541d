// Implements time_matches() of bench.h, and checks some rows' matches by brute force.
#include <array>
#include <map>
#include <optional>
#include <vector>

#include "base/stopwatch.h"
#include "bench/bench.h"
#include "bench/check.h"
#include "hrxdb/jobs.h"
#include "kernels/contract/portable.h"

namespace hrxdb::bench {
namespace {

// Works out single matches from the reference search, which it runs only for the rows that they depend on.
// Side 0 is the trial's rows, and side 1 is the other corpus.
class ReferenceMatcher {
 public:
  ReferenceMatcher(const Trial& trial, const Corpus& other, Parallel& parallel)
      : sides_{trial.corpus, other}, options_{trial.options}, parallel_{parallel} {}

  // The row's match with its margin as the score, or an empty list.
  HitList match_of(std::uint64_t a) {
    if (options_.excluded.contains(a)) return {};
    const std::optional<Hit> b = proposal(0, a);
    const std::optional<Hit> back = b ? proposal(1, b->row) : std::nullopt;
    return b && back && back->row == a ? HitList{*b} : HitList{};
  }

 private:
  const HitList& nearest(unsigned side, std::uint64_t row) {
    const auto [entry, is_new] = lists_[side].try_emplace(row);
    if (!is_new) return entry->second;
    std::vector<float> values(sides_[side].dims());
    sides_[side].gather({&row, 1}, values);
    const SearchOptions options = side == 1 ? options_ : SearchOptions{.k = options_.k};
    return entry->second = reference_search(sides_[1 - side], values, options, parallel_).front();
  }

  double mean(unsigned side, std::uint64_t row) {
    double sum = 0;
    for (const Hit& hit : nearest(side, row)) sum += hit.score;
    return sum / static_cast<double>(nearest(side, row).size());
  }

  std::optional<Hit> proposal(unsigned side, std::uint64_t row) {
    std::optional<Hit> best;
    for (const auto [other, cosine] : nearest(side, row)) {
      const double means = mean(side, row) + mean(1 - side, other);
      const auto margin = static_cast<float>(2.0 * cosine / means);
      if (means > 0 && (!best || std::pair{margin, best->row} > std::pair{best->score, other}))
        best = {other, margin};
    }
    return best;
  }

  std::array<Corpus, 2> sides_;
  SearchOptions options_;
  Parallel& parallel_;
  std::array<std::map<std::uint64_t, HitList>, 2> lists_;
};

}  // namespace

Timings time_matches(const Trial& trial, const DeviceOptions& device, std::uint64_t checks,
                     Parallel& parallel) {
  const Workload& workload = trial.workload;
  const std::vector<float> values = trial.queries.first(workload.batch, parallel);
  const Corpus other = Corpus::from_memory(values.data(), DType::kF32, workload.batch, workload.dims);
  const JobOptions options{.metric = workload.metric,
                           .k = workload.k,
                           .filter = {.excluded = trial.options.excluded},
                           .against = other,
                           .device = device};
  Timings timings;
  std::vector<std::optional<Hit>> matches(workload.rows);
  CallbackSink<MatchRecord> out{
      [&](const MatchRecord& match) { matches[match.a] = {match.b, match.margin}; }};
  for (std::uint64_t round = 0; round < workload.warmups + workload.samples; ++round) {
    const Stopwatch watch;
    timings.stats = find_matches(trial.corpus, options, out);
    (round < workload.warmups ? timings.warmups : timings.search).push_back(watch.seconds());
  }

  for (const std::optional<Hit>& match : matches) timings.winners += match ? 1 : 0;
  if (checks == 0) return timings;
  ReferenceMatcher reference{trial, other, parallel};
  for (std::uint64_t a = 0; a < workload.rows; a += kernels::ceil_div(workload.rows, checks)) {
    const std::optional<Hit>& found = matches[a];
    timings.against_reference.compare(a, found ? HitList{*found} : HitList{}, reference.match_of(a));
  }
  return timings;
}

}  // namespace hrxdb::bench
