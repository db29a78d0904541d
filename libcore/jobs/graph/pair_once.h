// Finds most of a k-NN graph's lists by scoring each pair of rows once, in place of twice.
//
// Each row gets a *guess*: a score that its k-th neighbour is expected to reach. The rows are put in order of
// rising guesses, and each is searched against the later ones with its guess as a threshold. So every pair
// that reaches either row's guess is found, and goes to both lists. A list whose k-th hit then reaches the
// row's own guess is complete. The job searches for the others as usual, so a bad guess costs only time.
//
// If the rows' k-th scores are much alike, one guess from a sample serves them all, and they keep their
// order. Otherwise each row gets its own, from its nearest k-means cells.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "jobs/job.h"
#include "kernels/contract/key.h"

namespace hrxdb::jobs {

struct KnownLists {
  std::uint64_t k = 0;
  std::shared_ptr<std::byte> memory;
  std::span<kernels::Key> keys;  // k for each row, best first, with oriented scores.
  RowSet complete;
};

// `options` are those of the job's searches. Returns nothing if the job is not one of plain lists for all
// rows, or if a sample shows that this would not pay.
std::optional<KnownLists> score_each_pair_once(Job& job, const SearchOptions& options);

}  // namespace hrxdb::jobs
