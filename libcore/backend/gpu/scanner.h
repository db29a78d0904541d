// The steps that every kind of search on a GPU shares. None waits for the device, except to check a scan.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/resources.h"
#include "backend/gpu/scans.h"
#include "backend/gpu/sizes.h"
#include "backend/gpu/workspace.h"

namespace hrxdb::gpu {

// The rows' BoundCoeffs for each encoding. They are kept while the metric and the exclusions stay the same.
class CoeffsCache {
 public:
  // Gives the search the coefficients of its first `tiles` tiles, and queues a kernel for any that are not
  // cached. measure_rows() must have seen those tiles.
  void cover(Queue queue, Search& search, Bitmap excluded, std::uint32_t tiles) {
    CachedCoeffs& own = cached_[search.encoded.encoding];
    auto* coeffs = own.memory.hold<BoundCoeffs>(padded_rows(search.rows));
    if (search.metric != own.metric) own.tiles = 0;
    own.metric = search.metric;
    if (tiles > own.tiles) {
      make_row_coeffs(queue, search, {own.tiles * kTileRows, tiles * kTileRows}, excluded, coeffs);
      own.tiles = tiles;
    }
    search.row_coeffs = coeffs;
  }

  // For when the exclusions have changed.
  void forget() {
    for (CachedCoeffs& coeffs : cached_.all) coeffs.tiles = 0;
  }

  [[nodiscard]] std::size_t bytes() const {
    std::size_t sum = 0;
    for (const CachedCoeffs& coeffs : cached_.all) sum += coeffs.memory.bytes();
    return sum;
  }

 private:
  struct CachedCoeffs {
    DeviceBuffer memory;
    Metric metric = Metric::kCosine;
    std::uint32_t tiles = 0;
  };

  kernels::PerEncoding<CachedCoeffs> cached_;
};

// So many seeds for each row that a round picks seldom miss one of their sample's best.
inline constexpr std::uint32_t kSeedsPerPick = 8;

// The length of task at which a query gets enough seeds from this many rows.
inline std::uint32_t tiles_for_seeds(const Search& search, double rows) {
  const double tiles = rows / kTileRows * kSeedsPerTask / (kSeedsPerPick * search.picks);
  return static_cast<std::uint32_t>(std::clamp<double>(tiles, 1, kMostTaskTiles));
}

// The length of task at which a scan of this many tiles, counted once for each group, keeps the chip busy.
inline std::uint32_t tiles_to_fill(Queue queue, double tiles) {
  constexpr double kTasksPerProcessor = 8;
  return static_cast<std::uint32_t>(
      std::clamp<double>(tiles / kTasksPerProcessor / queue.processors, 1, kMostTaskTiles));
}

class Scanner {
 public:
  // `workspace_bytes` is 0 to choose from what is free.
  Scanner(int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes);

  [[nodiscard]] Stream& stream() { return stream_; }
  [[nodiscard]] Workspace& workspace() { return workspace_; }
  [[nodiscard]] const ScanChoice& choice() const { return choice_; }
  [[nodiscard]] const GpuSchedule& schedule() const { return schedule_; }

  // Readies a search that has been laid out and given its queries. Only `rows` can be hits.
  void start(Search& search, Metric metric, RowRange rows);
  // Queues the rounds that search tiles [begin, end). Call it for consecutive parts of the search's range.
  // If `scan_seconds` is given, it waits for each scan and adds its time there.
  void run_rounds(const Search& search, double survivors, std::uint32_t begin, std::uint32_t end,
                  double* scan_seconds = nullptr);
  // Queues one round's scan. The schedule overrides `shape`.
  void scan(const Search& search, Round round, ScanShape shape);
  // Checks now every kernel that scan() could use for up to this many queries, so that scan() need never
  // wait.
  void check_scans(Encoding encoding, std::uint32_t query_count);
  // All that follows a round's scan.
  void end_round(const Search& search, Round round, Next next);
  // Rescores the candidates that the rounds have left, and sorts.
  void close(const Search& search);
  // Only sorts the hits so far.
  void sort(const Search& search);

  // What the statistics describe.
  struct LastScan {
    const GpuScan* scan = nullptr;
    Encoding encoding = Encoding::kValues;
    Launched launch;
  };
  [[nodiscard]] LastScan last_scan() const { return last_; }
  // Makes them describe an earlier scan, which did most of the work.
  void credit(const LastScan& scan) { last_ = scan; }

  [[nodiscard]] std::vector<std::string> schedules(std::size_t query_count) const;
  [[nodiscard]] std::optional<backend::KernelResources> scan_resources() const;

 protected:
  void report_scans(SearchStats& stats) const;

 private:
  [[nodiscard]] std::uint32_t seed_rows(const Search& search, RoundSizes sizes) const;
  [[nodiscard]] std::optional<CellVisits> plan_seeds(const Search& search, std::uint32_t rows) const;
  [[nodiscard]] bool has_rare_candidates(const Search& search, double scanned_tiles) const;

  const GpuSchedule schedule_;
  Stream stream_;
  const ScanChoice choice_;

  Workspace workspace_;
  std::vector<Round> rounds_;
  LastScan last_;
};

}  // namespace hrxdb::gpu
