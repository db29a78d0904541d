// Sends a corpus to the device in chunks through pinned buffers, with one queue of uploads for each device.
#include "backend/gpu/upload.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <thread>
#include <utility>

#include "backend/gpu/scans.h"
#include "base/errors.h"
#include "base/half.h"
#include "base/mapped_file.h"
#include "base/thread_pool.h"

namespace hrxdb::gpu {
namespace {

constexpr std::size_t kChunkTargetBytes = std::size_t{2} << 20;
// With 16 cores, this many threads are as fast as 16 and a quarter faster than 24.
constexpr unsigned kMaxSenders = 14;

DType stored_type(const Rows& rows) { return rows.wide != nullptr ? DType::kF32 : DType::kF16; }
std::size_t pitch_bytes(const Rows& rows) {
  return rows.pitch * (rows.packed != nullptr ? 1 : value_bytes(stored_type(rows)));
}
std::byte* stored_values(const Rows& rows) {
  if (rows.packed != nullptr) return rows.packed;
  return rows.wide != nullptr ? reinterpret_cast<std::byte*>(rows.wide)
                              : reinterpret_cast<std::byte*>(rows.halves);
}

std::uint32_t rows_in_a_chunk(const Rows& rows, const DeviceOptions& options) {
  const std::uint32_t forced = GpuSchedule::parse(options.schedule).chunk_rows;
  return forced != 0 ? forced : static_cast<std::uint32_t>(kChunkTargetBytes / pitch_bytes(rows));
}

// Writes the block's values in the device's type and pitch. The padding between rows is left as it is.
void stage_block(const RowBlock& block, const Rows& rows, std::byte* staged) {
  const std::size_t pitch = pitch_bytes(rows);
  const bool as_stored = rows.packed != nullptr || block.dtype == stored_type(rows);
  if (as_stored && block.row_bytes() == pitch && block.stride_bytes == pitch) {
    const std::span bytes{block.data, block.rows * pitch};
    if (block.file != nullptr) {
      block.file->copy(bytes, staged);
    } else {
      std::memcpy(staged, bytes.data(), bytes.size());
    }
    return;
  }
  block.check();
  std::vector<float> values(block.dims);
  for (std::uint64_t row = 0; row < block.rows; ++row, staged += pitch) {
    if (as_stored) {
      std::memcpy(staged, block.row(row), block.row_bytes());
    } else if (rows.wide != nullptr) {
      read_row(block, row, reinterpret_cast<float*>(staged));
    } else {
      read_row(block, row, values.data());
      std::ranges::transform(values, reinterpret_cast<std::uint16_t*>(staged), float_to_half);
    }
  }
}

void stage_chunk(const backend::Source& source, const backend::Segments& segments, const Rows& rows,
                 RowRun chunk, std::byte* staged) {
  for (std::uint64_t row = chunk.begin; row < chunk.end;) {
    const RowBlock block = segments.locate(row, chunk.end - row).values;
    stage_block(block, rows, staged + (row - chunk.begin) * pitch_bytes(rows));
    row += block.rows;
  }
  // On the device, a code's tiers lie together.
  staged += source.segments.front().row_bytes();
  for (const RowBlock& tier : source.later_tiers) {
    stage_block(tier.slice(chunk.begin, chunk.end - chunk.begin), rows, staged);
    staged += tier.row_bytes();
  }
}

}  // namespace

// Runs the uploads to one device one after another, on a thread that lasts only while there are any.
class UploadQueue {
 public:
  static std::shared_ptr<UploadQueue> of(int ordinal) {
    static std::mutex mutex;
    static std::map<int, std::weak_ptr<UploadQueue>> queues;
    const std::lock_guard lock{mutex};
    std::shared_ptr<UploadQueue> queue = queues[ordinal].lock();
    if (!queue) queues[ordinal] = queue = std::make_shared<UploadQueue>();
    return queue;
  }

  void add(Upload* upload) {
    const std::lock_guard lock{mutex_};
    if (!is_serving_) {
      // The last thread has let go of the mutex for good, but may still be freeing its buffers.
      thread_ = {};
      thread_ = std::jthread{[this] { serve(); }};
      is_serving_ = true;
    }
    waiting_.push_back(upload);
  }

  // Returns once the thread is not using the upload, and never will.
  void remove(Upload* upload) {
    std::unique_lock lock{mutex_};
    std::erase(waiting_, upload);
    moved_on_.wait(lock, [&] { return current_ != upload; });
  }

 private:
  void serve() {
    std::vector<Upload::Sender> senders;  // Pinning is slow, so one upload's buffers serve the next.
    while (Upload* upload = take_next()) upload->run(senders);
  }

  Upload* take_next() {
    const std::lock_guard lock{mutex_};
    is_serving_ = !waiting_.empty();
    current_ = is_serving_ ? waiting_.front() : nullptr;
    if (is_serving_) waiting_.pop_front();
    moved_on_.notify_all();
    return current_;
  }

