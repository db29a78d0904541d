// Searches a flat IVF index on a GPU. It finds each query's lists by an exact search of the centroids, whose
// results never leave the device, and then scans the lists as cells (kernels/gpu/cells.h).
#include <fmt/format.h>

#include <algorithm>
#include <functional>
#include <random>
#include <utility>

#include "backend/assigner.h"
#include "backend/break_even.h"
#include "backend/gpu/backend.h"
#include "backend/gpu/host_scanner.h"
#include "backend/gpu/resident.h"
#include "backend/list_scanner.h"
#include "backend/sub_batch.h"

namespace hrxdb::gpu {
namespace {

using backend::Batch;
using backend::HitLists;

// The rounds take the nearest list, then up to this many, and then the rest. Each leaves the next a better
// floor.
constexpr std::uint32_t kNearProbes = 8;
// This only sets the room for candidates. A search that needs more is made again, and far more slowly.
constexpr std::uint64_t kSurvivorsPerHit = 2;
constexpr std::size_t kTaskLists = 16;
// The most probes of one pass, summed over its queries.
constexpr std::uint64_t kMostPassProbes = 1 << 22;
// Building the sketch takes about as long as it saves in so many readings of all the rows.
constexpr double kSketchReadings = 3;

// Rows that are near each other in a file are often alike, so a list's first members would be a poor sample
// of it.
std::vector<std::uint32_t> shuffled_members(const backend::InvertedLists& lists, unsigned threads) {
  std::vector<std::uint32_t> rows(lists.rows.begin(), lists.rows.end());
  Parallel{threads}.for_each(lists.starts.size() - 1, kTaskLists, [&](std::size_t list, unsigned) {
    std::shuffle(rows.begin() + lists.starts[list], rows.begin() + lists.starts[list + 1],
                 std::minstd_rand{list});
  });
  return rows;
}

class GpuFlatScanner final : public backend::ListScanner {
 public:
  GpuFlatScanner(const backend::InvertedLists& lists, backend::Source corpus, int ordinal,
                 const DeviceOptions& options)
      : budget_bytes_{budget_for(lists, corpus, ordinal, options)},
        workspace_bytes_{
            std::clamp(budget_bytes_ / 16, least_workspace_bytes(corpus.dims), kAmpleWorkspaceBytes)},
        sketch_option_{options.sketch},
        scanner_{ordinal, options, workspace_bytes_},
        router_{ordinal, options, workspace_bytes_},
        centroids_{backend::source_of(lists.centroids, corpus.dims), Encoding::kValues, ordinal, options},
        resident_{std::make_shared<GpuResident>(std::move(corpus), Encoding::kValues, ordinal, options)} {
    const auto cells = static_cast<std::uint32_t>(lists.starts.size() - 1);
    auto* counters = counters_.hold<std::uint32_t>(3 * (std::size_t{cells} + 1));
    visits_ = {.cells = cells,
               .member_starts = copy_to(starts_, stream_, lists.starts),
               .members = copy_to<std::uint32_t>(members_, stream_, shuffled_members(lists, options.threads)),
               .visitor_starts = counters,
               .visitor_counts = counters + cells + 1,
               .task_starts = counters + 2 * (std::size_t{cells} + 1)};
    for (std::uint32_t cell = 0; cell < cells; ++cell)
      longest_list_ = std::max(longest_list_, lists.starts[cell + 1] - lists.starts[cell]);
  }

  [[nodiscard]] std::shared_ptr<backend::Resident> rows() const override { return resident_; }
  [[nodiscard]] bool chooses_lists() const override { return true; }

  void search(const backend::ListBatch& batch, HitLists lists) override {
    probes_ = static_cast<std::uint32_t>(batch.probes_each);
    search_all(false, batch.batch, lists);
  }

  void report(SearchStats& stats) const override {
    stats.kernel = "ivf-flat";
    stats.bytes["index"] = starts_.bytes() + members_.bytes() + counters_.bytes() + centroids_.bytes();
    stats.bytes["workspace"] += nearest_.bytes() + visitors_.bytes();
    SearchStats own;
    scanner_.report(own);
    for (const auto& [purpose, bytes] : own.bytes) stats.bytes[purpose] += bytes;
    stats.rows_rescored += rescored_;
  }

 private:
  // A quarter of it is for workspaces.
  static std::uint64_t budget_for(const backend::InvertedLists& lists, const backend::Source& corpus,
                                  int ordinal, const DeviceOptions& options) {
    check(hipSetDevice(ordinal), "select the device");
    const std::uint64_t budget = options.memory_bytes != 0 ? options.memory_bytes : free_device_bytes();
    const std::uint64_t needed =
        lists.rows.size_bytes() + corpus.rows * RowBytes{corpus, Encoding::kValues}.total();
    backend::expect_room(fmt::format("{}:{}", kBackendName, ordinal), "the index", needed / 3 * 4, budget,
                         options.memory_bytes != 0);
    expect_row_count(corpus.rows);
    return budget;
  }

  // The 8-bit sketch once it has repaid its building, and if there is room for it.
  ChosenEncoding choose_encoding(const Batch& batch) {
    const double readings = std::min(1.0, static_cast<double>(batch.count) * probes_ / visits_.cells);
    const bool is_wanted = sketch_option_ == Sketch::kAuto ? building_.pays(readings, kSketchReadings)
                                                           : sketch_option_ != Sketch::kNone;
    if (sketch_ == nullptr && is_wanted) {
      const std::uint64_t taken = resident_->bytes() - resident_->sketch_bytes() + members_.bytes();
      sketch_ = resident_->sketch(Encoding::kSketch8,
                                  budget_bytes_ / 4 * 3 - std::min(taken, budget_bytes_ / 4 * 3));
    }
    const auto survivors = static_cast<double>(kSurvivorsPerHit * batch.k);
    if (sketch_ == nullptr) return {resident_->rows(), resident_->full_encoding(), survivors};
    return {resident_->rows(), sketch_->encoded(), survivors, sketch_->basis()};
  }

