// The column primitives other than sort, each of which divides its array among the threads.
#include "kernels/cpu/primitives.h"

#include <bit>
#include <cstring>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

namespace hrxdb::kernels::cpu {
namespace {

// The offset of each chunk's output, and then the total, where a chunk's output has size measure(chunk).
template <typename Measure>
std::vector<std::uint64_t> chunk_starts(Parallel& parallel, std::uint64_t size, Measure measure) {
  std::vector<std::uint64_t> starts(chunk_count(size) + 1);
  for_each_chunk(parallel, size, [&](ArrayChunk chunk) { starts[chunk.number + 1] = measure(chunk); });
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  return starts;
}

// The job is a copy, which the compiler can keep in registers.
template <typename Word>
std::uint64_t fold(const Reduce job, std::uint64_t begin, std::uint64_t end) {
  std::uint64_t result = identity_of(job.reduction);
  for (std::uint64_t i = begin; i < end; ++i) {
    result = combine(job.reduction, result, job.term(job.values.word<Word>(i)));
  }
  return result;
}

// The first position in the range that has the rank.
template <typename Word>
std::uint64_t find_rank(const Array& values, std::uint64_t rank, std::uint64_t begin, std::uint64_t end) {
  for (std::uint64_t i = begin; i < end; ++i) {
    if (rank_at<Word>(values, i) == rank) return i;
  }
  return identity_of(Reduction::kArgMin);
}

template <typename Word>
void reduce_words(Parallel& parallel, Reduce job) {
  const bool positional = finds_position(job.reduction);
  if (positional) job.reduction = extreme_of(job.reduction);
  const auto finish = [&](std::uint64_t result, std::uint64_t begin, std::uint64_t end) {
    return positional ? find_rank<Word>(job.values, result, begin, end) : result;
  };
  const std::uint64_t length = job.values.length();
  if (job.by_run()) {
    for_each_chunk(parallel, job.run_ends.length(), [&](ArrayChunk chunk) {
      for (std::uint64_t run = chunk.begin; run < chunk.end; ++run) {
        const std::uint64_t begin = run == 0 ? 0 : job.run_ends.word<std::uint32_t>(run - 1);
        const std::uint64_t end = std::min<std::uint64_t>(job.run_ends.word<std::uint32_t>(run), length);
        job.results[run] = finish(fold<Word>(job, begin, end), begin, end);
      }
    });
    return;
  }
  std::vector<std::uint64_t> parts(chunk_count(length));
  for_each_chunk(parallel, length,
                 [&](ArrayChunk chunk) { parts[chunk.number] = fold<Word>(job, chunk.begin, chunk.end); });
  std::uint64_t result = identity_of(job.reduction);
  for (const std::uint64_t part : parts) result = combine(job.reduction, result, part);
  const auto first_chunk = static_cast<std::uint64_t>(std::ranges::find(parts, result) - parts.begin());
  *job.results = finish(result, first_chunk * kChunkValues, length);
}

}  // namespace

void mask(Parallel& parallel, const Array& values, Predicate predicate, std::uint64_t* mask) {
  const std::uint64_t length = values.length();
  with_word(values.type, [&]<typename Word>(Word) {
    const auto passes = [=](std::uint64_t i) { return predicate.passes(rank_at<Word>(values, i)); };
    mask_where(parallel, length, passes, mask);
  });
  std::fill(mask + mask_words(length), mask + mask_words(values.size), 0);
}

void scan(Parallel& parallel, const Array& values, PrefixSum kind, void* sums) {
  const std::uint64_t length = values.length();
  with_word(values.type, [&]<typename Word>(Word) {
    const auto starts = chunk_starts(parallel, length, [&](ArrayChunk chunk) {
      return fold<Word>({.values = values}, chunk.begin, chunk.end);
    });
    for_each_chunk(parallel, length, [&](ArrayChunk chunk) {
      const auto* first = static_cast<const Word*>(values.values) + chunk.begin;
      const auto* last = first + (chunk.end - chunk.begin);
      const auto before = static_cast<Word>(starts[chunk.number]);
      Word* out = static_cast<Word*>(sums) + chunk.begin;
      if (kind == PrefixSum::kInclusive) {
        std::inclusive_scan(first, last, out, std::plus{}, before);
      } else {
        std::exclusive_scan(first, last, out, before);
      }
    });
  });
}

std::uint64_t compact(Parallel& parallel, const Array& values, const std::uint64_t* mask, void* kept) {
  const std::uint64_t length = values.length();
  const auto starts = chunk_starts(parallel, length, [&](ArrayChunk chunk) {
    std::uint64_t count = 0;
    for (std::uint64_t first = chunk.begin; first < chunk.end; first += 64) {
      count += std::popcount(mask_word(mask, first / 64, length));
    }
    return count;
  });
  with_word(values.type, [&]<typename Word>(Word) {
    for_each_chunk(parallel, length, [&, values](ArrayChunk chunk) {
      Word* out = static_cast<Word*>(kept) + starts[chunk.number];
      for (std::uint64_t first = chunk.begin; first < chunk.end; first += 64) {
        for (std::uint64_t bits = mask_word(mask, first / 64, length); bits != 0; bits &= bits - 1) {
          store(out++, values.word<Word>(first + std::countr_zero(bits)));
        }
      }
    });
  });
  return starts.back();
}

void gather(Parallel& parallel, const Array& values, const Array& places, void* gathered) {
  const std::uint64_t length = values.length();
  with_word(values.type, [&]<typename Word>(Word) {
    for_each_chunk(parallel, places.length(), [=](ArrayChunk chunk) {
      for (std::uint64_t i = chunk.begin; i < chunk.end; ++i) {
        const auto place = places.word<std::uint32_t>(i);
        store(static_cast<Word*>(gathered) + i, place < length ? values.word<Word>(place) : 0);
      }
    });
  });
}

void run_length(Parallel& parallel, const Array& values, const RunOutputs& runs) {
  const std::uint64_t length = values.length();
  std::vector<std::uint64_t> heads(mask_words(length));
  with_word(values.type, [&]<typename Word>(Word) {
    const auto starts_run = [=](std::uint64_t i) {
      return i == 0 || rank_at<Word>(values, i) != rank_at<Word>(values, i - 1);
    };
    mask_where(parallel, length, starts_run, heads.data());
  });
  const std::uint64_t count = compact(parallel, positions<std::uint32_t>(length), heads.data(), runs.lengths);
  gather(parallel, values, {runs.lengths, Scalar::kU32, count}, runs.values);
  for (std::uint64_t run = 0; run < count; ++run) {
    const auto end = run + 1 < count ? runs.lengths[run + 1] : static_cast<std::uint32_t>(length);
    runs.lengths[run] = end - runs.lengths[run];
  }
  *runs.count = count;
}

void histogram(Parallel& parallel, const Array& values, Bins bins, std::uint64_t* counts) {
  // Each thread counts into its own copy of the bins, so with many bins fewer threads are used.
  const std::uint64_t length = values.length();
  const std::uint64_t shares = std::clamp<std::uint64_t>(
      length / std::max<std::uint64_t>(bins.count, kChunkValues), 1, parallel.size());
  std::vector<std::vector<std::uint64_t>> own_counts(shares);
  with_word(values.type, [&]<typename Word>(Word) {
    parallel.for_each(shares, [&, values, bins](std::size_t share, unsigned /*thread*/) {
      std::vector<std::uint64_t> own(bins.count);
      for (std::uint64_t i = length * share / shares, end = length * (share + 1) / shares; i < end; ++i) {
        if (const std::uint64_t bin = bins.of<Word>(values, i); bin < bins.count) ++own[bin];
      }
      own_counts[share] = std::move(own);
    });
  });
  std::fill_n(counts, bins.count, 0);
  for (const auto& own : own_counts) std::transform(own.begin(), own.end(), counts, counts, std::plus{});
}

void reduce(Parallel& parallel, const Reduce& job) {
  with_word(job.values.type, [&]<typename Word>(Word) { reduce_words<Word>(parallel, job); });
}

void walsh_hadamard(Parallel& parallel, const WalshHadamard& job) {
  const std::uint64_t size = job.rows * job.width;
  const std::uint64_t piece_values = std::max<std::uint64_t>(job.width, kChunkValues / 16);
  parallel.for_each_slice(size, piece_values, [=](Slice slice, unsigned /*thread*/) {
    const std::uint64_t count = slice.size();
    float* piece = job.transformed + slice.begin;
    std::memmove(piece, job.values + slice.begin, count * sizeof(float));
    for (std::uint64_t stride = 1; stride < job.width; stride *= 2) {
      for (float* low = piece; low != piece + count; low += 2 * stride) {
        for (std::uint64_t i = 0; i < stride; ++i) butterfly(low[i], low[i + stride]);
      }
    }
    std::transform(piece, piece + count, piece, [&](float sum) { return job.finish(sum); });
  });
}

}  // namespace hrxdb::kernels::cpu
