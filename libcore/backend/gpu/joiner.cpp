// Joins rows by cells on a GPU. It queues the kernels of kernels/gpu/cells.h for a slice of the visitors and
// a few cells at a time.
#include "backend/joiner.h"

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "backend/assigner.h"
#include "backend/byte_rows.h"
#include "backend/gpu/backend.h"
#include "backend/gpu/resident.h"
#include "backend/gpu/scanner.h"
#include "base/axis.h"

namespace hrxdb::gpu {
namespace {

using backend::CellMembers;
using kernels::ceil_div;
using kernels::FoundPair;

// Every visitor of a slice has room in the list of every cell of a step. More of either gains nothing.
constexpr std::uint64_t kMostSliceRows = 1 << 20;
constexpr std::uint64_t kMostStepCells = kQueryGroup;
constexpr std::uint64_t kMostPairs = 1 << 22;
constexpr std::uint64_t kTaskPairs = std::uint64_t{kTileRows} * kJoiningGroup;

// What the kernels of one step count.
struct StepCounts {
  unsigned long long candidates;
  std::uint32_t found;
  std::uint32_t tasks;
};

class GpuJoiner final : public backend::Joiner {
 public:
  GpuJoiner(const backend::JoinRule& rule, std::shared_ptr<backend::Resident> members, int ordinal,
            DeviceOptions options)
      : rule_{rule},
        options_{std::move(options)},
        loaded_{std::move(members)},
        members_{values_of(*loaded_, options_)},
        scanner_{ordinal, options_, 1},
        scans_{scanner_.choice().for_cells(Encoding::kSketch8, stream_)} {}

  void begin(const CellMembers& cells) override {
    cells_ = cells;
    if (!member_codes_) start();
    send_cells();
  }

  void join(backend::Resident& visitors, std::span<const std::uint32_t> labels,
            const backend::PairHandler& handler) override {
    GpuResident& resident = values_of(visitors, options_);
    const Rows& all = resident.rows();
    const std::uint32_t slice_rows = rows_in_a_slice(all.count);
    for (std::uint32_t first = 0; first < all.count; first += slice_rows) {
      const std::uint32_t count = std::min(slice_rows, all.count - first);
      resident.wait_for_tiles(ceil_div(first + count, kTileRows));
      job_.visitors = {all.slice(first, count), codes_of(resident, first, count)};
      const Search balls = make_balls_of(labels.subspan(first, count));

      for (std::uint32_t cell = 0; cell < cells_.cells.size(); cell += step_cells_) {
        const auto end = std::min(cell + step_cells_, static_cast<std::uint32_t>(cells_.cells.size()));
        const double members = cells_.starts[end] - cells_.starts[cell];
        const double share = members / static_cast<double>(cells_.rows.size()) * count / all.count;
        scan(find_visitors(balls, {cell, end}), {0, UINT32_MAX}, [&](std::span<FoundPair> pairs) {
          for (FoundPair& pair : pairs) pair.visitor += first;
          handler(pairs, 0);
        });
        handler({}, share);
      }
    }
  }

  void report(SearchStats& stats) const override {
    stats.kernel = "cells-8";
    stats.rows_rescored += rescored_;
  }

 private:
  // Encodes the members, and divides what is left of the budget.
  void start() {
    const Rows& rows = members_.rows();
    members_.wait_for_tiles(members_.tiles());
    axis_ = find_axis(backend::source_of(cells_.centroids, rows.dims).segments, rows.dims);
    member_codes_.emplace(axis_, rows, Encoding::kSketch8, stream_).encode(rows, 0, stream_);

    const std::uint64_t taken = member_codes_->bytes() + 2 * cells_.centroids.size_bytes();
    workspace_bytes_ = options_.memory_bytes != 0
                           ? options_.memory_bytes - std::min(taken, options_.memory_bytes)
                           : free_device_bytes() / 2;
    step_cells_ =
        static_cast<std::uint32_t>(std::clamp<std::uint64_t>(workspace_bytes_ >> 18, 1, kMostStepCells));
    const std::uint64_t forced = scanner_.schedule().candidate_slots;
    const std::uint64_t slots =
        std::clamp(forced != 0 ? forced : workspace_bytes_ / 256, kTaskPairs, kMostPairs);
    counts_ = device_counts_.hold<StepCounts>(1);
    job_ = {.members = {rows, member_codes_->encoded()},
            .metric = rule_.metric,
            .band = rule_.band(),
            .distance = static_cast<float>(rule_.distance()),
            .slots = static_cast<std::uint32_t>(slots),
            .candidates = candidates_.hold<QueryRow>(slots),
            .candidate_count = &counts_->candidates,
            .found = found_.hold<FoundPair>(slots),
            .found_count = &counts_->found};
  }