  void search_all(bool is_careful, const Batch& batch, HitLists lists) {
    const std::size_t most =
        std::max<std::size_t>(std::min(kMostPassProbes, workspace_bytes_ / 64) / probes_, 1);
    for (std::size_t first = 0; first < batch.count;) {
      const Batch pass = batch.part(first, std::min(most, batch.count - first), resident_->rows().dims);
      first += search_pass(is_careful, pass, lists.from(first, batch.k));
    }
  }

  // Searches as many of the first queries as the workspace holds, and returns their number.
  std::size_t search_pass(bool is_careful, const Batch& pass, HitLists lists) {
    Search search = scanner_.begin_pass(pass, 0, choose_encoding(pass));
    search.abandons_overflows = !is_careful;
    scanner_.cover(pass.excluded, search, resident_->wait_for_tiles(resident_->tiles()));
    const Probing probing{find_nearest_cells(search), probes_, search.query_count};
    visits_.visitors = visitors_.hold<Key>(std::size_t{search.query_count} * probes_);
    is_careful ? queue_small_rounds(search, probing) : queue_rounds(search, probing);
    scanner_.close(search);
    scanner_.collect(search, pass.metric, lists);

    std::vector<std::size_t> abandoned;
    for (std::size_t query = 0; query < search.query_count; ++query) {
      rescored_ += header_of(search, query).rescored;
      if (header_of(search, query).survivors == kAbandoned) abandoned.push_back(query);
    }
    search_again(pass, abandoned, search.rows.dims, lists,
                 std::bind_front(&GpuFlatScanner::search_all, this, true));
    return search.query_count;
  }

  const Key* find_nearest_cells(const Search& queries) {
    Key* const results = nearest_.hold<Key>(queries.query_count * (std::size_t{probes_} + 1));
    const std::uint32_t tiles = centroids_.wait_for_tiles(centroids_.tiles());
    const ChosenEncoding values{centroids_.rows(), centroids_.full_encoding(), static_cast<double>(probes_)};
    stream_.finish();
    for (std::uint32_t first = 0; first < queries.query_count;) {
      Search search = router_.workspace().lay_out(queries.query_count - first, probes_, values);
      search.query_doubles = queries.doubles_of(first);
      search.results = results + first * (std::size_t{probes_} + 1);
      router_.start(search, backend::routing_metric(queries.metric), {});
      centroid_coeffs_.cover(router_.stream().enter(), search, {}, tiles);
      router_.run_rounds(search, values.survivors, 0, tiles);
      router_.close(search);
      first += search.query_count;
    }
    router_.stream().finish();
    return results;
  }

  // The first round only finds a floor, from the first few members of the nearest list.
  void queue_rounds(const Search& search, Probing probing) {
    const std::uint32_t opening = kernels::round_up(std::min(search.k, longest_list_) * 4, kTileRows);
    queue_round(search, probing, {0, 1}, {0, opening});
    probing.skipped = opening;
    for (RowRun ranks{0, 1}; ranks.begin < probes_;
         ranks = {ranks.end, ranks.begin == 0 ? kNearProbes : probes_})
      queue_round(search, probing, {ranks.begin, std::min(ranks.end, probes_)}, {0, UINT32_MAX});
  }

  // No list of candidates can overflow in these, as at least half of each is free when a round begins.
  void queue_small_rounds(const Search& search, const Probing& probing) {
    const std::uint32_t step = std::max(search.candidate_slots / 2, 1U);
    const std::uint32_t ranks = std::max(step / longest_list_, 1U);
    for (std::uint32_t rank = 0; rank < probes_; rank += ranks) {
      for (std::uint32_t place = 0; place < longest_list_; place += step)
        queue_round(search, probing, {rank, std::min(rank + ranks, probes_)}, {place, place + step});
    }
  }

  void queue_round(const Search& search, Probing probing, RowRun ranks, RowRun places) {
    const CellScans scans = scanner_.choice().for_cells(search.encoded.encoding, kProbingGroup, stream_);
    const Queue queue = stream_.enter();
    probing.ranks = ranks;
    visits_.places = places;
    stream_.fill_with_zeros(visits_.visitor_counts, visits_.cells * sizeof(std::uint32_t));
    list_visitors(queue, probing, visits_);
    scans.search(queue, search, visits_);
    scanner_.rescore(search, {}, true);
  }

  const std::uint64_t budget_bytes_;
  const std::uint64_t workspace_bytes_;
  const Sketch sketch_option_;
  HostScanner scanner_;
  const Stream& stream_ = scanner_.stream();
  Scanner router_;
  GpuResident centroids_;
  CoeffsCache centroid_coeffs_;
  const std::shared_ptr<GpuResident> resident_;
  backend::BreakEven building_;
  const DeviceSketch* sketch_ = nullptr;

  DeviceBuffer starts_, members_, counters_, nearest_, visitors_;
  CellVisits visits_;
  std::uint32_t longest_list_ = 0;
  std::uint32_t probes_ = 0;  // For each query of the current batch.
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::ListScanner> make_flat_scanner(const backend::InvertedLists& lists,
                                                        const backend::Source& corpus, int ordinal,
                                                        const DeviceOptions& options) {
  return std::make_unique<GpuFlatScanner>(lists, corpus, ordinal, options);
}

}  // namespace hrxdb::gpu
