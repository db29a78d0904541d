// Checks a benchmark's answers against a brute-force reference search. A timing counts only if they match.
#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "bench/trial.h"
#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"

namespace hrxdb::bench {

using HitList = std::vector<Hit>;

// Searches by brute force on the CPU, and returns a list for each query. A query with no finite score, such
// as one with NaN, gets an empty list. Of the per-query rules, only excluded_rows is applied.
std::vector<HitList> reference_search(const Corpus& corpus, std::span<const float> queries,
                                      const SearchOptions& options, Parallel& parallel,
                                      std::span<const QueryRules> rules = {});

// The same under MaxSim, for one query of several vectors. Filters are not applied.
HitList reference_maxsim(const Corpus& documents, std::span<const float> query, const SearchOptions& options,
                         Parallel& parallel);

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

  // Compares `results`, which start at query number `first`, with the answers that the key has.
  void mark(std::uint64_t first, const Results& results, Verdict& verdict) const;

 private:
  std::map<std::uint64_t, HitList> lists_;  // By query number.
};

// What storing FP32 rows as FP16 would do to the answers.
struct RoundingEffect {
  std::uint64_t queries = 0;
  std::uint64_t hits = 0;              // In the answers from the FP32 rows.
  std::uint64_t kept_hits = 0;         // How many of them are also hits among the FP16 rows.
  std::uint64_t same_lists = 0;        // Queries with the same rows in the same order.
  double largest_score_change = 0;     // Among the kept hits.
  std::uint64_t overflowing_rows = 0;  // Too large for FP16, and so left out of the rounded rows.
};

// Compares the answers of `searcher` with those from an FP16 copy of the rows, for up to 256 timed queries.
RoundingEffect measure_rounding(const Trial& trial, Searcher& searcher, DeviceOptions device,
                                Parallel& parallel);

}  // namespace hrxdb::bench
