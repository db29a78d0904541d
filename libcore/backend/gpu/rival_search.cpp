// Decides when k-means gains from a head, and queues the kernels that scan it.
#include "backend/gpu/rival_search.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "backend/gpu/encoding_choice.h"

namespace hrxdb::gpu {
namespace {

using kernels::round_up;

// Estimated from the rates of a search on an H100. Only its ratios to the other costs matter.
constexpr double kRivalSecondsPerValue = 1.5e-12;

constexpr double kUsualRivals = 1;        // That a row is expected to have.
constexpr std::uint32_t kMostRivals = 8;  // That there is room for, for each row of the longest pass.

constexpr std::uint32_t kFirstPassRows = 1 << 12;
// Longer passes would gain nothing, and lose more if they overflow.
constexpr std::uint32_t kMostPassRows = 1 << 19;
// The first rows may be unlike the rest, so a head may start by losing this share of what it could save.
constexpr double kCreditShare = 1.0 / 16;

// Rivals cost far more than products do, so the head is a long one.
std::optional<Encoding> head_for(std::uint32_t dims, Sketch option, std::uint32_t forced_length) {
  if (option != Sketch::kAuto) return std::nullopt;
  return kernels::longest_head(dims, forced_length != 0 ? forced_length : std::max(256U, dims / 3));
}

}  // namespace

RivalSearch::RivalSearch(GpuResident& resident, const ScanChoice& scans, const Stream& stream,
                         const DeviceOptions& options, std::uint64_t spare_bytes)
    : resident_{resident},
      scans_{scans},
      stream_{stream},
      parallel_{options.threads},
      schedule_{GpuSchedule::parse(options.schedule)},
      spare_bytes_{spare_bytes},
      head_{head_for(resident.rows().dims, options.sketch, schedule_.head)} {}

void RivalSearch::begin(const Assign& job, ClusteringProgress progress) {
  rivals_.job = job;
  progress_ = progress;
  if (head_ && !sketch_ && repays(progress.assignments_to_come) && !build()) head_.reset();
  is_in_use_ = sketch_ && progress.moved <= most_moved_;
  if (!is_in_use_) return;

  credit_seconds_ = kCreditShare * seconds_saved(resident_.rows().count, 0);
  Search centroids = rivals_.search;
  centroids.rows = job.centroids;
  const Queue queue = stream_.enter();
  prepare_queries(queue, centroids);
  encode_queries(queue, centroids);
}

std::uint32_t RivalSearch::most_pass_rows() const {
  const std::uint64_t wanted =
      schedule_.chunk_rows != 0 ? schedule_.chunk_rows : kFirstPassRows + 4 * proven_rows_;
  return round_up(static_cast<std::uint32_t>(std::min<std::uint64_t>(wanted, kMostPassRows)), kTileRows);
}

bool RivalSearch::label(const Assign& job) {
  Search& search = rivals_.search;
  rivals_.job = job;
  search.rows = job.rows.slice(job.range.begin, job.range.size());
  search.encoded = sketch_->encoded().from(job.range.begin);
  const ScanShape shape{.prefilters = true};
  const GpuScan& scan = scans_.for_search(*head_, search.query_count, shape, stream_);

  const Queue queue = stream_.enter();
  find_floors(queue, rivals_);
  scan.search(queue, search, {.tiles = job.round().tiles}, shape);
  collect_rivals(queue, rivals_);
  std::uint32_t count = 0;
  stream_.download(&count, search.spills.count, 1);
  stream_.finish();

  const bool is_complete = count < search.spills.slots;
  if (is_complete) settle_rivals(queue, rivals_, count);
  credit_seconds_ += seconds_saved(job.range.size(), count);
  proven_rows_ += job.range.size();
  if (schedule_.head == 0 && (!is_complete || credit_seconds_ < 0)) {
    is_in_use_ = false;
    most_moved_ = progress_.moved / 2;
    proven_rows_ = 0;
  }
  return is_complete;
}

double RivalSearch::seconds_saved(double rows, double rivals) const {
  const Rows& shape = resident_.rows();
  const auto bytes = [&](Encoding encoding) {
    return static_cast<double>(encoded_shape(shape, encoding).query_bytes);
  };
  return rows * rivals_.job.query_count * (bytes(Encoding::kValues) - bytes(*head_)) / kMatrixBytesPerSecond -
         rivals * shape.dims * kRivalSecondsPerValue;
}

bool RivalSearch::repays(std::uint32_t assignments) const {
  const Rows& rows = resident_.rows();
  return schedule_.head != 0 || schedule_.free_heads ||
         assignments * seconds_saved(rows.count, kUsualRivals * rows.count) >
             seconds_to_learn(rows, parallel_) + seconds_to_build(*head_, rows);
}

// Returns false if there is no room, or if the rows have no structure.
bool RivalSearch::build() {
  const Rows& rows = resident_.rows();
  const std::uint32_t centroids = rivals_.job.query_count;
  const std::uint32_t most_rivals = kMostRivals * std::min(rows.count, kMostPassRows);
  Search& search = rivals_.search;
  search = {.encoded = encoded_shape(rows, *head_),
            .metric = rivals_.job.metric,
            .abandons_overflows = true,
            .query_count = centroids,
            .candidate_slots = round_up(most_rivals / centroids + 1, kTileRows),
            .spills = {most_rivals}};
  Arena counting{nullptr};
  take_arrays(counting);
  const std::uint64_t building =
      std::max(backend::learning_bytes(rows.dims), head_building_bytes(rows, *head_));
  const std::uint64_t needed =
      kept_sketch_bytes(rows, *head_) + std::max<std::uint64_t>(building, counting.used_bytes());
  if (needed > std::min<std::uint64_t>(spare_bytes_, free_device_bytes() / 4 * 3)) return false;
  const backend::HeadBasis* basis = resident_.learn_basis(schedule_.head != 0, parallel_);
  if (basis == nullptr) return false;

  DeviceSketch sketch{*basis, rows, *head_, stream_};
  sketch.encode(rows, 0, stream_);
  search.basis = sketch.basis();
  Arena arena{memory_.hold(counting.used_bytes())};
  take_arrays(arena);
  search.row_coeffs = rivals_.row_coeffs;

  std::vector<std::uint32_t> every_centroid(centroids);
  std::iota(every_centroid.begin(), every_centroid.end(), 0);
  stream_.upload(search.query_rows, every_centroid.data(), centroids);
  stream_.finish();
  sketch_ = std::move(sketch);
  return true;
}

void RivalSearch::take_arrays(Arena& arena) {
  Search& search = rivals_.search;
  const std::size_t centroids = search.query_count;
  const std::size_t padded = round_up(search.query_count, kQueryGroup);
  const std::size_t pass_rows = std::min<std::size_t>(padded_rows(resident_.rows()), kMostPassRows);
  arena.take(search.query_rows, centroids);
  arena.take(search.query_doubles, centroids * rivals_.job.centroids.pitch);
  arena.take(search.basis.heads, centroids * search.encoded.code_length);
  arena.take(search.query_codes, padded * search.encoded.query_bytes);
  arena.take(search.query_coeffs, padded);
  arena.take(search.states, centroids);
  arena.take(search.overflow_count, 1);
  arena.take(search.candidates, centroids * search.candidate_slots);
  arena.take(search.spills.count, 1);
  arena.take(search.spills.candidates, search.spills.slots);
  arena.take(rivals_.row_coeffs, pass_rows);
  arena.take(rivals_.best, pass_rows);
}

}  // namespace hrxdb::gpu
