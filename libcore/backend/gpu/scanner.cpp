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
  plan_rounds(begin - search.first_tile(), begin, end, workspace_.round_sizes(search, survivors), rounds_);
  // Only the rounds of a whole range are fair samples of it.
  const bool guesses = search.guesses_floors && begin == search.first_tile() && end == search.end_tile();
  double scanned_tiles = 0;
  for (const Round& round : rounds_) {
    const bool prefilters = has_rare_candidates(search, begin - search.first_tile() + scanned_tiles);
    if (scan_seconds != nullptr) {
      *scan_seconds += stream_.time([&] { scan(search, round, {.prefilters = prefilters}); });
    } else {
      scan(search, round, {.prefilters = prefilters});
    }
    scanned_tiles += round.tiles;
    if (search.rows.has_values()) {
      Search shallower = search;
      if (guesses) shallower.k = shallower.picks = guessed_depth(search.k, scanned_tiles / (end - begin));
      rescore(shallower, round, end < search.end_tile() || &round != &rounds_.back());
    } else {
      shortlist_candidates(stream_.enter(), search);
    }
  }
}

bool Scanner::has_rare_candidates(const Search& search, double scanned_tiles) const {
  if (info(search.encoded.encoding).code() != Encoding::kSketch8) return false;
  if (search.bands != nullptr) return scanned_tiles > 0;
  const double rows_per_hit = schedule_.prefilter != 0 ? schedule_.prefilter : kPrefilterRowsPerHit;
  return scanned_tiles * kTileRows >= rows_per_hit * search.k;
}

void Scanner::scan(const Search& search, Round round, ScanShape shape) {
  shape = {schedule_.shape.threads, schedule_.shape.lanes,
           schedule_.shape.group != 0 ? schedule_.shape.group : shape.group, shape.prefilters};
  last_encoding_ = search.encoded.encoding;
  last_scan_ = &choice_.for_search(last_encoding_, search.query_count, shape, stream_);
  last_launch_ = last_scan_->search(stream_.enter(), search, round, shape);
}

void Scanner::check_scans(Encoding encoding, std::uint32_t query_count) {
  for (std::uint32_t count = 1; count / 2 < query_count; count *= 2) {
    for (const bool prefilters : {false, info(encoding).code() == Encoding::kSketch8})
      choice_.for_search(encoding, count, {.group = schedule_.shape.group, .prefilters = prefilters},
                         stream_);
  }
}

void Scanner::rescore(const Search& search, Round round, bool more_rounds) {
  const Queue queue = stream_.enter();
  pick_candidates(queue, search);
  rescore_candidates(queue, search, false);
  rescan_overflowed(queue, search, round);
  merge_hits(queue, search, more_rounds);
}

void Scanner::close(const Search& search) {
  if (search.rows.has_values()) {
    rescore_candidates(stream_.enter(), search, true);
  } else {
    close_shortlists(stream_.enter(), search);
  }
  if (std::byte* scratch = workspace_.sort_scratch()) {
    sort_long_results(stream_.enter(), search, scratch);
  } else {
    sort_results(stream_.enter(), search);
  }
}

void Scanner::report_scans(SearchStats& stats) const {
  if (last_scan_ != nullptr) stats.kernel = fmt::format("{}-{}", last_scan_->name, info(last_encoding_).name);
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
    if (!scan->is_tiled() || !scan->reads(last_encoding_)) continue;
    for (std::size_t group = scan->smallest_group; group <= scan->largest_group; group *= 2) {
      schedules.push_back(fmt::format("scan={},group={}", scan->name, group));
      if (group >= query_count) break;
    }
  }
  for (const int growth : {3, 8, 24, 64}) schedules.push_back(fmt::format("growth={}", growth));
  return schedules;
}

std::optional<backend::KernelResources> Scanner::scan_resources() const {
  if (last_launch_.kernel == nullptr) return std::nullopt;
  hipFuncAttributes attributes{};
  check(hipFuncGetAttributes(&attributes, last_launch_.kernel), "query a kernel");
  return {{static_cast<unsigned>(attributes.numRegs), attributes.sharedSizeBytes + last_launch_.shared_bytes,
           attributes.localSizeBytes}};
}

}  // namespace hrxdb::gpu
