// project: the products of unit vectors with a head's directions, in FP32, as contract/head.h allows for.
//
// Work    For many vectors, a block takes 128 of them and 64 directions, and each thread keeps 8 x 4 sums.
//         For a few queries, a block takes one and a panel of directions, and its teams split the dimensions.
// Tail    Vectors past the last repeat it, and are not written. Directions past the last are zeros.
// Limit   The rate of FP32 multiply-adds; for a few queries, latency.
#include "kernels/gpu/exact_rows.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;
using kernels::kPanelDirections;

constexpr unsigned kThreads = 256;
constexpr unsigned kBlockVectors = 128;
constexpr unsigned kBlockDirections = 2 * kPanelDirections;
constexpr unsigned kStepValues = 2 * kSumsPerLane;
constexpr unsigned kThreadVectors = 8;
constexpr unsigned kThreadDirections = 4;

constexpr unsigned kQueryThreads = 512;
constexpr std::uint32_t kMostQueriesAlone = 256;

// Vectors of any type, padded with zeros to a pitch that is a multiple of kSumsPerLane.
template <typename Value>
struct ProjectJob {
  const Value* values;
  const double* squares;  // Of the first vector.
  std::uint32_t squares_stride;
  std::uint32_t count;
  std::uint32_t dims;
  std::uint32_t pitch;
  std::uint32_t length;
  SketchBasis basis;

  [[nodiscard]] HRXDB_DEVICE double shrink(std::size_t vector) const {
    const double sum = squares[vector * squares_stride];
    return sum > 0 ? 1 / std::sqrt(sum) : 0;
  }
  [[nodiscard]] HRXDB_DEVICE const float* line(std::uint32_t direction, std::uint32_t i) const {
    return basis.directions + (std::size_t{direction} / kPanelDirections * dims + i) * kPanelDirections +
           direction % kPanelDirections;
  }
};

// The norm of FP16 values has a reciprocal that FP32 holds, which spares the slow conversions to FP64.
HRXDB_DEVICE float scaled(std::uint16_t half, double shrink) {
  return from_half(half) * static_cast<float>(shrink);
}
HRXDB_DEVICE float scaled(double value, double shrink) { return static_cast<float>(value * shrink); }

template <typename Value>
__global__ void __launch_bounds__(kThreads) tile_kernel(const ProjectJob<Value> job) {
  __shared__ float4 vector_values[kStepValues][kBlockVectors / 4 + 1];
  __shared__ float4 direction_values[kStepValues][kBlockDirections / 4];
  const std::uint32_t columns = ceil_div(job.length, kBlockDirections);
  const std::uint32_t first_vector = blockIdx.x / columns * kBlockVectors;
  const unsigned across = threadIdx.x % (kBlockDirections / kThreadDirections);
  const unsigned down = threadIdx.x / (kBlockDirections / kThreadDirections);
  const std::uint32_t direction = blockIdx.x % columns * kBlockDirections + across * kThreadDirections;

  // Two threads stage each vector's values of a step, and each thread four values of the directions.
  const unsigned staged = threadIdx.x % kBlockVectors;
  const unsigned half = threadIdx.x / kBlockVectors * kSumsPerLane;
  const std::size_t vector = smaller(first_vector + staged, job.count - 1);
  const double shrink = job.shrink(vector);

  float sums[kThreadVectors][kThreadDirections] = {};
  for (std::uint32_t first = 0; first < job.dims; first += kStepValues) {
    LaneValues<Value> loaded{};
    if (first + half < job.pitch)
      loaded = *reinterpret_cast<const LaneValues<Value>*>(job.values + vector * job.pitch + first + half);
    float4 four{0, 0, 0, 0};
    if (direction < job.length && first + down < job.dims)
      four = *reinterpret_cast<const float4*>(job.line(direction, first + down));
    __syncthreads();
    direction_values[down][across] = four;
#pragma unroll
    for (unsigned i = 0; i < kSumsPerLane; ++i)
      reinterpret_cast<float*>(vector_values[half + i])[staged] = scaled(loaded.at[i], shrink);
    __syncthreads();

#pragma unroll
    for (unsigned i = 0; i < kStepValues; ++i) {
      const float4 low = vector_values[i][2 * down];
      const float4 high = vector_values[i][2 * down + 1];
      const float4 d = direction_values[i][across];
      const float own_vectors[] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
      const float own_directions[] = {d.x, d.y, d.z, d.w};
#pragma unroll
      for (unsigned j = 0; j < kThreadVectors * kThreadDirections; ++j) {
        float& sum = sums[j / kThreadDirections][j % kThreadDirections];
        sum = std::fma(own_vectors[j / kThreadDirections], own_directions[j % kThreadDirections], sum);
      }
    }
  }

#pragma unroll
  for (unsigned v = 0; v < kThreadVectors; ++v) {
    const std::size_t own = first_vector + down * kThreadVectors + v;
    if (own >= job.count || direction >= job.length) continue;
    *reinterpret_cast<float4*>(job.basis.heads + own * job.length + direction) = {sums[v][0], sums[v][1],
                                                                                  sums[v][2], sums[v][3]};
  }
}

__global__ void __launch_bounds__(kQueryThreads) alone_kernel(const ProjectJob<double> job) {
  constexpr unsigned kTeams = kQueryThreads / kTeamLanes;
  static_assert(kPanelDirections == kTeamLanes);
  __shared__ float partial_sums[kTeams][kTeamLanes];
  const std::uint32_t panels = job.length / kPanelDirections;
  const std::size_t query = blockIdx.x / panels;
  const std::uint32_t direction = blockIdx.x % panels * kPanelDirections + lane_index();
  const double shrink = job.shrink(query);

  float sum = 0;
#pragma unroll 24
  for (std::uint32_t i = team_index(); i < job.dims; i += kTeams)
    sum = std::fma(scaled(job.values[query * job.pitch + i], shrink), *job.line(direction, i), sum);
  partial_sums[team_index()][lane_index()] = sum;
  __syncthreads();
  if (team_index() != 0) return;
  for (unsigned team = 1; team < kTeams; ++team) sum += partial_sums[team][lane_index()];
  job.basis.heads[query * job.length + direction] = sum;
}

template <typename Value>
void launch_tiles(Queue queue, const ProjectJob<Value>& job) {
  const std::size_t blocks =
      std::size_t{ceil_div(job.count, kBlockVectors)} * ceil_div(job.length, kBlockDirections);
  launch(tile_kernel<Value>, {blocks, kThreads}, queue, job);
}

}  // namespace

void project_rows(Queue queue, const Rows& rows, SketchBasis basis, std::uint32_t length) {
  with_values(rows, [&]<typename Value>(const Value* values) {
    launch_tiles<Value>(queue, {values, rows.squares, 1, rows.count, rows.dims, rows.pitch, length, basis});
  });
}

void project_queries(Queue queue, const Search& search) {
  static_assert(offsetof(QueryState, squares) == 0);
  const ProjectJob<double> job{search.query_doubles,
                               reinterpret_cast<const double*>(search.states),
                               sizeof(QueryState) / sizeof(double),
                               search.query_count,
                               search.rows.dims,
                               search.rows.pitch,
                               search.encoded.code_length,
                               search.basis};
  if (job.count > kMostQueriesAlone) return launch_tiles(queue, job);
  launch(alone_kernel, {std::size_t{job.count} * (job.length / kPanelDirections), kQueryThreads}, queue, job);
}

}  // namespace hrxdb::gpu