  void send_cells() {
    const std::size_t dims = members_.rows().dims;
    std::vector<float> own;
    for (const std::size_t cell : cells_.cells) {
      const std::span centroid = cells_.centroids.subspan(cell * dims, dims);
      own.insert(own.end(), centroid.begin(), centroid.end());
    }
    const std::vector within_ball(step_cells_, kernels::ScoreBand{.worst = 0});
    all_centroids_ = copy_to(all_centroids_memory_, stream_, cells_.centroids);
    own_centroids_ = copy_to<float>(own_centroids_memory_, stream_, own);
    bands_ = copy_to<kernels::ScoreBand>(bands_memory_, stream_, within_ball);
    auto* counters = counters_.hold<std::uint32_t>(3 * (std::size_t{step_cells_} + 1));
    visits_ = {.member_starts = copy_to(starts_, stream_, cells_.starts),
               .members = copy_to(member_rows_, stream_, cells_.rows),
               .visitor_starts = counters,
               .visitor_counts = counters + step_cells_ + 1,
               .group = kJoiningGroup,
               .task_starts = counters + 2 * (std::size_t{step_cells_} + 1)};
    stream_.finish();
  }

  [[nodiscard]] std::uint32_t rows_in_a_slice(std::uint32_t visitors) const {
    const Rows& shape = members_.rows();
    const std::uint64_t row_bytes = step_cells_ * sizeof(Key) + shape.pitch * sizeof(std::uint16_t) +
                                    sketch_row_bytes(shape, Encoding::kSketch8) + sizeof(std::uint32_t);
    // A step's tasks are numbered in 31 bits.
    const std::uint64_t numbered = kMaxRows / (cells_.rows.size() / kTileRows + step_cells_) * kJoiningGroup;
    const std::uint64_t forced = scanner_.schedule().chunk_rows;
    const std::uint64_t rows =
        std::min({workspace_bytes_ / 2 / row_bytes, numbered, forced != 0 ? forced : kMostSliceRows});
    const std::uint64_t slices = ceil_div<std::uint64_t>(visitors, std::max<std::uint64_t>(rows, kTileRows));
    return kernels::round_up(static_cast<std::uint32_t>(ceil_div<std::uint64_t>(visitors, slices)),
                             kTileRows);
  }

  EncodedRows codes_of(const GpuResident& visitors, std::uint32_t first, std::uint32_t count) {
    if (&visitors == &members_) return member_codes_->encoded().from(first);
    const Rows rows = visitors.rows().slice(first, count);
    if (count > visitor_code_rows_) {
      visitor_codes_.emplace(axis_, rows, Encoding::kSketch8, stream_);
      visitor_code_rows_ = count;
    }
    visitor_codes_->encode(rows, 0, stream_);
    return visitor_codes_->encoded();
  }

  // Returns a search of the visitors' balls, with room for a step's centroids as its queries.
  Search make_balls_of(std::span<const std::uint32_t> labels) {
    const Rows& rows = job_.visitors.rows;
    Balls balls{.rows = rows,
                .labels = copy_to(labels_, stream_, labels),
                .centroids = all_centroids_,
                .centroid_count = static_cast<std::uint32_t>(cells_.centroids.size() / rows.dims),
                .metric = rule_.metric,
                .distance = rule_.distance()};
    Search search{.rows = rows,
                  .encoded = encoded_shape(rows, Encoding::kValues),
                  .bands = bands_,
                  .candidate_slots = rows.count};
    carve_from(workspace_, [&](Arena& arena) {
      arena.take(balls.centres, padded_rows(rows) * rows.pitch);
      arena.take(balls.coeffs, padded_rows(rows));
      arena.take(search.query_doubles, std::size_t{step_cells_} * rows.pitch);
      arena.take(search.query_codes, std::size_t{kQueryGroup} * search.encoded.query_bytes);
      arena.take(search.query_coeffs, kQueryGroup);
      arena.take(search.states, step_cells_);
      arena.take(search.overflow_count, 1);
      arena.take(search.candidates, std::size_t{step_cells_} * rows.count);
    });
    make_balls(stream_.enter(), balls);
    search.encoded.rows = reinterpret_cast<std::byte*>(balls.centres);
    search.row_coeffs = balls.coeffs;
    return search;
  }

