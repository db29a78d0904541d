#include "backend/gpu/upload.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <utility>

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

void stage_chunk(const backend::Source& source, const Rows& rows, RowRun chunk, std::byte* staged) {
  std::uint64_t first = 0;
  for (const RowBlock& segment : source.segments) {
    const std::uint64_t begin = std::max<std::uint64_t>(first, chunk.begin);
    const std::uint64_t end = std::min<std::uint64_t>(first + segment.rows, chunk.end);
    if (begin < end) {
      stage_block(segment.slice(begin - first, end - begin), rows,
                  staged + (begin - chunk.begin) * pitch_bytes(rows));
    }
    first += segment.rows;
  }
  // On the device, a code's tiers lie together.
  staged += source.segments.front().row_bytes();
  for (const RowBlock& tier : source.later_tiers) {
    stage_block(tier.slice(chunk.begin, chunk.end - chunk.begin), rows, staged);
    staged += tier.row_bytes();
  }
}

// Puts `own` at the end of the device's line, and returns what was there.
std::shared_future<void> join_line(int ordinal, std::future<void> own) {
  static std::mutex mutex;
  static std::map<int, std::shared_future<void>> last;
  const std::lock_guard lock{mutex};
  return std::exchange(last[ordinal], std::move(own));
}

}  // namespace

Upload::Upload(const backend::Source& source, const Rows& rows, int ordinal, unsigned threads,
               std::uint32_t chunk_rows)
    : source_{source},
      rows_{rows},
      chunk_rows_{std::min(
          rows.count,
          chunk_rows != 0 ? chunk_rows : static_cast<std::uint32_t>(kChunkTargetBytes / pitch_bytes(rows)))},
      turn_{join_line(ordinal, all_claimed_.get_future())} {
  const unsigned count = std::min({threads != 0 ? threads : available_threads(), kMaxSenders,
                                   kernels::ceil_div(rows.count, chunk_rows_)});
  for (unsigned i = 0; i < count; ++i) threads_.emplace_back([this, ordinal] { send_chunks(ordinal); });
}

Upload::~Upload() {
  {
    const std::lock_guard lock{mutex_};
    cancelled_ = true;
  }
  threads_.clear();
}

std::uint32_t Upload::wait_for(std::uint32_t wanted) {
  std::unique_lock lock{mutex_};
  const auto arrived = [&] { return under_way_.empty() ? claimed_ : *under_way_.begin(); };
  progress_.wait(lock, [&] { return failure_ || arrived() >= wanted; });
  if (arrived() < wanted) std::rethrow_exception(failure_);
  return arrived();
}

double Upload::seconds() const {
  const std::lock_guard lock{mutex_};
  return seconds_;
}

void Upload::send_chunks(int ordinal) {
  try {
    const Stream stream{ordinal};
    const std::size_t pitch = pitch_bytes(rows_);
    PinnedBuffer buffer;
    std::byte* staged = buffer.hold(chunk_rows_ * pitch);
    if (rows_.pitch != rows_.dims) std::memset(staged, 0, buffer.bytes());
    std::byte* device = stored_values(rows_);

    if (turn_.valid()) turn_.wait();
    for (RowRun chunk = claim_chunk(); chunk.begin < chunk.end; chunk = claim_chunk()) {
      stage_chunk(source_, rows_, chunk, staged);
      stream.upload(device + chunk.begin * pitch, staged, (chunk.end - chunk.begin) * pitch);
      stream.finish();
      note_arrival(chunk);
    }
  } catch (...) {
    const std::lock_guard lock{mutex_};
    if (!failure_) failure_ = std::current_exception();
    pass_on_turn();
    progress_.notify_all();
  }
}

RowRun Upload::claim_chunk() {
  const std::lock_guard lock{mutex_};
  if (claimed_ == 0) stopwatch_ = {};
  if (cancelled_ || failure_ || claimed_ == rows_.count) {
    pass_on_turn();
    return {};
  }
  const RowRun chunk{claimed_, std::min(claimed_ + chunk_rows_, rows_.count)};
  claimed_ = chunk.end;
  under_way_.insert(chunk.begin);
  return chunk;
}

// The caller holds the mutex.
void Upload::pass_on_turn() {
  if (!std::exchange(has_passed_on_, true)) all_claimed_.set_value();
}

void Upload::note_arrival(RowRun chunk) {
  const std::lock_guard lock{mutex_};
  under_way_.erase(chunk.begin);
  seconds_ = stopwatch_.seconds();
  progress_.notify_all();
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

}  // namespace hrxdb::gpu
