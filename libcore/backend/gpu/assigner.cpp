// Assigns rows to centroids for k-means, by queueing the kernels that kernels/gpu/assign.h describes. The
// rows stay on the device if the budget holds them, and later rounds may then use a RivalSearch. Otherwise
// they pass through in windows for each assignment.
#include <algorithm>
#include <bit>
#include <optional>
#include <utility>

#include "backend/assigner.h"
#include "backend/byte_rows.h"
#include "backend/gpu/backend.h"
#include "backend/gpu/resident.h"
#include "backend/gpu/rival_search.h"
#include "backend/gpu/scans.h"
#include "base/thread_pool.h"
#include "kernels/gpu/assign.h"
#include "kernels/gpu/primitives.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;
using kernels::round_up;

// The most memory for the arrays of one pass. At this size the gaps between kernels no longer matter.
constexpr std::uint64_t kMaxPassBytes = std::uint64_t{2} << 30;

// The memory for each row to sort the rows by label: its position, and the sort's scratch.
constexpr std::uint64_t kSortBytes = 16;

class GpuAssigner final : public backend::Assigner {
 public:
  GpuAssigner(backend::Source source, std::shared_ptr<backend::Resident> loaded, Metric metric, int ordinal,
              const DeviceOptions& options)
      : source_{std::move(source)},
        loaded_{std::move(loaded)},
        metric_{metric},
        ordinal_{ordinal},
        options_{options},
        stream_{ordinal},
        budget_bytes_{options.memory_bytes != 0 ? options.memory_bytes : free_device_bytes() / 8 * 7},
        scans_{ordinal, GpuSchedule::parse(options.schedule).scan, options.warn},
        scan_{scans_.for_assigning(stream_)},
        squares_{host_squares_.hold<double>(source_.rows), source_.rows},
        labels_{host_labels_.hold<std::uint32_t>(source_.rows), source_.rows},
        scores_{host_scores_.hold<float>(source_.rows), source_.rows} {
    for_each_window([&](std::uint64_t first_row, GpuResident& window) {
      window.wait_for_tiles(window.tiles());
      stream_.download(&squares_[first_row], window.rows().squares, window.rows().count);
    });
  }

  std::span<const double> squares() override { return squares_; }

  void start_sums(std::uint32_t count, double scale) override {
    static_cast<void>(stream_.enter());
    scale_ = scale;
    sum_count_ = count * (std::size_t{source_.dims} + 1);
    stream_.fill_with_zeros(sums_.hold<std::int64_t>(sum_count_), sum_count_ * sizeof(std::int64_t));
    moved_ = source_.rows;
    if (count != 0) std::ranges::fill(labels_, backend::kNoCluster);
    rivals_.reset();
  }

  void expect_assignments(std::uint32_t count) override { assignments_to_come_ = count; }

  backend::Assignment assign(std::span<const float> centroids) override {
    Assign job = send_centroids(centroids);
    const std::uint32_t pass_rows = lay_out_pass(job);
    if (rivals_) rivals_->begin(job, {moved_, assignments_to_come_});
    rows_by_head_ = 0;
    std::int64_t* sums = nullptr;
    for_each_window([&](std::uint64_t first_row, GpuResident& window) {
      job.rows = window.rows();
      job.encoded = window.full_encoding();
      for (std::uint32_t begin = 0; begin < job.rows.count; begin = job.range.end) {
        const std::uint32_t rows = uses_head() ? std::min(pass_rows, rivals_->most_pass_rows()) : pass_rows;
        job.range = {begin, std::min(begin + rows, job.rows.count)};
        window.wait_for_tiles(ceil_div(job.range.end, kTileRows));
        queue_pass(job, first_row + begin);
      }
      sums = host_sums_.hold<std::int64_t>(sum_count_);  // Pinning is slow, so it runs beside the kernels.
    });
    if (sum_count_ != 0) stream_.download(sums, sums_.hold<std::int64_t>(sum_count_), sum_count_);
    stream_.download(&moved_, job.moved, 1);
    stream_.finish();
    if (sum_count_ != 0 && !rivals_ && window_ && window_->rows().count == source_.rows) {
      const std::uint64_t spare_bytes = row_budget() - std::min(window_->bytes(), row_budget());
      rivals_.emplace(*window_, scans_, stream_, options_, spare_bytes);
    }
    return {labels_, scores_, {sums, sum_count_}, moved_, rows_by_head_};
  }

 private:
  // A quarter of the budget is kept for the centroids and the arrays of a pass.
  [[nodiscard]] std::uint64_t row_budget() const { return budget_bytes_ / 4 * 3; }
  [[nodiscard]] bool uses_head() const { return rivals_ && rivals_->is_in_use(); }

  template <typename Work>
  void for_each_window(const Work& work) {
    if (loaded_) {
      work(0, values_of(*loaded_, options_));
      return stream_.finish();
    }
    const std::uint64_t step = window_rows(source_, row_budget());
    if (step < source_.rows && !recycler_) recycler_ = recycle_blocks(ordinal_);
    for (std::uint64_t first = 0; first < source_.rows; first += step) {
      if (!window_ || step < source_.rows)
        window_.emplace(source_.slice({first, first + step}), Encoding::kValues, ordinal_, options_);
      work(first, *window_);
      stream_.finish();
    }
  }