  CellVisits find_visitors(Search balls, RowRun cells) {
    balls.query_count = cells.end - cells.begin;
    balls.queries = own_centroids_ + std::size_t{cells.begin} * balls.rows.dims;
    scanner_.start(balls, Metric::kL2Squared, {});
    scanner_.scan(balls, {.tiles = balls.end_tile()}, {});

    CellVisits visits = visits_;
    visits.cells = balls.query_count;
    visits.member_starts += cells.begin;
    visits.visitors = balls.candidates;
    adopt_visitors(stream_.enter(), balls, visits);
    return visits;
  }

  // If the tasks have more candidates than the list holds, it runs them again in parts.
  void scan(const CellVisits& visits, RowRun tasks, const std::function<void(std::span<FoundPair>)>& take) {
    StepCounts counts{};
    job_.tasks = tasks;
    stream_.fill_with_zeros(counts_, sizeof counts);
    scans_.join(stream_.enter(), job_, visits);
    stream_.copy(&counts_->tasks, visits.task_starts + visits.cells, sizeof counts.tasks);
    stream_.download(&counts, counts_, 1);
    stream_.finish();
    if (counts.candidates == 0) return;

    if (counts.candidates > job_.slots) {
      const std::uint32_t end = std::min(tasks.end, counts.tasks);
      const std::uint64_t parts = 2 * ceil_div<std::uint64_t>(counts.candidates, job_.slots);
      const auto step = static_cast<std::uint32_t>(ceil_div<std::uint64_t>(end - tasks.begin, parts));
      for (std::uint32_t begin = tasks.begin; begin < end; begin += step)
        scan(visits, {begin, std::min(begin + step, end)}, take);
      return;
    }
    rescored_ += counts.candidates;
    score_found(stream_.enter(), job_, static_cast<std::uint32_t>(counts.candidates));
    stream_.download(&counts, counts_, 1);
    stream_.finish();
    if (counts.found == 0) return;
    auto* pairs = host_found_.hold<FoundPair>(std::bit_ceil(counts.found));
    stream_.download(pairs, job_.found, counts.found);
    stream_.finish();
    take({pairs, counts.found});
  }

  const backend::JoinRule rule_;
  const DeviceOptions options_;
  const std::shared_ptr<backend::Resident> loaded_;
  GpuResident& members_;
  Scanner scanner_;
  const Stream& stream_ = scanner_.stream();
  const CellScans scans_;

  std::vector<float> axis_;
  std::optional<DeviceSketch> member_codes_;
  std::optional<DeviceSketch> visitor_codes_;  // For a slice of visitors that are not the members' own rows.
  std::uint32_t visitor_code_rows_ = 0;
  std::uint64_t workspace_bytes_ = 0;
  std::uint32_t step_cells_ = 0;
  PairScan job_;
  StepCounts* counts_ = nullptr;
  DeviceBuffer candidates_, found_, device_counts_;
  PinnedBuffer host_found_;

  // For the cells of the current join.
  CellMembers cells_;
  const float* all_centroids_ = nullptr;
  float* own_centroids_ = nullptr;
  kernels::ScoreBand* bands_ = nullptr;
  CellVisits visits_;
  DeviceBuffer all_centroids_memory_, own_centroids_memory_, bands_memory_, starts_, member_rows_, counters_;
  DeviceBuffer labels_, workspace_;
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::Joiner> GpuBackend::make_joiner(const backend::JoinRule& rule,
                                                         std::shared_ptr<backend::Resident> members,
                                                         int ordinal, const DeviceOptions& options) {
  return std::make_unique<GpuJoiner>(rule, std::move(members), ordinal, options);
}

}  // namespace hrxdb::gpu
