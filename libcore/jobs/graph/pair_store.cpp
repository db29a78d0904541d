// Sorts pairs by radix, spills runs to files, and merges the runs a range of rows at a time.
#include "jobs/graph/pair_store.h"

#include <algorithm>
#include <bit>
#include <utility>

#include "backend/engine.h"
#include "base/memory.h"
#include "kernels/cpu/primitives.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kPairBytes = sizeof(std::uint64_t) + sizeof(float);
constexpr std::size_t kLeastRunPairs = 1 << 10;
constexpr std::size_t kMostRunPairs = 1 << 27;
constexpr std::size_t kMergedPairs = 1 << 21;
constexpr std::size_t kPairsPerCall = 1 << 16;

}  // namespace

PairStore::Pairs::Pairs(std::size_t capacity) : owner{allocate_pages((capacity + 1) * kPairBytes)} {
  if (!owner) throw backend::OutOfMemory("cpu: cannot allocate room for the close pairs");
  keys = static_cast<std::uint64_t*>(owner.get());
  scores = reinterpret_cast<std::uint32_t*>(keys + capacity);
}

void PairStore::Pairs::tidy(unsigned key_bits, Parallel parallel) {
  kernels::cpu::sort(parallel, {.keys = {keys, kernels::Scalar::kU64, size},
                                .payload = {scores, kernels::Scalar::kU32, size},
                                .sorted_keys = keys,
                                .sorted_payload = scores,
                                .key_bits = key_bits});
  std::size_t kept = 0;
  for (std::uint64_t i = 0, previous = UINT64_MAX; i < size; ++i) {
    keys[kept] = keys[i];
    scores[kept] = scores[i];
    kept += std::exchange(previous, keys[i]) != keys[i] ? 1 : 0;
  }
  size = kept;
}

// The open run and the scratch for sorting it get half of the memory, and the runs that have ended the rest.
PairStore::PairStore(std::uint64_t rows, PairOrder order, std::uint64_t memory_bytes, unsigned threads)
    : row_bits_{static_cast<unsigned>(std::bit_width(rows))},
      order_{order},
      parallel_{threads},
      run_pairs_{std::clamp<std::size_t>(memory_bytes / 6 / kPairBytes, kLeastRunPairs, kMostRunPairs)},
      spare_bytes_{memory_bytes / 2} {}

void PairStore::add(std::span<const kernels::FoundPair> pairs) {
  for (const kernels::FoundPair& pair : pairs) {
    const std::uint64_t earlier = std::min(pair.visitor, pair.member);
    const std::uint64_t later = std::max(pair.visitor, pair.member);
    open_.keys[open_.size] =
        order_ == PairOrder::kByEarlier ? earlier << row_bits_ | later : later << row_bits_ | earlier;
    open_.scores[open_.size] = std::bit_cast<std::uint32_t>(pair.score);
    open_.size += earlier != later ? 1 : 0;
    if (open_.size == run_pairs_) seal();
  }
}

void PairStore::seal() {
  if (open_.size == 0) return;
  const std::uint64_t touched_bytes = open_.size * kPairBytes;
  open_.tidy(2 * row_bits_, parallel_);
  Pairs& run = runs_.emplace_back(std::exchange(open_, Pairs{run_pairs_}));
  if (touched_bytes <= spare_bytes_) {
    spare_bytes_ -= touched_bytes;
  } else {
    spill(run);
  }
}

void PairStore::spill(Pairs& run) {
  const auto buffer = std::make_shared<SpillBuffer>(0);
  buffer->write(run.keys, run.size * sizeof *run.keys);
  buffer->write(run.scores, run.size * sizeof *run.scores);
  run.keys = reinterpret_cast<std::uint64_t*>(const_cast<std::byte*>(buffer->finish().data()));
  run.scores = reinterpret_cast<std::uint32_t*>(run.keys + run.size);
  run.file = buffer->file();
  run.owner = buffer;
}

void PairStore::read(RowRange rows, const Handler& handler) const {
  std::vector<Slice> parts;
  std::size_t count = 0;
  for (const Pairs& run : runs_) {
    const auto place_of = [&](std::uint64_t row) {
      return static_cast<std::size_t>(std::lower_bound(run.keys, run.keys + run.size, row << row_bits_) -
                                      run.keys);
    };
    count += parts.emplace_back(place_of(rows.begin), place_of(rows.end)).size();
  }
  if (count > std::min(kMergedPairs, run_pairs_) && rows.size() > 1) {
    const std::uint64_t middle = rows.begin + rows.size() / 2;
    read({rows.begin, middle}, handler);
    return read({middle, rows.end}, handler);
  }

  if (runs_.size() == 1) {
    hand_over(runs_.front(), parts.front(), handler);
  } else if (count > 0) {
    Pairs merged{count};
    for (std::size_t i = 0; i < runs_.size(); merged.size += parts[i++].size()) {
      std::copy_n(runs_[i].keys + parts[i].begin, parts[i].size(), merged.keys + merged.size);
      std::copy_n(runs_[i].scores + parts[i].begin, parts[i].size(), merged.scores + merged.size);
    }
    merged.tidy(2 * row_bits_, parallel_);
    hand_over(merged, {0, merged.size}, handler);
  }
  for (const Pairs& run : runs_) {
    if (run.file != nullptr) run.file->release_pages();
  }
}

void PairStore::read_new_runs(const Handler& handler) {
  for (; runs_read_ < runs_.size(); ++runs_read_)
    hand_over(runs_[runs_read_], {0, runs_[runs_read_].size}, handler);
}

void PairStore::hand_over(const Pairs& pairs, Slice part, const Handler& handler) const {
  std::vector<PairRecord> records;
  for (std::size_t first = part.begin; first < part.end; first += records.size()) {
    records.resize(std::min(kPairsPerCall, part.end - first));
    for (std::size_t i = 0; i < records.size(); ++i) {
      const std::uint64_t deciding = pairs.keys[first + i] >> row_bits_;
      const std::uint64_t other = pairs.keys[first + i] - (deciding << row_bits_);
      records[i] = {std::min(deciding, other), std::max(deciding, other),
                    std::bit_cast<float>(pairs.scores[first + i])};
    }
    handler(records);
  }
}

}  // namespace hrxdb::jobs
