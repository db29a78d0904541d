// The CPU's Selector, which finds the best k scores in each row of a matrix. Each thread takes whole rows.
#include <algorithm>
#include <array>
#include <atomic>
#include <bit>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/cpu/backend.h"
#include "backend/selector.h"
#include "base/aligned_buffer.h"
#include "base/bytes.h"
#include "base/schedule.h"
#include "base/stopwatch.h"
#include "base/thread_pool.h"
#include "kernels/contract/top_k.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::Key;

constexpr std::uint32_t kRunScores = 32;  // Tested against the floor together.
constexpr std::uint32_t kRunsAhead = 32;
constexpr std::uint32_t kRunsPerSample = 32;
constexpr std::uint64_t kTaskScores = 1 << 17;
constexpr std::uint64_t kLeastSpareSlots = 64;
constexpr unsigned kQuickRounds = 24;
constexpr std::size_t kFewKeys = 8;
constexpr std::uint32_t kMostKeysInBin = 64;

// Calls visit(scores, first_column) on each run of a row, as FP32 at any alignment. NaN pads the last.
// With a `step`, only on the runs that start at its multiples.
template <typename Visit>
void for_each_run(const RowBlock& matrix, std::uint64_t row, std::uint32_t step, Visit visit) {
  const std::byte* values = matrix.row(row);
  const std::size_t bytes = value_bytes(matrix.dtype);
  std::array<float, kRunScores> widened;
  for (std::uint32_t first = 0; first < matrix.dims; first += step) {
    const std::byte* ahead = values + std::min(first + kRunsAhead * step, matrix.dims - 1) * bytes;
    __builtin_prefetch(ahead);
    __builtin_prefetch(ahead + kCacheLineBytes);
    const std::uint32_t count = std::min(kRunScores, matrix.dims - first);
    const std::byte* scores = values + first * bytes;
    if (matrix.dtype != DType::kF32 || count < kRunScores) {
      widened.fill(kernels::kAbsentScore);
      read_row({scores, 1, count, matrix.dtype}, 0, widened.data());
      scores = reinterpret_cast<const std::byte*>(widened.data());
    }
    visit(scores, first);
  }
}

float score_at(const std::byte* run, std::uint32_t i) { return load<float>(run + i * sizeof(float)); }

// Bit i says whether score i reaches the floor.
std::uint32_t scores_reaching(const std::byte* run, float floor) {
  using Floats = float __attribute__((vector_size(16)));
  using Words = std::uint32_t __attribute__((vector_size(16)));
  Words reached{};
#pragma GCC unroll 8
  for (std::uint32_t i = 0; i < kRunScores; i += 4) {
    reached |= std::bit_cast<Words>(load<Floats>(run + i * sizeof(float)) >= floor) & Words{1, 2, 4, 8} << i;
  }
  const auto halves = std::bit_cast<std::array<std::uint64_t, 2>>(reached);
  const std::uint64_t both = halves[0] | halves[1];
  return static_cast<std::uint32_t>(both | both >> 32);
}

// Moves the keys above the pivot to the front, and returns their number. It has no branch to mispredict.
std::size_t partition_above(std::span<Key> keys, Key pivot) {
  std::size_t above = 0;
  for (Key& slot : keys) {
    const Key key = std::exchange(slot, keys[above]);
    keys[above] = key;
    above += key > pivot ? 1 : 0;
  }
  return above;
}

// Moves the best k of more than k keys to the front, and returns the worst of them. A few rounds of
// quickselect come first. std::nth_element is slower, but finishes the job whatever the pivots were.
Key keep_best(std::span<Key> keys, std::size_t k) {
  for (unsigned round = 0; round < kQuickRounds && keys.size() > kFewKeys; ++round) {
    const std::size_t quarter = keys.size() / 4;
    const auto [low, high] = std::minmax(keys[quarter], keys[3 * quarter]);
    const std::size_t above = partition_above(keys, std::clamp(keys[2 * quarter], low, high));
    keys = k <= above ? keys.first(above) : keys.subspan(above);
    if (k > above) k -= above;
  }
  std::ranges::nth_element(keys, keys.begin() + static_cast<std::ptrdiff_t>(k - 1), std::greater{});
  return keys[k - 1];
}

void sort_by_insertion(std::span<Key> keys) {
  for (std::size_t i = 1; i < keys.size(); ++i) {
    const Key key = keys[i];
    std::size_t place = i;
    for (; place > 0 && keys[place - 1] < key; --place) keys[place] = keys[place - 1];
    keys[place] = key;
  }
}

// Scores that reach a floor, and the means to order them. Each thread has its own.
class alignas(kCacheLineBytes) RowSelector {
 public:
  explicit RowSelector(std::uint64_t asked_slots) : asked_slots_{asked_slots} {}

  // A floor that about twice k scores reach spares most of the work, and is guessed from a sample. If fewer
  // than k turn out to reach it, the row is read again without one.
  void select(const RowBlock& matrix, std::uint64_t row, std::span<Key> best) {
    const std::size_t k = best.size();
    const float guess = guess_floor(matrix, row, k);
    std::span<Key> keys = gather(matrix, row, kRunScores, k, guess);
    if (keys.size() < k && guess != kernels::kLowestScore) {
      keys = gather(matrix, row, kRunScores, k, kernels::kLowestScore);
    }
    std::fill(std::ranges::copy(sort_best(keys, k), best.begin()).out, best.end(), 0);
  }

