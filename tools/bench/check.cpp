// Picks the queries to check, and compares lists of hits bit for bit.
#include "bench/check.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <utility>
#include <vector>

#include "bench/generator.h"
#include "bench/trial.h"

namespace hrxdb::bench {
namespace {

bool same_bits(const Hit& a, const Hit& b) {
  return a.row == b.row && std::bit_cast<std::uint32_t>(a.score) == std::bit_cast<std::uint32_t>(b.score);
}

std::string describe(std::span<const Hit> hits, std::size_t rank) {
  return rank < hits.size() ? fmt::format("row {} with score {}", hits[rank].row, hits[rank].score)
                            : "no hit";
}

// One number from each of `count` equal parts of [0, total). A fixed stride could keep meeting the
// same position in the batch.
std::vector<std::uint64_t> spread(std::uint64_t count, std::uint64_t total) {
  std::vector<std::uint64_t> numbers;
  for (std::uint64_t part = 0; part < count; ++part) {
    const std::uint64_t begin = part * total / count;
    const std::uint64_t end = (part + 1) * total / count;
    numbers.push_back(begin + random_word(total, part) % (end - begin));
  }
  if (count > 0) {
    numbers.front() = 0;
    numbers.back() = total - 1;
  }
  return numbers;
}

}  // namespace

void Verdict::compare(std::uint64_t query, std::span<const Hit> found, std::span<const Hit> expected) {
  ++queries;
  hits += expected.size();
  if (std::ranges::equal(found, expected, same_bits)) return;
  if (wrong_queries++ > 0) return;
  const auto rank =
      static_cast<std::size_t>(std::ranges::mismatch(found, expected, same_bits).in1 - found.begin());
  first_difference = fmt::format("query {} has {} at rank {}, but should have {}", query,
                                 describe(found, rank), rank + 1, describe(expected, rank));
}

AnswerKey::AnswerKey(const Trial& trial, std::uint64_t count, Parallel& parallel) {
  const auto numbers = spread(std::min(count, trial.timed_queries()), trial.timed_queries());
  const std::size_t dims = trial.corpus.dims();
  std::vector<float> queries(numbers.size() * dims);
  for (std::size_t i = 0; i < numbers.size(); ++i) {
    trial.queries.fill(numbers[i], std::span{queries}.subspan(i * dims, dims), parallel);
  }
  std::vector<QueryRules> rules;
  if (trial.workload.exclude_best > 0) {
    for (const HitList& best :
         reference_search(trial.corpus, queries, trial.finding_exclusions(), parallel)) {
      rules.push_back(excluding(best));
    }
  }
  auto lists = reference_search(trial.corpus, queries, trial.options, parallel, rules);
  for (std::size_t i = 0; i < numbers.size(); ++i) lists_[numbers[i]] = std::move(lists[i]);
}

void AnswerKey::mark(std::uint64_t first, const Results& results, Verdict& verdict) const {
  for (const auto& [query, expected] : lists_) {
    if (query >= first && query - first < results.size()) {
      verdict.compare(query, results.hits(query - first), expected);
    }
  }
}

}  // namespace hrxdb::bench
