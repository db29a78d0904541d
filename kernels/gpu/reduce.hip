// Histograms and reductions. Both end in integer atomics, so the order in which threads run changes nothing.
#include "kernels/gpu/each.h"

namespace hrxdb::gpu {
namespace {

using kernels::Reduction;

constexpr std::uint32_t kMaxSharedBins = 4096;

// A block counts in shared memory, if the bins fit.
template <typename Word>
__global__ void histogram_kernel(const Array values, const kernels::Bins bins, std::uint64_t* counts) {
  __shared__ std::uint32_t own[kMaxSharedBins];
  const std::uint32_t own_bins = bins.count <= kMaxSharedBins ? bins.count : 0;
  for (std::uint32_t bin = threadIdx.x; bin < own_bins; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
  const auto bin_of = [&](std::uint32_t i) { return bins.of<Word>(values, i); };
  for_each_loaded(length_of(values), bin_of, [&](std::uint32_t /*i*/, std::uint64_t bin) {
    if (bin < own_bins) {
      atomicAdd(&own[bin], 1U);
    } else if (bin < bins.count) {
      atomicAdd(atomic(counts + bin), Key{1});
    }
  });
  __syncthreads();
  for (std::uint32_t bin = threadIdx.x; bin < own_bins; bin += blockDim.x) {
    if (own[bin] != 0) atomicAdd(atomic(counts + bin), Key{own[bin]});
  }
}

// A sum, minimum or maximum. If `extremes` is given, it finds the first position of each run's extreme value.
struct Fold {
  kernels::Reduce job;
  const std::uint64_t* extremes = nullptr;

  template <typename Word>
  [[nodiscard]] HRXDB_DEVICE std::uint64_t term(Word word, std::uint32_t i, std::uint64_t run) const {
    if (extremes == nullptr) return job.term(word);
    return job.term(word) == extremes[run] ? i : UINT64_MAX;
  }

  [[nodiscard]] HRXDB_DEVICE std::uint64_t over_team(std::uint64_t own) const {
    if (job.reduction == Reduction::kSum) return team_sum(Key{own});
    return job.reduction == Reduction::kMax ? team_max(Key{own}) : ~team_max(~Key{own});
  }

  HRXDB_DEVICE void merge(std::uint64_t run, std::uint64_t part) const {
    if (part == identity_of(job.reduction)) return;
    Key* result = atomic(job.results + run);
    if (job.reduction == Reduction::kSum) atomicAdd(result, Key{part});
    if (job.reduction == Reduction::kMin) atomicMin(result, Key{part});
    if (job.reduction == Reduction::kMax) atomicMax(result, Key{part});
  }
};

// Limit: memory bandwidth.
template <typename Word>
__global__ void fold_all_kernel(const Fold fold) {
  __shared__ std::uint64_t parts[kArrayThreads / kTeamLanes];
  const kernels::Reduce& job = fold.job;
  std::uint64_t own = identity_of(job.reduction);
  const auto load = [&](std::uint32_t i) { return job.values.word<Word>(i); };
  for_each_loaded(length_of(job.values), load, [&](std::uint32_t i, Word word) {
    own = combine(job.reduction, own, fold.term(word, i, 0));
  });
  own = fold.over_team(own);
  if (lane_index() == 0) parts[team_index()] = own;
  __syncthreads();
  if (threadIdx.x != 0) return;
  for (unsigned team = 1; team < teams_in_block(); ++team) own = combine(job.reduction, own, parts[team]);
  fold.merge(0, own);
}

// Threads take values rather than runs, so that one long run is no slower than many short ones. A team that
// lies within one run needs only one atomic.
template <typename Word>
__global__ void fold_runs_kernel(const Fold fold) {
  const kernels::Reduce& job = fold.job;
  const std::uint32_t length = length_of(job.values);
  for (std::size_t first = team_in_grid() * kTeamLanes; first < length;
       first += teams_in_grid() * kTeamLanes) {
    const auto i = static_cast<std::uint32_t>(first + lane_index());
    const auto run = static_cast<std::uint32_t>(job.run_of(smaller(i, length - 1)));
    std::uint64_t own = identity_of(job.reduction);
    if (i < length && run < length_of(job.run_ends)) own = fold.term(job.values.word<Word>(i), i, run);
    const bool one_run = team_ballot(run != team_read(run, 0)) == 0;
    if (one_run) own = fold.over_team(own);
    if (!one_run || lane_index() == 0) fold.merge(run, own);
  }
}

std::uint64_t result_count(const kernels::Reduce& job) { return job.by_run() ? job.run_ends.size : 1; }

void run_fold(Queue queue, const Fold& fold) {
  const kernels::Reduce& job = fold.job;
  fill(queue, job.results, result_count(job), identity_of(job.reduction));
  with_word(job.values.type, [&](auto word) {
    if (job.by_run()) {
      launch(fold_runs_kernel<decltype(word)>, grid_for(queue, job.values.size), queue, fold);
    } else {
      launch(fold_all_kernel<decltype(word)>, grid_for_loading(queue, job.values.size), queue, fold);
    }
  });
}

}  // namespace

void histogram(Queue queue, const Array& values, kernels::Bins bins, std::uint64_t* counts) {
  fill(queue, counts, bins.count);
  with_word(values.type, [&](auto word) {
    launch(histogram_kernel<decltype(word)>, grid_for_loading(queue, values.size), queue, values, bins,
           counts);
  });
}

std::size_t reduce_scratch_bytes(const kernels::Reduce& job) {
  return finds_position(job.reduction) ? result_count(job) * sizeof(std::uint64_t) : 0;
}

void reduce(Queue queue, const kernels::Reduce& job, void* scratch) {
  if (!finds_position(job.reduction)) return run_fold(queue, {job});
  auto* extremes = static_cast<std::uint64_t*>(scratch);
  run_fold(queue, {{extreme_of(job.reduction), job.values, job.run_ends, extremes}});
  run_fold(queue, {{Reduction::kMin, job.values, job.run_ends, job.results}, extremes});
}

}  // namespace hrxdb::gpu
