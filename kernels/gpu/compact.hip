// Masks, and what they select: compaction, gathering and run-length encoding.
//
// CUB's and rocPRIM's selection and run-length encoding take their counts from the host, and a flag for each
// value. A mask needs only a prefix sum of one number for every 2,048 values.
#include "kernels/gpu/each.h"

namespace hrxdb::gpu {
namespace {

constexpr std::uint32_t kStepValues = kTeamLanes * kValuesInFlight;  // What a team loads at once.
constexpr std::uint32_t kSpanValues = kTeamLanes * 64;               // A word of a mask for each lane.

template <typename Word>
struct Passes {
  kernels::Predicate predicate;

  HRXDB_DEVICE bool operator()(const Array& values, std::uint32_t i) const {
    return predicate.passes(kernels::rank_at<Word>(values, i));
  }
};

template <typename Word>
struct StartsRun {
  HRXDB_DEVICE bool operator()(const Array& values, std::uint32_t i) const {
    return i == 0 || kernels::rank_at<Word>(values, i) != kernels::rank_at<Word>(values, i - 1);
  }
};

// A team's ballot is half a word of the mask.
template <typename Test>
__global__ void mask_kernel(const Array values, const Test test, std::uint64_t* mask) {
  const std::uint32_t length = length_of(values);
  const std::size_t halves = 2 * kernels::mask_words(values.size);
  for (std::size_t step = team_in_grid(); step * kValuesInFlight < halves; step += teams_in_grid()) {
    const auto first = static_cast<std::uint32_t>(step * kStepValues + lane_index());
    bool passed[kValuesInFlight] = {};
    if (length != 0) {
#pragma unroll
      for (unsigned j = 0; j < kValuesInFlight; ++j)
        passed[j] = test(values, smaller(first + j * kTeamLanes, length - 1));
    }
    std::uint32_t own = 0;
#pragma unroll
    for (unsigned j = 0; j < kValuesInFlight; ++j) {
      const std::uint32_t votes = team_ballot(passed[j] && first + j * kTeamLanes < length);
      if (lane_index() == j) own = votes;
    }
    const std::size_t half = step * kValuesInFlight + lane_index();
    if (lane_index() < kValuesInFlight && half < halves) reinterpret_cast<std::uint32_t*>(mask)[half] = own;
  }
}

template <typename Test>
void mask_where(Queue queue, const Array& values, Test test, std::uint64_t* mask) {
  launch(mask_kernel<Test>, grid_for_loading(queue, values.size), queue, values, test, mask);
}

HRXDB_DEVICE std::uint32_t mask_half(const std::uint64_t* mask, std::size_t half, std::uint32_t length) {
  return static_cast<std::uint32_t>(kernels::mask_word(mask, half / 2, length) >> half % 2 * kTeamLanes);
}

__global__ void count_spans_kernel(const Array values, const std::uint64_t* mask, std::uint32_t spans,
                                   std::uint32_t* counts) {
  const std::uint32_t length = length_of(values);
  for (std::size_t span = team_in_grid(); span < spans; span += teams_in_grid()) {
    const std::size_t half = 2 * (span * kTeamLanes + lane_index());
    const int count =
        team_sum(__popc(mask_half(mask, half, length)) + __popc(mask_half(mask, half + 1, length)));
    if (lane_index() == 0) counts[span] = static_cast<std::uint32_t>(count);
  }
}

// A team copies a span's values to where the span before it ends.
template <typename Word>
__global__ void compact_kernel(const Array values, const std::uint64_t* mask, std::uint32_t spans,
                               const std::uint32_t* ends, Word* kept, std::uint64_t* count) {
  const std::uint32_t length = length_of(values);
  if (blockIdx.x == 0 && threadIdx.x == 0) *count = ends[spans - 1];
  for (std::size_t span = team_in_grid(); span < spans; span += teams_in_grid()) {
    std::uint32_t place = span == 0 ? 0 : ends[span - 1];
    const std::uint32_t end = ends[span];
    for (auto first = static_cast<std::uint32_t>(span * kSpanValues); place < end; first += kStepValues) {
      std::uint32_t votes[kValuesInFlight];
      Word loaded[kValuesInFlight] = {};
#pragma unroll
      for (unsigned j = 0; j < kValuesInFlight; ++j) {
        votes[j] = mask_half(mask, first / kStepValues * kValuesInFlight + j, length);
        if ((votes[j] >> lane_index() & 1) != 0)
          loaded[j] = values.word<Word>(first + j * kTeamLanes + lane_index());
      }
#pragma unroll
      for (unsigned j = 0; j < kValuesInFlight; ++j) {
        if ((votes[j] >> lane_index() & 1) != 0) kept[place + votes_before(votes[j])] = loaded[j];
        place += static_cast<std::uint32_t>(__popc(votes[j]));
      }
    }
  }
}

template <typename Word>
__global__ void gather_kernel(const Array values, const Array places, Word* gathered) {
  const std::uint32_t length = length_of(values);
  const auto load = [&](std::uint32_t i) {
    const auto place = places.word<std::uint32_t>(i);
    return place < length ? values.word<Word>(place) : Word{0};
  };
  for_each_loaded(length_of(places), load, [&](std::uint32_t i, Word word) { gathered[i] = word; });
}

__global__ void run_lengths_kernel(const Array values, const Array starts, std::uint32_t* lengths) {
  const std::uint32_t runs = length_of(starts);
  for_each_index(runs, [&](std::uint32_t run) {
    const std::uint32_t end = run + 1 < runs ? starts.word<std::uint32_t>(run + 1) : length_of(values);
    lengths[run] = end - starts.word<std::uint32_t>(run);
  });
}

struct CompactScratch : ScratchParts {
  CompactScratch(void* scratch, std::uint64_t size)
      : ScratchParts{scratch},
        spans{static_cast<std::uint32_t>(size / kSpanValues + 1)},
        ends{take<std::uint32_t>(spans)},
        for_scan{take(scan_scratch_bytes(spans))} {}