  Assign send_centroids(std::span<const float> centroids) {
    const Queue queue = stream_.enter();
    const std::uint32_t dims = source_.dims;
    const auto count = static_cast<std::uint32_t>(centroids.size() / dims);
    const std::uint32_t padded = round_up(count, kQueryGroup);
    const auto pitch = round_up<std::uint32_t>(dims, kStepBytes / sizeof(std::uint16_t));
    const std::size_t values = std::size_t{padded} * pitch;

    const Rows rows{.halves = centroid_halves_.hold<std::uint16_t>(values),
                    .wide = centroids_.hold<float>(values),
                    .squares = centroid_squares_.hold<double>(count),
                    .count = count,
                    .dims = dims,
                    .pitch = pitch};
    auto* staged = host_centroids_.hold<float>(std::size_t{count} * pitch);
    parallel_.for_each(count, kQueryGroup, [&](std::size_t i, unsigned) {
      std::fill(std::copy_n(&centroids[i * dims], dims, staged + i * pitch), staged + (i + 1) * pitch, 0);
    });
    stream_.upload(rows.wide, staged, std::size_t{count} * pitch);
    stream_.fill_with_zeros(rows.halves, values * sizeof *rows.halves);

    const Assign job{.metric = metric_,
                     .centroids = rows,
                     .query_codes = reinterpret_cast<std::byte*>(rows.halves),
                     .query_count = count,
                     .centroid_coeffs = centroid_coeffs_.hold<BoundCoeffs>(padded),
                     .bands = padded / kBandCentroids,
                     .sums = sum_count_ != 0 ? sums_.hold<unsigned long long>(sum_count_) : nullptr,
                     .moved = device_moved_.hold<unsigned long long>(1),
                     .scale = scale_};
    stream_.fill_with_zeros(job.moved, sizeof *job.moved);
    prepare_centroids(queue, job, needs_fp32(source_), centroid_stats_.hold<DeviceRowStats>(1));
    return job;
  }

  // Allocates the arrays of a pass, and returns the number of rows that they hold.
  std::uint32_t lay_out_pass(Assign& job) {
    const std::uint64_t row_bytes =
        job.bands * sizeof(Leaders) + sizeof(PointCoeffs) + 2 * sizeof(float) + kSortBytes;
    const std::uint64_t fitting = std::min(budget_bytes_ / 8, kMaxPassBytes) / row_bytes / kTileRows;
    const std::uint64_t rows =
        std::clamp<std::uint64_t>(fitting, 1, ceil_div<std::uint64_t>(source_.rows, kTileRows)) * kTileRows;
    job.points = points_.hold<PointCoeffs>(rows);
    job.leaders = leaders_.hold<Leaders>(rows * job.bands);
    job.labels = pass_labels_.hold<std::uint32_t>(rows);
    job.scores = pass_scores_.hold<float>(rows);
    return static_cast<std::uint32_t>(rows);
  }

  // Once most rows keep their centroid, it pays to take them by their last labels: neighbours then share its
  // values in the nearest cache. Before that, they would only contend for its sums.
  const std::uint32_t* order_by_label(Queue queue, const Assign& job, std::uint32_t rows) {
    const kernels::Sort by_label{.keys = {job.labels, kernels::Scalar::kU32, rows},
                                 .payload = kernels::positions<std::uint32_t>(rows),
                                 .sorted_keys = job.scores,  // Free for use, as the scores are written later.
                                 .sorted_payload = order_.hold<std::uint32_t>(rows),
                                 .key_bits = static_cast<unsigned>(std::bit_width(job.query_count))};
    sort(queue, by_label, sort_scratch_.hold(sort_scratch_bytes(rows, kernels::Scalar::kU32)));
    return by_label.sorted_payload;
  }

  void queue_pass(Assign job, std::uint64_t first_row) {
    const Queue queue = stream_.enter();
    const std::uint32_t rows = job.range.end - job.range.begin;
    if (job.sums != nullptr) {
      stream_.upload(job.labels, &labels_[first_row], rows);
      if (moved_ < source_.rows / 2) job.order = order_by_label(queue, job, rows);
    }
    if (uses_head() && rivals_->label(job)) {
      rows_by_head_ += rows;
    } else {
      prepare_points(queue, job);
      scan_.assign(queue, job);
      pick_centroids(queue, job);
    }
    stream_.download(&labels_[first_row], job.labels, rows);
    stream_.download(&scores_[first_row], job.scores, rows);
  }

  const backend::Source source_;
  const std::shared_ptr<backend::Resident> loaded_;
  const Metric metric_;
  const int ordinal_;
  const DeviceOptions options_;
  Parallel parallel_{options_.threads};
  const Stream stream_;
  const std::uint64_t budget_bytes_;
  const ScanChoice scans_;
  const GpuScan& scan_;
  std::shared_ptr<void> recycler_;  // Lets each window take over the memory of the last.
  std::optional<GpuResident> window_;
  std::optional<RivalSearch> rivals_;  // Once the rows have labels, if they all stay on the device.

  PinnedBuffer host_squares_, host_labels_, host_scores_, host_centroids_, host_sums_;
  const std::span<double> squares_;
  const std::span<std::uint32_t> labels_;
  const std::span<float> scores_;

  DeviceBuffer centroids_, centroid_halves_, centroid_squares_, centroid_coeffs_, centroid_stats_;
  DeviceBuffer points_, leaders_, pass_labels_, pass_scores_, order_, sort_scratch_;
  DeviceBuffer sums_, device_moved_;
  std::size_t sum_count_ = 0;
  double scale_ = 0;
  unsigned long long moved_ = 0;  // The rows that changed cluster in the last assignment.
  std::uint64_t rows_by_head_ = 0;
  std::uint32_t assignments_to_come_ = 0;
};

}  // namespace

std::unique_ptr<backend::Assigner> GpuBackend::make_assigner(backend::Source source,
                                                             std::shared_ptr<backend::Resident> loaded,
                                                             Metric metric, int ordinal,
                                                             const DeviceOptions& options) {
  return std::make_unique<GpuAssigner>(std::move(source), std::move(loaded), metric, ordinal, options);
}

}  // namespace hrxdb::gpu
