// Takes pairs of rows in any order, and gives them back in order and without repeats.
//
// The pairs are sorted in runs. Those that do not fit the memory budget go to temporary files.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "hrxdb/output.h"
#include "io/spill_buffer.h"
#include "kernels/contract/cells.h"

namespace hrxdb::jobs {

// Which row of a pair decides its place. The other one breaks ties.
enum class PairOrder : std::uint8_t { kByEarlier, kByLater };

class PairStore {
 public:
  using Handler = std::function<void(std::span<const PairRecord> pairs)>;

  PairStore(std::uint64_t rows, PairOrder order, std::uint64_t memory_bytes, unsigned threads);

  // A row with itself is no pair.
  void add(std::span<const kernels::FoundPair> pairs);
  // Ends the current run. The next two calls see only runs that have ended.
  void seal();
  // Calls `handler` with the pairs whose deciding row is one of these, some at a time.
  void read(RowRange rows, const Handler& handler) const;
  // Calls it with the pairs of the runs that have ended since the last call, in no order and with repeats.
  void read_new_runs(const Handler& handler);

 private:
  // Two arrays in one block of memory. A key is the deciding row, and then the other.
  struct Pairs {
    explicit Pairs(std::size_t capacity);

    // Sorts them, and drops the repeats.
    void tidy(unsigned key_bits, Parallel parallel);

    std::shared_ptr<void> owner;
    std::uint64_t* keys = nullptr;
    std::uint32_t* scores = nullptr;
    std::size_t size = 0;
    const MappedFile* file = nullptr;
  };

  static void spill(Pairs& run);
  void hand_over(const Pairs& pairs, Slice part, const Handler& handler) const;

  const unsigned row_bits_;
  const PairOrder order_;
  const Parallel parallel_;
  const std::size_t run_pairs_;
  std::uint64_t spare_bytes_;  // For runs that stay in memory.
  Pairs open_{run_pairs_};
  std::vector<Pairs> runs_;
  std::size_t runs_read_ = 0;
};

}  // namespace hrxdb::jobs
