// What to do next for one query.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "search/request.h"
#include "search/rules/crowds.h"

namespace hrxdb {

enum class Step : std::uint8_t {
  kNothing,         // It has its answer, or an error.
  kScan,            // In a batch with others.
  kScanPastCrowds,  // The same, without the rows of its crowds; see crowds.h.
  kScoreList,       // Score the rows of its allow-list, with no scan.
  kSearchAlone,     // See lone_search.h.
};

struct Progress {
  Step step = Step::kNothing;
  std::uint64_t depth = 0;    // The hits that the step makes room for.
  std::uint64_t dropped = 0;  // By the sieve, in the last step.
  // The answer, at kNothing. At kScanPastCrowds, the hits so far, which that scan cannot find again.
  std::vector<Hit> hits;
  Crowds crowds;
};

class Planner {
 public:
  explicit Planner(const Request& request) : request_{request}, searcher_{request.searcher()} {}

  [[nodiscard]] Progress first_step(std::size_t query) const;
  // `ranked` was a full list, and the sieve kept too few of its rows.
  void plan_deeper(std::size_t query, std::span<const Hit> ranked, Progress& progress) const;

  // Whether the two may take their next step in one batch. A deep query never makes a shallow one dear.
  [[nodiscard]] bool go_together(const Progress& first, const Progress& other) const;
  // Past this depth, the query's list cannot come up short.
  [[nodiscard]] std::uint64_t sure_depth(std::size_t query) const;

  // Tells the forecast of a query that a scan has answered.
  void learn(std::size_t query, const Progress& progress) const;

 private:
  [[nodiscard]] bool is_open_ended(std::size_t query) const;
  [[nodiscard]] std::uint64_t most_dropped(std::size_t query) const;
  [[nodiscard]] std::uint64_t first_depth(std::size_t query) const;
  [[nodiscard]] Progress scan_to(std::uint64_t depth) const;

  const Request& request_;
  Searcher::Impl& searcher_;
};

}  // namespace hrxdb
