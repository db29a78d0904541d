// The best k scores of each row of a matrix, in a single pass. One block serves one row.
//
// Scores that reach a floor gather in a buffer. When it overflows, the best k stay, the floor rises to the
// worst of them, and the scores that found no slot are offered again.
//
// Exact   A score is dropped only once k better keys are in the buffer.
// Limit   Memory bandwidth, given enough rows: while one block selects, its neighbours load.
#include "kernels/contract/top_k.h"
#include "kernels/gpu/block.h"
#include "kernels/gpu/top_k.h"

namespace hrxdb::gpu {
namespace {

constexpr unsigned kLoadsInFlight = 4;
constexpr unsigned kOwnScores = kLoadsInFlight * kScoresPerLoad;
[[maybe_unused]] constexpr unsigned kResidentThreads = 1536;  // On each processor. This caps the registers.

// A thread's share of one step along the row. In a set of its scores, bit i stands for scores[i].
struct ThreadScores {
  float scores[kOwnScores];
  std::uint32_t first_column;

  HRXDB_DEVICE std::uint32_t column(unsigned i) const {
    return first_column + i / kScoresPerLoad * kScoresPerLoad * blockDim.x + i % kScoresPerLoad;
  }

  HRXDB_DEVICE std::uint32_t reaching(float floor) const {
    std::uint32_t set = 0;
#pragma unroll
    for (unsigned i = 0; i < kOwnScores; ++i) set |= scores[i] >= floor ? 1U << i : 0;
    return set;
  }
};

template <bool kAligned>
HRXDB_DEVICE ThreadScores load_share(const TopK& job, std::uint32_t step_column) {
  const float* row = job.scores + std::size_t{blockIdx.x} * job.pitch;
  ThreadScores share;
  share.first_column = step_column + threadIdx.x * kScoresPerLoad;
#pragma unroll
  for (unsigned i = 0; !kAligned && i < kOwnScores; ++i)
    share.scores[i] = share.column(i) < job.width ? row[share.column(i)] : kernels::kNotANumber;
#pragma unroll
  for (unsigned i = 0; kAligned && i < kOwnScores; i += kScoresPerLoad) {
    uint4 bits{~0U, ~0U, ~0U, ~0U};  // NaN.
    if (share.column(i) < job.width) bits = load_once(reinterpret_cast<const uint4*>(row + share.column(i)));
    share.scores[i] = kernels::bits_as<float, std::uint32_t>(bits.x);
    share.scores[i + 1] = kernels::bits_as<float, std::uint32_t>(bits.y);
    share.scores[i + 2] = kernels::bits_as<float, std::uint32_t>(bits.z);
    share.scores[i + 3] = kernels::bits_as<float, std::uint32_t>(bits.w);
  }
  return share;
}

// Appends a set of scores with a single atomic, and returns those that found no slot.
HRXDB_DEVICE std::uint32_t append(const ThreadScores& share, std::uint32_t set, Key* keys,
                                  std::uint32_t slots, std::uint32_t* count) {
  if (set == 0) return 0;
  std::uint32_t slot = atomicAdd(count, static_cast<std::uint32_t>(__popc(set)));
#pragma unroll
  for (unsigned i = 0; i < kOwnScores; ++i) {
    if ((set & 1U << i) == 0 || slot >= slots) continue;
    keys[slot++] = kernels::score_key(share.scores[i], share.column(i));
    set ^= 1U << i;
  }
  return set;
}

template <bool kSharedBuffer, bool kAligned>
__global__ void __launch_bounds__(kMaxTopKThreads, kResidentThreads / kMaxTopKThreads)
    top_k_kernel(const TopK job) {
  __shared__ BlockScratch scratch;
  __shared__ std::uint32_t count;
  // Successive appends alternate between two flags, so a thread can run one ahead and one barrier is enough.
  __shared__ bool overflowed[2];
  Key* keys = kSharedBuffer ? reinterpret_cast<Key*>(launch_shared)
                            : job.buffers + std::size_t{blockIdx.x} * job.slots;
  if (threadIdx.x == 0) {
    count = 0;
    overflowed[0] = overflowed[1] = false;
  }
  __syncthreads();

  float next_floor = kernels::kLowestScore;
  unsigned turn = 0;
  for (std::uint32_t column = 0; column < job.width; column += kOwnScores * blockDim.x) {
    float floor = next_floor;
    for (std::uint32_t waiting = ~0U;;) {
      // Loading again is rare, and leaves the registers to keep_best().
      const ThreadScores share = load_share<kAligned>(job, column);
      waiting = append(share, waiting & share.reaching(floor), keys, job.slots, &count);
      turn ^= 1;
      if (waiting != 0) overflowed[turn] = true;
      __syncthreads();
      if (!overflowed[turn]) break;

      const Key worst = keep_best(keys, job.slots, job.k, scratch);
      floor = kernels::key_value(worst);  // Within this step, an equal score may have a lower column.
      next_floor = kernels::next_score(worst);
      if (threadIdx.x == 0) {
        count = job.k;
        overflowed[turn] = false;
      }
      __syncthreads();
    }
  }

  if (count > job.k) keep_best(keys, count, job.k, scratch);
  const std::uint32_t kept = smaller(count, job.k);
  sort_keys(keys, kept);
  Key* best = job.best + std::size_t{blockIdx.x} * job.k;
  for (std::uint32_t i = threadIdx.x; i < job.k; i += blockDim.x) best[i] = i < kept ? keys[i] : 0;
}

__global__ void __launch_bounds__(kMaxTopKThreads) read_scores_kernel(const TopK job, std::uint32_t* sink) {
  std::uint32_t reached = 0;
  for (std::uint32_t column = 0; column < job.width; column += kOwnScores * blockDim.x)
    reached |= load_share<true>(job, column).reaching(-kernels::kLowestScore);
  if (reached != 0) *sink = reached;
}

// A block for each row. Each part of the grid gets a job of its own, as top_k_kernel has no register to spare
// for a GridPart.
template <typename Kernel, typename... Arguments>
void launch_rows(Kernel kernel, std::size_t shared_bytes, Queue queue, const TopK& job,
                 Arguments... arguments) {
  for_each_part({job.rows, job.threads, shared_bytes}, queue, [&](LaunchGrid grid, GridPart part) {
    const std::size_t first = part.first_block;
    TopK own = job;
    own.scores += first * job.pitch;
    if (own.best != nullptr) own.best += first * job.k;
    if (own.buffers != nullptr && job.slots > kMaxSharedSlots) own.buffers += first * job.slots;
    launch(kernel, grid, queue, own, arguments...);
  });
}

}  // namespace

void select_top_k(Queue queue, const TopK& job) {
  const bool aligned = (job.width | job.pitch) % kScoresPerLoad == 0 &&
                       reinterpret_cast<std::uintptr_t>(job.scores) % sizeof(uint4) == 0;
  if (job.slots <= kMaxSharedSlots) {
    launch_rows(aligned ? top_k_kernel<true, true> : top_k_kernel<true, false>, job.slots * sizeof(Key),
                queue, job);
  } else {
    launch_rows(aligned ? top_k_kernel<false, true> : top_k_kernel<false, false>, 0, queue, job);
  }
}

void read_scores(Queue queue, const TopK& job, std::uint32_t* sink) {
  launch_rows(read_scores_kernel, 0, queue, job, sink);
}

}  // namespace hrxdb::gpu
