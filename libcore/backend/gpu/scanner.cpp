// Divides a search's tiles into rounds of growing size, and queues the kernels of each round.
#include "backend/gpu/scanner.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "kernels/gpu/long_lists.h"

namespace hrxdb::gpu {
namespace {

// Once a search has scanned so many rows for each of its k hits, candidates are rare enough for the
// prefilter.
constexpr std::uint32_t kPrefilterRowsPerHit = 200;

// The rows of a sample for seeds. The fewer the queries, the more of a round's time is fixed cost, and the
// larger a sample pays.
constexpr double kSeedRowsForOneQuery = 1 << 20;
constexpr double kLeastSeedRows = 1 << 15;
constexpr double kMostSeedRows = 1 << 17;
constexpr std::uint32_t kLeastSeedStride = 12;

bool suits_cells(Encoding encoding) {
  return encoding != Encoding::kBits && info(encoding).suits_matrix_cores();
}

// Fills `rounds` so that they cover tiles [begin, end) once each, after `scanned` others.
void plan_rounds(std::uint32_t scanned, std::uint32_t begin, std::uint32_t end, RoundSizes round_sizes,
                 std::vector<Round>& rounds) {
  const std::uint32_t tiles = end - begin;
  const double opening =
      std::max<double>(round_sizes.first_tiles, static_cast<double>(scanned) * (round_sizes.growth - 1));
  const double ratio = std::max(1.0, tiles / opening);
  const auto later_rounds = static_cast<unsigned>(std::ceil(std::log(ratio) / std::log(round_sizes.growth)));
  // The least growth that needs no more rounds.
  const auto growth =
      static_cast<std::uint32_t>(std::ceil(std::pow(ratio, 1.0 / std::max(1U, later_rounds))));

  rounds.assign(later_rounds + 1, Round{.first = begin});
  std::uint32_t stride = 1;
  std::uint32_t left = tiles;
  for (unsigned i = later_rounds; i > 0; --i) {
    const std::uint32_t earlier = kernels::ceil_div(left, growth);
    rounds[i] = {begin, stride, growth, left - earlier};
    stride *= growth;
    left = earlier;
  }
  rounds[0] = {begin, stride, 0, left};
  std::erase_if(rounds, [](const Round& round) { return round.tiles == 0; });
}

// How many hits to keep after scanning this share of the rows. The final k hold more of that share's rows
// only if they are four deviations off. Rows that are near each other in a file are often alike, so the
// deviation is that of hits that come in clumps.
std::uint32_t guessed_depth(std::uint32_t k, double share) {
  constexpr double kClump = 16;
  const double expected = k * share;
  return std::min(k, static_cast<std::uint32_t>(expected + 4 * std::sqrt(expected * kClump) + 2 * kClump));
}

}  // namespace

Scanner::Scanner(int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes)
    : schedule_{GpuSchedule::parse(options.schedule)},
      stream_{ordinal},
      choice_{ordinal, schedule_.scan, options.warn},
      workspace_{schedule_, stream_.enter().processors, workspace_bytes} {
  rounds_.reserve(32);  // Enough, as each round at least doubles the rows seen.
  choice_.expect_wanted_scan();
}

void Scanner::start(Search& search, Metric metric, RowRange rows) {
  search.metric = metric;
  if (const RowRange range = rows & RowRange{0, search.rows.count}; !range.empty()) {
    search.range = {static_cast<std::uint32_t>(range.begin), static_cast<std::uint32_t>(range.end)};
  }
  const Queue queue = stream_.enter();
  prepare_queries(queue, search);
  if (search.encoded.is_sketch()) encode_queries(queue, search);
}

void Scanner::run_rounds(const Search& search, double survivors, std::uint32_t begin, std::uint32_t end,
                         double* scan_seconds) {
  const auto timed = [&](const auto& queue_scan) {
    scan_seconds != nullptr ? void(*scan_seconds += stream_.time(queue_scan)) : queue_scan();
  };
  // Only the rounds of a whole range are fair samples of it.
  const bool is_whole = begin == search.first_tile() && end == search.end_tile();
  RoundSizes sizes = workspace_.round_sizes(search, survivors);
  double seen_tiles = begin - search.first_tile();
  if (const std::optional<CellVisits> seeds = plan_seeds(search, is_whole ? seed_rows(search, sizes) : 0)) {
    const CellScans scans = choice_.for_cells(search.encoded.encoding, stream_);
    timed([&] { scans.search(stream_.enter(), search, *seeds, Nominees::kSeeds); });
    end_round(search, {}, Next::kFirstRound);
    seen_tiles = static_cast<double>(seeds->sample.rows) / kTileRows;
    sizes.first_tiles = kernels::ceil_div(seeds->sample.rows, kTileRows) * (sizes.growth + 1);
  }

  plan_rounds(begin - search.first_tile(), begin, end, sizes, rounds_);
  double scanned_tiles = 0;
  for (const Round& round : rounds_) {
    timed([&] {
      scan(search, round, {.prefilters = has_rare_candidates(search, seen_tiles + scanned_tiles)});
    });
    scanned_tiles += round.tiles;
    Search shallower = search;
    if (search.guesses_floors && is_whole)
      shallower.k = shallower.picks = guessed_depth(search.k, scanned_tiles / (end - begin));
    const bool is_last = end == search.end_tile() && &round == &rounds_.back();
    end_round(shallower, round, is_last ? Next::kNothing : Next::kRound);
  }
}

// The size of the sample for a search's seeds, or 0 if it should take none.
std::uint32_t Scanner::seed_rows(const Search& search, RoundSizes sizes) const {
  // A bound on the better side could rule out every seed, and one on the worse side is a floor already.
  if (!suits_cells(search.encoded.encoding) || search.bands != nullptr || search.guesses_floors) return 0;
  if (schedule_.seed_rows != 0) return std::min(schedule_.seed_rows, search.range.size());
  // They save time only where the rounds are many, as they are after a head.
  if (!search.scans_head() || search.query_count <= kFewQueries) return 0;
  const double wanted =
      std::clamp(kSeedRowsForOneQuery / std::sqrt(search.query_count), kLeastSeedRows, kMostSeedRows);
  const std::uint32_t rows =
      std::min(static_cast<std::uint32_t>(wanted), search.range.size() / kLeastSeedStride);
  return rows / kTileRows >= 2 * sizes.first_tiles ? rows : 0;
}

std::optional<CellVisits> Scanner::plan_seeds(const Search& search, std::uint32_t rows) const {
  const std::uint32_t tiles = kernels::ceil_div(rows, kTileRows);
  const std::uint32_t most_tasks = search.candidate_slots / 2 / kSeedsPerTask;  // For each query.
  if (most_tasks == 0 || rows / kTileRows * kSeedsPerTask < std::uint64_t{2} * search.picks)
    return std::nullopt;

  // The length of task that gives each processor one.
  const std::uint32_t filling = kernels::ceil_div(
      tiles * kernels::ceil_div(search.query_count, kProbingGroup), stream_.enter().processors);
  const std::uint32_t task_tiles = std::clamp(
      kernels::ceil_div(tiles, most_tasks), std::min(tiles_for_seeds(search, rows), filling), kMostTaskTiles);
  const auto held = static_cast<std::uint32_t>(
      std::min<std::uint64_t>(rows, std::uint64_t{most_tasks} * task_tiles * kTileRows));
  return CellVisits{.sample = {search.range.begin, search.range.size() / held, held, search.query_count},
                    .task_tiles = task_tiles};
}

bool Scanner::has_rare_candidates(const Search& search, double scanned_tiles) const {
  if (info(search.encoded.encoding).code() != Encoding::kSketch8) return false;
  if (search.bands != nullptr) return scanned_tiles > 0 || search.has_tight_bands;
  const double rows_per_hit = schedule_.prefilter != 0 ? schedule_.prefilter : kPrefilterRowsPerHit;
  return scanned_tiles * kTileRows >= rows_per_hit * search.k;
}

void Scanner::scan(const Search& search, Round round, ScanShape shape) {
  shape = {schedule_.shape.threads, schedule_.shape.lanes,
           schedule_.shape.group != 0 ? schedule_.shape.group : shape.group, shape.prefilters};
  last_.encoding = search.encoded.encoding;
  last_.scan = &choice_.for_search(last_.encoding, search.query_count, shape, stream_);
  last_.launch = last_.scan->search(stream_.enter(), search, round, shape);
}

void Scanner::check_scans(Encoding encoding, std::uint32_t query_count) {
  if (suits_cells(encoding)) static_cast<void>(choice_.for_cells(encoding, stream_));
  for (std::uint32_t count = 1; count / 2 < query_count; count *= 2) {
    for (const bool prefilters : {false, info(encoding).code() == Encoding::kSketch8})
      choice_.for_search(encoding, count, {.group = schedule_.shape.group, .prefilters = prefilters},
                         stream_);
  }
}

void Scanner::end_round(const Search& search, Round round, Next next) {
  const Queue queue = stream_.enter();
  if (!search.rows.has_values()) return shortlist_candidates(queue, search, next);
  pick_candidates(queue, search);
  rescore_candidates(queue, search, false);
  rescan_overflowed(queue, search, round);
  merge_hits(queue, search, next);
}

void Scanner::close(const Search& search) {
  if (search.rows.has_values()) {
    rescore_candidates(stream_.enter(), search, true);
    rescore_spills(stream_.enter(), search);
  } else {
    close_shortlists(stream_.enter(), search);
  }
  sort(search);
}

void Scanner::sort(const Search& search) {
  if (std::byte* scratch = workspace_.sort_scratch()) {
    sort_long_results(stream_.enter(), search, scratch);
  } else {
    sort_results(stream_.enter(), search);
  }
}

void Scanner::report_scans(SearchStats& stats) const {
  if (last_.scan != nullptr) stats.kernel = fmt::format("{}-{}", last_.scan->name, info(last_.encoding).name);
  stats.bytes["workspace"] += workspace_.bytes();
}

std::vector<std::string> Scanner::schedules(std::size_t query_count) const {
  std::vector<std::string> schedules;
  if (query_count <= kFewQueries) {
    for (const int threads : {64, 128, 256, 512}) {
      for (const int lanes : {4, 8, 16, 32})
        schedules.push_back(fmt::format("threads={},lanes={}", threads, lanes));
    }
  }
  for (const GpuScan* scan : choice_.present()) {
    if (!scan->is_tiled() || !scan->reads(last_.encoding)) continue;
    for (std::size_t group = scan->smallest_group; group <= scan->largest_group; group *= 2) {
      schedules.push_back(fmt::format("scan={},group={}", scan->name, group));
      if (group >= query_count) break;
    }
  }
  for (const int growth : {3, 8, 24, 64}) schedules.push_back(fmt::format("growth={}", growth));
  return schedules;
}

std::optional<backend::KernelResources> Scanner::scan_resources() const {
  if (last_.launch.kernel == nullptr) return std::nullopt;
  hipFuncAttributes attributes{};
  check(hipFuncGetAttributes(&attributes, last_.launch.kernel), "query a kernel");
  return {{static_cast<unsigned>(attributes.numRegs), attributes.sharedSizeBytes + last_.launch.shared_bytes,
           attributes.localSizeBytes}};
}

}  // namespace hrxdb::gpu
