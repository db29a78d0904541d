// Rows arranged so that one query's floor rules out as few of them as can be.
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/thread_pool.h"
#include "hrxdb/corpus.h"

namespace hrxdb::bench {

struct Hostility {
  std::string order = "given";  // Or "ascending": each row scores at least as well as the one before.
  double copies = 0;            // The share of rows, scattered, that become copies of the best one.

  [[nodiscard]] bool any() const { return order != "given" || copies > 0; }
};

// A new corpus in one block, of the rows that can match. It is FP16 if `rows` is, and otherwise FP32.
Corpus arrange_against(std::span<const float> query, Metric metric, const Corpus& rows,
                       const Hostility& hostility, std::uint64_t seed, Parallel& parallel);

}  // namespace hrxdb::bench