 private:
  // The rank in the sample is four deviations past where the row's k-th score is expected.
  float guess_floor(const RowBlock& matrix, std::uint64_t row, std::size_t k) {
    const double expected = static_cast<double>(k) / kRunsPerSample;
    const auto rank = static_cast<std::size_t>(expected + 4 * std::sqrt(expected) + 3);
    if (4 * rank * kRunsPerSample > matrix.dims) return kernels::kLowestScore;
    const std::span<Key> keys = gather(matrix, row, kRunsPerSample * kRunScores, rank, kernels::kLowestScore);
    return keys.size() > rank ? kernels::key_value(keep_best(keys, rank)) : kernels::kLowestScore;
  }

  // Returns keys among which are the best k that reach the floor. Each time the buffer fills, only those
  // stay and the floor rises.
  std::span<Key> gather(const RowBlock& matrix, std::uint64_t row, std::uint32_t step, std::size_t k,
                        float floor) {
    const std::size_t wanted_slots = asked_slots_ != 0 ? asked_slots_ : 3 * k + kLeastSpareSlots;
    const std::size_t slots = std::min<std::size_t>(std::max(wanted_slots, k + 1), matrix.dims);
    if (keys_.size() < slots + kRunScores) keys_.resize(slots + kRunScores);
    const std::span keys{keys_};
    std::size_t count = 0;
    for_each_run(matrix, row, step, [&](const std::byte* run, std::uint32_t first) {
      for (std::uint32_t reached = scores_reaching(run, floor); reached != 0; reached &= reached - 1) {
        const auto i = static_cast<std::uint32_t>(std::countr_zero(reached));
        keys[count++] = kernels::score_key(score_at(run, i), first + i);
      }
      if (count <= slots) return;
      floor = kernels::next_score(keep_best(keys.first(count), k));
      count = k;
    });
    return keys.first(count);
  }

  // Deals the keys into bins by value, about one to a bin, which leaves little to compare.
  std::span<const Key> sort_best(std::span<const Key> keys, std::size_t k) {
    if (keys.empty()) return {};
    const Key low = std::ranges::min(keys);
    const Key high = std::ranges::max(keys);
    const int shift = std::max(0, std::countl_zero(keys.size()) - std::countl_zero(high - low));
    const auto block_cache_of = [=](Key key) { return (high - key) >> shift; };
    bin_starts_.assign(block_cache_of(low) + 1, 0);
    for (const Key key : keys) ++bin_starts_[block_cache_of(key)];
    const bool is_crowded = std::ranges::max(bin_starts_) > kMostKeysInBin;
    std::partial_sum(bin_starts_.begin(), bin_starts_.end(), bin_starts_.begin());
    const std::size_t kept = std::min(k, keys.size());
    const std::size_t contenders = *std::ranges::lower_bound(bin_starts_, kept);
    sorted_.resize(keys.size());
    for (const Key key : keys) sorted_[--bin_starts_[block_cache_of(key)]] = key;

    const std::span sorted = std::span{sorted_}.first(contenders);
    if (is_crowded) {
      std::ranges::sort(sorted, std::greater{});
    } else {
      sort_by_insertion(sorted);
    }
    return sorted.first(kept);
  }

  std::uint64_t asked_slots_;
  std::vector<Key> keys_;
  std::vector<Key> sorted_;
  std::vector<std::uint32_t> bin_starts_;
};

class CpuSelector final : public Selector {
 public:
  explicit CpuSelector(const DeviceOptions& options)
      : parallel_{options.threads},
        candidates_(parallel_.size(), RowSelector{Schedule{options.schedule, {"slots"}}.number("slots", 0)}) {
  }

  void load(const RowBlock& scores) override { matrix_ = scores; }

  double select(std::uint32_t k) override {
    best_.resize(matrix_.rows * k);
    return time_rows([&](std::uint64_t row, unsigned thread) {
      candidates_[thread].select(matrix_, row, std::span{best_}.subspan(row * k, k));
    });
  }

  std::span<const Key> fetch() override { return best_; }

  double time_read_control() override {
    return time_rows([&](std::uint64_t row, unsigned /*thread*/) {
      for_each_run(matrix_, row, kRunScores, [&](const std::byte* run, std::uint32_t /*first*/) {
        if (scores_reaching(run, kernels::kLargestFloat) != 0) ++sink_;
      });
    });
  }

 private:
  template <typename Work>
  double time_rows(Work work) {
    const Stopwatch stopwatch;
    parallel_.for_each(matrix_.rows, kTaskScores / matrix_.dims + 1, work);
    return stopwatch.seconds();
  }

  Parallel parallel_;
  std::vector<RowSelector> candidates_;
  RowBlock matrix_;
  std::vector<Key> best_;
  std::atomic<std::uint64_t> sink_ = 0;  // Keeps the read control's loads alive.
};

}  // namespace

std::unique_ptr<Selector> CpuBackend::make_selector(int /*ordinal*/, const DeviceOptions& options) {
  return std::make_unique<CpuSelector>(options);
}

}  // namespace hrxdb::backend::cpu
