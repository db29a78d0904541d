// A figure counts only with its answers verified.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>

#include "base/thread_pool.h"
#include "bench/reference.h"
#include "bench/trial.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

// The tally of comparisons between hit lists.
struct Verdict {
  std::uint64_t queries = 0;
  std::uint64_t hits = 0;
  std::uint64_t wrong_queries = 0;
  std::string first_difference;

  // Two lists agree if they have the same rows, in the same order, with the same score bits.
  void compare(std::uint64_t query, std::span<const Hit> found, std::span<const Hit> expected);
  [[nodiscard]] bool passed() const { return queries > 0 && wrong_queries == 0; }
};

// The reference's answers to some of a trial's timed queries.
class AnswerKey {
 public:
  // Takes up to `count` queries: the first, the last, and others spread over samples and batch positions.
  AnswerKey(const Trial& trial, std::uint64_t count, Parallel& parallel);

  // `results` answers query `first` and those after it. Compares the ones that the key has.
  void mark(std::uint64_t first, const Results& results, Verdict& verdict) const;

 private:
  std::map<std::uint64_t, HitList> lists_;  // By query number.
};

}  // namespace hrxdb::bench
