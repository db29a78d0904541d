// Joins rows by cells on a GPU. It queues the kernels of kernels/gpu/cells.h for a slice of the visitors and
// a few cells at a time.
#include "backend/joiner.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "backend/assigner.h"
#include "backend/byte_rows.h"
#include "backend/gpu/backend.h"
#include "backend/gpu/join_codes.h"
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
constexpr std::uint64_t kMostPairs = 1 << 24;
constexpr std::uint64_t kTaskPairs = std::uint64_t{kTileRows} * kJoiningGroup;

// What the kernels of one step count.
struct StepCounts {
  unsigned long long candidates;
  std::uint32_t found;
  std::uint32_t tasks;

  [[nodiscard]] JoinWork work() const {
    return {static_cast<double>(tasks), static_cast<double>(candidates)};
  }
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
    if (!codes_) start();
    send_cells();
  }

  void join(backend::Resident& visitors, std::span<const std::uint32_t> labels,
            const backend::PairHandler& handler) override {
    JoinCall call{values_of(visitors, options_), handler};
    const std::uint32_t count = call.visitors.rows().count;
    const std::uint32_t slice_rows = rows_in_a_slice(count);
    for (std::uint32_t first = 0; first < count; first += slice_rows) {
      call.slice = {first, std::min(first + slice_rows, count)};
      call.visitors.wait_for_tiles(ceil_div(call.slice.end, kTileRows));
      attach_codes(call);
      const Search balls = make_balls_of(labels.subspan(first, call.slice.size()));
      for (std::uint32_t cell = 0; cell < cells_.cells.size(); cell += step_cells_)
        step(call, balls,
             {cell, std::min(cell + step_cells_, static_cast<std::uint32_t>(cells_.cells.size()))});
    }
    hand_over(call);
  }

  void report(SearchStats& stats) const override {
    if (codes_) stats.kernel = fmt::format("cells-{}", info(codes_->of_members().encoding).name);
    stats.rows_rescored += rescored_;
  }

 private:
  // The state of one call of join().
  struct JoinCall {
    GpuResident& visitors;
    const backend::PairHandler& handler;
    RowRun slice;
    double tasks = 0;  // Scanned so far.
    double share = 0;  // Of the call's work that is done.
    // The handler gets these while the device is busy with the next scan.
    std::span<FoundPair> found;
    std::uint32_t first_visitor = 0;
  };

  // Encodes the members, and divides what is left of the budget.
  void start() {
    const Rows& rows = members_.rows();
    members_.wait_for_tiles(members_.tiles());
    codes_.emplace(members_, find_axis(backend::source_of(cells_.centroids, rows.dims).segments, rows.dims),
                   stream_, options_);

    const std::uint64_t taken = codes_->member_bytes() + 2 * cells_.centroids.size_bytes();
    workspace_bytes_ = options_.memory_bytes != 0
                           ? options_.memory_bytes - std::min(taken, options_.memory_bytes)
                           : free_device_bytes() / 2;
    if (options_.sketch == Sketch::kAuto) codes_->allow_heads(workspace_bytes_ / 4);
    step_cells_ =
        static_cast<std::uint32_t>(std::clamp<std::uint64_t>(workspace_bytes_ >> 18, 1, kMostStepCells));
    const std::uint64_t forced = scanner_.schedule().candidate_slots;
    const std::uint64_t slots =
        std::clamp(forced != 0 ? forced : workspace_bytes_ / 256, kTaskPairs, kMostPairs);
    counts_ = device_counts_.hold<StepCounts>(1);
    job_ = {.metric = rule_.metric,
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

  void attach_codes(const JoinCall& call) {
    job_.members = {members_.rows(), codes_->of_members()};
    job_.visitors = {call.visitors.rows().slice(call.slice.begin, call.slice.size()),
                     codes_->of_visitors(call.visitors, call.slice)};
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

  // Joins the slice with some cells.
  void step(JoinCall& call, const Search& balls, RowRun cells) {
    const CellVisits visits = find_visitors(balls, cells);
    StepCounts counts = scan(call, visits, {0, UINT32_MAX});
    if (codes_->drop_loose_head(counts.work())) {
      attach_codes(call);
      counts = scan(call, visits, {0, UINT32_MAX});
    }
    score(call, visits, {0, counts.tasks}, counts.candidates);

    const double members = cells_.starts[cells.end] - cells_.starts[cells.begin];
    const double share =
        members / static_cast<double>(cells_.rows.size()) * call.slice.size() / call.visitors.rows().count;
    call.handler({}, share);
    call.tasks += counts.tasks;
    call.share += share;
    if (codes_->adopt_head(counts.work(), call.tasks * (1 / call.share - 1))) attach_codes(call);
  }

  StepCounts scan(JoinCall& call, const CellVisits& visits, RowRun tasks) {
    job_.tasks = tasks;
    stream_.fill_with_zeros(counts_, sizeof(StepCounts));
    scans_.join(stream_.enter(), job_, visits);
    stream_.copy(&counts_->tasks, visits.task_starts + visits.cells, sizeof counts_->tasks);
    hand_over(call);
    return await_counts();
  }

  // Follows a scan of these tasks. If they had more candidates than the list holds, it scans them again in
  // parts.
  void score(JoinCall& call, const CellVisits& visits, RowRun tasks, std::uint64_t candidates) {
    if (candidates > job_.slots) {
      const std::uint64_t parts = 2 * ceil_div<std::uint64_t>(candidates, job_.slots);
      const auto length = static_cast<std::uint32_t>(ceil_div<std::uint64_t>(tasks.size(), parts));
      for (std::uint32_t begin = tasks.begin; begin < tasks.end; begin += length) {
        const RowRun part{begin, std::min(begin + length, tasks.end)};
        score(call, visits, part, scan(call, visits, part).candidates);
      }
    } else if (candidates != 0) {
      rescored_ += candidates;
      score_found(stream_.enter(), job_, static_cast<std::uint32_t>(candidates));
      const std::uint32_t found = await_counts().found;
      if (found == 0) return;
      call.found = {host_found_.hold<FoundPair>(std::bit_ceil(found)), found};
      call.first_visitor = call.slice.begin;
      stream_.download(call.found.data(), job_.found, found);
      stream_.finish();
    }
  }

  [[nodiscard]] StepCounts await_counts() const {
    StepCounts counts{};
    stream_.download(&counts, counts_, 1);
    stream_.finish();
    return counts;
  }

  static void hand_over(JoinCall& call) {
    for (FoundPair& pair : call.found) pair.visitor += call.first_visitor;
    if (!call.found.empty()) call.handler(std::exchange(call.found, {}), 0);
  }

  const backend::JoinRule rule_;
  const DeviceOptions options_;
  const std::shared_ptr<backend::Resident> loaded_;
  GpuResident& members_;
  Scanner scanner_;
  const Stream& stream_ = scanner_.stream();
  const CellScans scans_;

  std::optional<JoinCodes> codes_;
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
