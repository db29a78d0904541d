// Voting: which rows are within the bounds of anchors from enough families.
#pragma once

#include <functional>
#include <span>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "hrxdb/searcher.h"

namespace hrxdb {

// Queries that vote. Each has an entry in `bounds` and in the poll's families.
struct Anchors {
  std::span<const float> values;
  std::span<const ScoreBounds> bounds;
  backend::Poll poll;
};

using VotesHandler = std::function<void(std::span<const kernels::Votes> page)>;

// Passes on the rows with enough votes, in order and in pages of bounded size. The options give the metric
// and the eligible rows.
//
// Returns each anchor's error, or an empty string. If there is one, nothing is counted, as any row's count
// could be wrong.
std::vector<std::string> vote(Searcher& searcher, const Anchors& anchors, const SearchOptions& options,
                              const VotesHandler& handler);

}  // namespace hrxdb
