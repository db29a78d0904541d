// The stream API's kernels, declared in stream_api.h. None does enough work to need tuning.
#include "kernels/gpu/stream_api.h"

#include "kernels/gpu/each.h"
#include "kernels/gpu/team.h"

namespace hrxdb::gpu {
namespace {

using kernels::bits_as;
using kernels::HitArrays;
using kernels::kNotANumber;

HRXDB_DEVICE float value_at(const GpuMatrix& matrix, std::uint64_t row, std::uint32_t column) {
  const void* values = static_cast<const std::byte*>(matrix.values) + row * matrix.stride_bytes;
  switch (matrix.dtype) {
    case DType::kF16: return from_half(static_cast<const std::uint16_t*>(values)[column]);
    case DType::kBF16:
      return bits_as<float>(std::uint32_t{static_cast<const std::uint16_t*>(values)[column]} << 16);
    case DType::kF64: return static_cast<float>(static_cast<const double*>(values)[column]);
    case DType::kU8: return static_cast<const std::uint8_t*>(values)[column];
    case DType::kI8: return static_cast<const std::int8_t*>(values)[column];
    default: return static_cast<const float*>(values)[column];
  }
}

HRXDB_DEVICE bool is_finite(float value) { return std::fabs(value) <= kernels::kLargestFloat; }

// One team for each query.
__global__ void import_kernel(const QueryImport job) {
  const std::uint32_t dims = job.queries.columns;
  for (std::size_t query = team_in_grid(); query < job.queries.rows; query += teams_in_grid()) {
    float* values = job.values + query * dims;
    bool bad = false;
    bool nonzero = !kernels::is_cosine(job.metric);
    for (std::uint32_t i = lane_index(); i < dims; i += kTeamLanes) {
      const float value = job.queries.values != nullptr ? value_at(job.queries, query, i) : kNotANumber;
      values[i] = value;
      bad |= !is_finite(value);
      nonzero |= value != 0;
    }
    const GpuStatus status = team_ballot(bad) != 0       ? GpuStatus::kNotFinite
                             : team_ballot(nonzero) == 0 ? GpuStatus::kZero
                                                         : GpuStatus::kOk;
    for (std::uint32_t i = lane_index(); status != GpuStatus::kOk && i < dims; i += kTeamLanes) values[i] = 1;
    if (lane_index() != 0) continue;
    job.bands[query] = job.band;
    if (job.statuses != nullptr) job.statuses[query] = status;
  }
}

// One query's lists.
struct Merge {
  const SegmentLists& lists;
  const HitArrays& hits;
  std::size_t query;

