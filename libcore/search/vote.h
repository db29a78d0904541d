// Voting: finds the rows that are close to anchors from enough different families. An anchor is a query with
// score bounds, and a family is a set of anchors that share one vote.
#pragma once

#include <functional>
#include <span>

#include "backend/engine.h"
#include "hrxdb/searcher.h"

namespace hrxdb {

// Queries that vote. Each has an entry in `bounds` and in VoteRule::families.
struct Anchors {
  std::span<const float> values;
  std::span<const ScoreBounds> bounds;
  backend::VoteRule rule;
};

using VotesHandler = std::function<void(RowRange rows, std::span<const kernels::Votes> winners)>;

// Looking for bad rows before the first call of the handler costs a streamed corpus a pass of its own.
enum class BadRows : std::uint8_t { kCheck, kIgnore };

// Calls `handler` with the rows that have enough votes, in order, one range of rows at a time. `options`
// gives the metric and the eligible rows. Throws if an anchor is invalid.
void count_votes(Searcher& searcher, const Anchors& anchors, const SearchOptions& options,
                 const VotesHandler& handler, BadRows bad_rows = BadRows::kCheck);

}  // namespace hrxdb
