// The GPU's Selector, which uploads a matrix of scores and finds the best k in each row.
#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "backend/gpu/backend.h"
#include "backend/gpu/resources.h"
#include "backend/selector.h"
#include "base/errors.h"
#include "base/schedule.h"
#include "kernels/contract/top_k.h"
#include "kernels/gpu/top_k.h"

namespace hrxdb::gpu {
namespace {

constexpr std::size_t kUploadScores = std::size_t{1} << 22;

class GpuSelector final : public backend::Selector {
 public:
  GpuSelector(int ordinal, const Schedule& schedule)
      : stream_{ordinal}, asked_slots_{schedule.number("slots", 0)} {
    const std::uint64_t threads = schedule.number("threads", kDefaultTopKThreads);
    if (!std::has_single_bit(threads) || threads < 64 || threads > kMaxTopKThreads) {
      throw usage_error(fmt::format("schedule has threads={}, but 64, 128, 256 or 512 is expected", threads));
    }
    job_.threads = static_cast<std::uint32_t>(threads);
  }

  void load(const RowBlock& scores) override {
    static_cast<void>(stream_.enter());
    const std::size_t pitch = kernels::round_up<std::size_t>(scores.dims, kScoresPerLoad);
    const std::size_t piece_rows = std::clamp<std::size_t>(kUploadScores / pitch, 1, scores.rows);
    auto* device = scores_.hold<float>(scores.rows * pitch);
    auto* piece = staging_.hold<float>(piece_rows * pitch);
    for (std::size_t first = 0; first < scores.rows; first += piece_rows) {
      const std::size_t count = std::min(piece_rows, scores.rows - first);
      for (std::size_t i = 0; i < count; ++i) {
        read_row(scores, first + i, piece + i * pitch);
        std::fill_n(piece + i * pitch + scores.dims, pitch - scores.dims, kernels::kAbsentScore);
      }
      stream_.upload(device + first * pitch, piece, count * pitch);
      stream_.finish();
    }
    job_.scores = device;
    job_.rows = static_cast<std::uint32_t>(scores.rows);
    job_.pitch = job_.width = static_cast<std::uint32_t>(pitch);
  }

  double select(std::uint32_t k) override {
    const Queue queue = stream_.enter();
    const std::uint64_t slots =
        asked_slots_ != 0 ? std::max<std::uint64_t>(asked_slots_, k + 1) : default_top_k_slots(k);
    job_.k = k;
    job_.slots = static_cast<std::uint32_t>(std::min<std::uint64_t>(slots, job_.width));
    if (job_.slots > kMaxSharedSlots) job_.buffers = buffers_.hold<Key>(std::size_t{job_.rows} * job_.slots);
    job_.best = best_.hold<Key>(std::size_t{job_.rows} * k);
    return stream_.time([&] { select_top_k(queue, job_); });
  }

  std::span<const Key> fetch() override {
    static_cast<void>(stream_.enter());
    const std::size_t count = std::size_t{job_.rows} * job_.k;
    auto* keys = fetched_.hold<Key>(count);
    stream_.download(keys, job_.best, count);
    stream_.finish();
    return {keys, count};
  }

  double time_read_control() override {
    const Queue queue = stream_.enter();
    auto* sink = sink_.hold<std::uint32_t>(1);
    return stream_.time([&] { read_scores(queue, job_, sink); });
  }

 private:
  Stream stream_;
  std::uint64_t asked_slots_;
  TopK job_;
  PinnedBuffer staging_;
  DeviceBuffer scores_;
  DeviceBuffer buffers_;
  DeviceBuffer best_;
  DeviceBuffer sink_;
  PinnedBuffer fetched_;
};

}  // namespace

std::unique_ptr<backend::Selector> GpuBackend::make_selector(int ordinal, const DeviceOptions& options) {
  return std::make_unique<GpuSelector>(ordinal, Schedule{options.schedule, {"threads", "slots"}});
}

}  // namespace hrxdb::gpu