  std::mutex mutex_;
  std::condition_variable moved_on_;
  std::deque<Upload*> waiting_;
  Upload* current_ = nullptr;
  bool is_serving_ = false;
  std::jthread thread_;  // It is declared last, so that it is joined before the other members go.
};

Upload::Upload(const backend::Source& source, std::span<const std::uint64_t> picked, const Rows& rows,
               int ordinal, const DeviceOptions& options)
    : source_{source},
      picked_{picked},
      has_budget_{options.memory_bytes != 0},
      rows_{rows},
      ordinal_{ordinal},
      chunk_rows_{std::min(rows.count, rows_in_a_chunk(rows, options))},
      parallel_{std::min(threads_for(options.threads), kMaxSenders)},
      queue_{UploadQueue::of(ordinal)},
      has_arrived_(kernels::ceil_div(rows.count, chunk_rows_)) {
  queue_->add(this);
}

Upload::~Upload() {
  is_cancelled_ = true;
  queue_->remove(this);
}

std::uint32_t Upload::wait_for(std::uint32_t wanted) {
  std::unique_lock lock{mutex_};
  const auto arrived = [&] { return std::min<std::size_t>(leading_chunks_ * chunk_rows_, rows_.count); };
  progress_.wait(lock, [&] { return failure_ || arrived() >= wanted; });
  if (arrived() < wanted) std::rethrow_exception(failure_);
  return static_cast<std::uint32_t>(arrived());
}

double Upload::seconds() const {
  const std::lock_guard lock{mutex_};
  return seconds_;
}

void Upload::run(std::vector<Sender>& senders) {
  try {
    senders.resize(std::max<std::size_t>(senders.size(), parallel_.size()));
    for (Sender& sender : senders) sender.is_fresh = true;
    stopwatch_ = {};
    parallel_.for_each(has_arrived_.size(), [&](std::size_t index, unsigned thread) {
      if (!is_cancelled_) send_chunk(index, senders[thread]);
    });
  } catch (...) {
    senders.clear();  // A stream that has failed may still be reading its buffer.
    const std::lock_guard lock{mutex_};
    failure_ = std::current_exception();
    progress_.notify_all();
  }
}

void Upload::send_chunk(std::size_t index, Sender& sender) {
  const Stream& stream = sender.stream ? *sender.stream : sender.stream.emplace(ordinal_);
  static_cast<void>(stream.enter());  // This thread of the pool may last have served another device.
  const std::size_t pitch = pitch_bytes(rows_);
  const auto begin = static_cast<std::uint32_t>(index * chunk_rows_);
  const RowRun chunk{begin, std::min(begin + chunk_rows_, rows_.count)};
  const std::size_t bytes = (chunk.end - chunk.begin) * pitch;
  std::byte* staged = sender.buffer.hold(chunk_rows_ * pitch);
  // Staging leaves the padding of each row alone, so it is cleared once for each upload.
  if (std::exchange(sender.is_fresh, false) && rows_.pitch != rows_.dims)
    std::memset(staged, 0, sender.buffer.bytes());
  picked_.empty() ? stage_chunk(source_, segments_, rows_, chunk, staged) : stage_picked(chunk, staged);
  stream.upload(stored_values(rows_) + chunk.begin * pitch, staged, bytes);
  stream.finish();

  const std::lock_guard lock{mutex_};
  has_arrived_[index] = true;
  while (leading_chunks_ < has_arrived_.size() && has_arrived_[leading_chunks_]) ++leading_chunks_;
  seconds_ = stopwatch_.seconds();
  progress_.notify_all();
}

// Single rows are far quicker to read through the mapping, but that brings in the pages around them.
void Upload::stage_picked(RowRun chunk, std::byte* staged) const {
  for (const std::uint64_t row : picked_.subspan(chunk.begin, chunk.size())) {
    RowBlock block = segments_.locate(row, 1).values;
    if (!has_budget_) {
      block.check();
      block.file = nullptr;
    }
    stage_block(block, rows_, std::exchange(staged, staged + pitch_bytes(rows_)));
  }
}

void upload_unpinned(const Stream& stream, void* device, const void* host, std::size_t bytes) {
  static_cast<void>(stream.enter());
  const bool stages = kCopiesPinTheirSource && bytes > kChunkTargetBytes / 2;
  const std::size_t chunk_bytes = stages ? kChunkTargetBytes : bytes;
  PinnedBuffer buffer;
  for (std::size_t first = 0; first < bytes; first += chunk_bytes) {
    const std::size_t count = std::min(chunk_bytes, bytes - first);
    const std::byte* chunk = static_cast<const std::byte*>(host) + first;
    if (stages) chunk = static_cast<std::byte*>(std::memcpy(buffer.hold(count), chunk, count));
    stream.upload(static_cast<std::byte*>(device) + first, chunk, count);
    stream.finish();
  }
}

void expect_row_count(std::uint64_t rows) {
  if (rows > kMaxRows)
    throw device_error(fmt::format("{}: a GPU takes at most {} rows", kBackendName, kMaxRows));
}

}  // namespace hrxdb::gpu
