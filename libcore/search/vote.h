// Voting: which rows are within the bounds of anchors from enough families.
#pragma once

#include <functional>
#include <span>

#include "backend/engine.h"
#include "hrxdb/searcher.h"

namespace hrxdb {

// Queries that vote. Each has an entry in `bounds` and in the poll's families.
struct Anchors {
  std::span<const float> values;
  std::span<const ScoreBounds> bounds;
  backend::Poll poll;
};

using VotesHandler = std::function<void(RowRange rows, std::span<const kernels::Votes> winners)>;

// Passes on the rows with enough votes, in order, for one range of bounded size after another. The options
// give the metric and the eligible rows. A bad anchor throws.
void vote(Searcher& searcher, const Anchors& anchors, const SearchOptions& options,
          const VotesHandler& handler);

}  // namespace hrxdb
