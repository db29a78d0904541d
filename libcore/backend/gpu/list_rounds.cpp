// Sizes the rounds and their tasks from the mean length of a list, as only the device knows who probes which.
#include "backend/gpu/list_rounds.h"

#include <algorithm>
#include <cmath>

#include "backend/gpu/upload.h"

namespace hrxdb::gpu {
namespace {

// Seeds from this many lists cost little more than from one, and leave a floor close to the final one.
constexpr double kSeedProbes = 4;
// If the seeds may have left no floor, each round takes this many times the probes of the last.
constexpr std::uint32_t kProbeGrowth = 8;
// The most probes of one search, summed over its queries.
constexpr std::uint64_t kMostProbes = 1 << 22;

}  // namespace

ListRounds::ListRounds(const backend::InvertedLists& lists, Scanner& scanner)
    : scanner_{scanner},
      mean_list_{static_cast<double>(lists.rows.size()) / static_cast<double>(lists.starts.size() - 1)} {
  const auto cells = static_cast<std::uint32_t>(lists.starts.size() - 1);
  auto* counters = counters_.hold<std::uint32_t>(3 * (std::size_t{cells} + 1));
  visits_ = {.cells = cells,
             .member_starts = copy_to(starts_, scanner.stream(), lists.starts),
             .members = copy_to(members_, scanner.stream(), lists.rows),
             .visitor_starts = counters,
             .visitor_counts = counters + cells + 1,
             .task_starts = counters + 2 * (std::size_t{cells} + 1)};
  for (std::uint32_t cell = 0; cell < cells; ++cell)
    longest_list_ = std::max(longest_list_, lists.starts[cell + 1] - lists.starts[cell]);
}

std::size_t ListRounds::most_queries(std::uint64_t workspace_bytes, std::size_t probes_each) {
  return std::max<std::size_t>(std::min(kMostProbes, workspace_bytes / 64) / probes_each, 1);
}

void ListRounds::queue(Search search, Probing probing, Pace pace) {
  search.abandons_overflows = pace != Pace::kCareful;
  visits_.visitors = visitors_.hold<Key>(std::size_t{probing.query_count} * probing.probes_each);
  if (pace == Pace::kCareful) return queue_small_rounds(search, probing);

  queue_seeds(search, probing, pace == Pace::kRough ? Next::kNothing : Next::kFirstRound);
  if (pace == Pace::kRough) return;
  for (std::uint32_t end = search.bands != nullptr ? 1 : probing.probes_each;
       probing.ranks.end < probing.probes_each; end *= kProbeGrowth) {
    probing.ranks = {probing.ranks.end, std::min(end, probing.probes_each)};
    queue_round(search, probing, {0, UINT32_MAX});
  }
}

void ListRounds::queue_seeds(const Search& search, Probing probing, Next next) {
  const std::uint32_t most_tasks = search.candidate_slots / 2 / kSeedsPerTask;
  const double least_rows = static_cast<double>(search.picks) * kSeedsPerPick * kTileRows / kSeedsPerTask;
  const double wanted = next == Next::kNothing ? probing.probes_each
                                               : std::max(kSeedProbes, std::ceil(least_rows / mean_list_));
  probing.ranks = {
      0, static_cast<std::uint32_t>(std::min<double>(wanted, std::min(probing.probes_each, most_tasks)))};
  if (probing.ranks.end == 0) return;

  const std::uint32_t list_tasks = most_tasks / probing.ranks.end;
  CellVisits visits = visits_for(probing);
  visits.task_tiles = std::min(visits.task_tiles, tiles_for_seeds(search, probing.ranks.end * mean_list_));
  visits.places.end = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(std::uint64_t{list_tasks} * visits.task_tiles * kTileRows, longest_list_));
  scan(search, probing, visits, Nominees::kSeeds);
  scanner_.end_round(search, {}, next);
}

// At least half of each list of candidates is free when a round begins.
void ListRounds::queue_small_rounds(const Search& search, Probing probing) {
  const std::uint32_t step = std::max(search.candidate_slots / 2, 1U);
  const std::uint32_t ranks = std::max(step / longest_list_, 1U);
  for (std::uint32_t rank = 0; rank < probing.probes_each; rank += ranks) {
    probing.ranks = {rank, std::min(rank + ranks, probing.probes_each)};
    for (std::uint32_t place = 0; place < longest_list_; place += step)
      queue_round(search, probing, {place, place + step});
  }
}

void ListRounds::queue_round(const Search& search, const Probing& probing, RowRun places) {
  CellVisits visits = visits_for(probing);
  visits.places = places;
  scan(search, probing, visits, Nominees::kReaching);
  scanner_.end_round(search, {}, Next::kRound);
}

CellVisits ListRounds::visits_for(const Probing& probing) const {
  const double probes = static_cast<double>(probing.query_count) * probing.ranks.size();
  const double groups = std::max(std::min<double>(probes, lists()), probes / kProbingGroup);
  CellVisits visits = visits_;
  visits.task_tiles = tiles_to_fill(scanner_.stream().enter(), groups * mean_list_ / kTileRows);
  return visits;
}

void ListRounds::scan(const Search& search, const Probing& probing, const CellVisits& visits,
                      Nominees nominees) const {
  const Stream& stream = scanner_.stream();
  const CellScans scans = scanner_.choice().for_cells(search.encoded.encoding, stream);
  const Queue queue = stream.enter();
  stream.fill_with_zeros(visits.visitor_counts, visits.cells * sizeof(std::uint32_t));
  list_visitors(queue, probing, visits);
  scans.search(queue, search, visits, nominees);
}

}  // namespace hrxdb::gpu