  std::uint32_t spans;
  std::uint32_t* ends;
  void* for_scan;
};

struct RunScratch : ScratchParts {
  RunScratch(void* scratch, std::uint64_t size)
      : ScratchParts{scratch},
        heads{take<std::uint64_t>(kernels::mask_words(size))},
        starts{take<std::uint32_t>(size)},
        for_compact{take(compact_scratch_bytes(size))} {}

  std::uint64_t* heads;
  std::uint32_t* starts;
  void* for_compact;
};

}  // namespace

void mask(Queue queue, const Array& values, kernels::Predicate predicate, std::uint64_t* mask) {
  with_word(values.type,
            [&](auto word) { mask_where(queue, values, Passes<decltype(word)>{predicate}, mask); });
}

void gather(Queue queue, const Array& values, const Array& places, void* gathered) {
  with_word(values.type, [&](auto word) {
    using Word = decltype(word);
    launch(gather_kernel<Word>, grid_for_loading(queue, places.size), queue, values, places,
           static_cast<Word*>(gathered));
  });
}

std::size_t compact_scratch_bytes(std::uint64_t size) { return CompactScratch{nullptr, size}.bytes(); }

void compact(Queue queue, const Array& values, const std::uint64_t* mask, void* kept, std::uint64_t* count,
             void* scratch) {
  const CompactScratch parts{scratch, values.size};
  const LaunchGrid grid = grid_for(queue, std::uint64_t{parts.spans} * kTeamLanes);
  launch(count_spans_kernel, grid, queue, values, mask, parts.spans, parts.ends);
  scan(queue, {parts.ends, kernels::Scalar::kU32, parts.spans}, kernels::PrefixSum::kInclusive, parts.ends,
       parts.for_scan);
  with_word(values.type, [&](auto word) {
    using Word = decltype(word);
    launch(compact_kernel<Word>, grid, queue, values, mask, parts.spans, parts.ends, static_cast<Word*>(kept),
           count);
  });
}

std::size_t run_length_scratch_bytes(std::uint64_t size) { return RunScratch{nullptr, size}.bytes(); }

void run_length(Queue queue, const Array& values, const kernels::RunOutputs& runs, void* scratch) {
  const RunScratch parts{scratch, values.size};
  with_word(values.type,
            [&](auto word) { mask_where(queue, values, StartsRun<decltype(word)>{}, parts.heads); });
  compact(queue, kernels::positions<std::uint32_t>(values.size), parts.heads, parts.starts, runs.count,
          parts.for_compact);
  const Array starts{parts.starts, kernels::Scalar::kU32, values.size, runs.count};
  gather(queue, values, starts, runs.values);
  launch(run_lengths_kernel, grid_for(queue, values.size), queue, values, starts, runs.lengths);
}

}  // namespace hrxdb::gpu
