// Guesses the score that each row's k-th neighbour will reach, for pair_once.h. Guesses are oriented scores.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <vector>

#include "jobs/job.h"

namespace hrxdb::jobs {

struct CommonGuess {
  float score = 0;            // Nearly all of a sample reach it.
  float lowest = 0;           // All of the sample reach it.
  bool serves_alone = false;  // Whether few more than k rows reach `score` for any of the sample.
};

// Searches a sample of these rows. Returns nothing if none has k neighbours.
std::optional<CommonGuess> guess_from_sample(Job& job, SearchOptions options,
                                             std::span<const std::uint64_t> rows);

// Rows in the order of their guesses, the lowest first.
struct Guesses {
  std::vector<std::uint64_t> rows;
  std::vector<float> scores;
};

// Makes an IVF index on one device, and guesses each row's k-th score from the nearest few lists. A row that
// has too few neighbours there gets `fallback`. Rows that are excluded or have no score are left out.
Guesses guess_from_cells(Job& job, const SearchOptions& options, const DeviceOptions& device, float fallback);

}  // namespace hrxdb::jobs