  [[nodiscard]] HRXDB_DEVICE const Key* list(std::uint32_t segment) const {
    return lists.keys + (std::size_t{segment} * hits.queries + query) * lists.pitch;
  }
  [[nodiscard]] HRXDB_DEVICE std::uint64_t count_from(std::uint32_t segment, Key least) const {
    return kernels::count_up_to(~least, hits.width,
                                [keys = list(segment)](std::uint64_t i) { return ~keys[i]; });
  }
  // How many hits of the other segments come before this one. An earlier segment has the lower rows.
  [[nodiscard]] HRXDB_DEVICE std::uint64_t overtaken(std::uint32_t segment, Key key) const {
    const Key tying = key >> 32 << 32;
    std::uint64_t count = 0;
    for (std::uint32_t other = 0; other < lists.segments; ++other) {
      if (other != segment) count += count_from(other, other < segment ? tying : tying + (Key{1} << 32));
    }
    return count;
  }
};

// One block for each query. Each hit finds its own place.
__global__ void publish_kernel(const GridPart part, const SegmentLists lists, const HitArrays hits) {
  __shared__ std::uint32_t overflowed;
  const std::size_t query = part.block();
  const Merge merge{lists, hits, query};
  std::uint64_t* rows = hits.rows + query * hits.width;
  float* scores = hits.scores + query * hits.width;
  GpuStatus status = lists.of_a_search ? hits.statuses[query] : GpuStatus::kOk;
  if (threadIdx.x == 0) overflowed = 0;
  __syncthreads();

  std::uint64_t count = 0;
  for (std::uint32_t segment = 0; segment < lists.segments; ++segment) {
    const std::uint64_t length = merge.count_from(segment, 1);
    for (std::uint32_t i = threadIdx.x; i < length; i += blockDim.x) {
      const Key key = merge.list(segment)[i];
      const std::uint64_t place = i + merge.overtaken(segment, key);
      if (place >= hits.width) break;
      rows[place] = (lists.first_rows != nullptr ? lists.first_rows[segment] : 0) + kernels::key_row(key);
      scores[place] = kernels::oriented(lists.metric, kernels::key_value(key));
      if (lists.of_a_search && !is_finite(kernels::key_value(key))) atomicOr(&overflowed, 1U);
    }
    count += length;
  }
  __syncthreads();

  if (status == GpuStatus::kOk && overflowed != 0) status = GpuStatus::kOverflow;
  count = status == GpuStatus::kOk ? smaller<std::uint64_t>(count, hits.width) : 0;
  for (std::uint64_t i = count + threadIdx.x; i < hits.width; i += blockDim.x) {
    rows[i] = kNoRow;
    scores[i] = kNotANumber;
  }
  if (threadIdx.x != 0) return;
  hits.counts[query] = count;
  hits.statuses[query] = status;
}

HRXDB_DEVICE void store_value(const GpuGather& job, std::uint64_t row, std::uint32_t column, float value) {
  void* values = static_cast<std::byte*>(job.values) + row * job.stride_bytes;
  switch (job.dtype) {
    case DType::kF16: static_cast<std::uint16_t*>(values)[column] = to_half(value); break;
    case DType::kU8:
      static_cast<std::uint8_t*>(values)[column] = value >= 0 ? kernels::byte_of(value) : 0;
      break;
    default: static_cast<float*>(values)[column] = value;
  }
}

// One team for each wanted row.
__global__ void gather_kernel(const GpuSegment segment, bool is_last, const GpuGather job) {
  for (std::size_t index = team_in_grid(); index < job.count; index += teams_in_grid()) {
    if (job.rows[index] < segment.first_row) continue;
    const std::uint64_t row = job.rows[index] - segment.first_row;
    const bool held = row < segment.vectors.rows;
    if (!held && !is_last) continue;
    const double squares = held && job.normalize ? segment.squared_norms[row] : 0;
    const double length = squares != 0 ? std::sqrt(squares) : 1;
    for (std::uint32_t i = lane_index(); i < segment.vectors.columns; i += kTeamLanes) {
      const float value = held ? value_at(segment.vectors, row, i) : kNotANumber;
      store_value(job, index, i, job.normalize ? static_cast<float>(value / length) : value);
    }
  }
}

__global__ void padding_kernel(const Rows rows, std::uint32_t* first) {
  for_each_index(rows.count, [&](std::uint32_t row) {
    with_row(rows, row, [&](const auto* values) {
      for (std::uint32_t i = rows.dims; i < rows.pitch; ++i) {
        if (widen(values[i]) != 0) atomicMin(first, row);
      }
    });
  });
}

HRXDB_DEVICE void mark(const RowSetUpdate& update, std::uint64_t row) {
  if (row >= update.size) return;
  const Key bit = Key{1} << row % 64;
  if (update.marked) {
    atomicOr(atomic(update.words + row / 64), bit);
  } else {
    atomicAnd(atomic(update.words + row / 64), ~bit);
  }
}

__global__ void mark_kernel(const std::uint64_t* rows, std::uint64_t count, const RowSetUpdate update) {
  for (std::uint64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += gridDim.x * blockDim.x)
    mark(update, rows[i]);
}

__global__ void mark_inline_kernel(const InlineRows listed, const RowSetUpdate update) {
  if (threadIdx.x < listed.count) mark(update, listed.rows[threadIdx.x]);
}

__global__ void rank_kernel(const Array values, std::uint64_t* ranks) {
  for_each_index(static_cast<std::uint32_t>(values.size), [&](std::uint32_t i) {
    ranks[i] = bytes_of(values.type) == 4 ? kernels::rank_at<std::uint32_t>(values, i)
                                          : kernels::rank_at<std::uint64_t>(values, i);
  });
}

HRXDB_DEVICE std::uint64_t widened(std::uint64_t rank, kernels::Scalar type) {
  if (bytes_of(type) == 8) return kernels::bits_of_rank(rank, type);
  const std::uint32_t bits = kernels::bits_of_rank(static_cast<std::uint32_t>(rank), type);
  if (is_float(type)) return bits_as<std::uint64_t>(double{bits_as<float>(bits)});
  return is_signed_integer(type) ? static_cast<std::uint64_t>(static_cast<std::int32_t>(bits)) : bits;
}

__global__ void widen_kernel(std::uint64_t* ranks, std::uint32_t count, kernels::Scalar type) {
  for_each_index(count, [&](std::uint32_t i) { ranks[i] = widened(ranks[i], type); });
}

}  // namespace

void import_queries(Queue queue, const QueryImport& job) {
  launch(import_kernel, grid_for(queue, job.queries.rows * kTeamLanes), queue, job);
}

void publish_hits(Queue queue, const SegmentLists& lists, const HitArrays& hits) {
  launch_in_parts(publish_kernel, {hits.queries, hits.width > 256 ? 512U : 64U}, queue, lists, hits);
}

void gather_segment(Queue queue, const GpuSegment& segment, bool is_last, const GpuGather& job) {
  launch(gather_kernel, grid_for(queue, job.count * kTeamLanes), queue, segment, is_last, job);
}

void find_unpadded_row(Queue queue, const Rows& rows, std::uint32_t* first) {
  launch(padding_kernel, grid_for(queue, rows.count), queue, rows, first);
}

void mark_rows(Queue queue, const std::uint64_t* rows, std::uint64_t count, RowSetUpdate update) {
  launch(mark_kernel, grid_for(queue, count), queue, rows, count, update);
}

void mark_rows(Queue queue, const InlineRows& listed, RowSetUpdate update) {
  launch(mark_inline_kernel, {1, InlineRows::kRoom}, queue, listed, update);
}

void load_small_kernels() {
  const auto load = [](auto kernel) {
    hipFuncAttributes attributes{};
    check(hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(kernel)), "load a kernel");
  };
  load(publish_kernel);
  load(gather_kernel);
  load(mark_kernel);
  load(mark_inline_kernel);
}

void rank_values(Queue queue, const Array& values, std::uint64_t* ranks) {
  launch(rank_kernel, grid_for(queue, values.size), queue, values, ranks);
}

void widen_ranks(Queue queue, std::uint64_t* ranks, std::uint64_t count, kernels::Scalar type) {
  launch(widen_kernel, grid_for(queue, count), queue, ranks, static_cast<std::uint32_t>(count), type);
}

}  // namespace hrxdb::gpu
