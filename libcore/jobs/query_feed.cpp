#include "jobs/query_feed.h"

#include <algorithm>

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kLookaheadQueries = 4096;
constexpr std::size_t kLookaheadBytes = 16 << 20;
// A stream that outlasts the lookahead is taken to be this many times as long.
constexpr std::uint64_t kUnseenFactor = 16;

}  // namespace

QueryFeed::QueryFeed(const QueryOptions& options, const Corpus& corpus)
    : reader_{options, corpus}, dims_{corpus.dims()} {}

std::uint64_t QueryFeed::guess_count() {
  if (const auto count = reader_.estimated_count()) return *count;
  const std::size_t query_bytes = std::max(dims_, 1U) * sizeof(float);
  const std::size_t limit = std::min(kLookaheadQueries, kLookaheadBytes / query_bytes);
  ahead_ = reader_.next_batch(limit);
  ended_ = ahead_ == nullptr;
  if (ended_) return 0;
  return ahead_->size() < limit ? ahead_->size() : limit * kUnseenFactor;
}

bool QueryFeed::next(std::size_t limit, Queries& batch) {
  if (!ended_ && (ahead_ == nullptr || taken_ == ahead_->size())) {
    ahead_ = reader_.next_batch(limit);
    taken_ = 0;
    ended_ = ahead_ == nullptr;
  }
  if (ended_) return false;

  const std::size_t count = std::min(limit, ahead_->size() - taken_);
  batch.clear();
  batch.first = ahead_->first + taken_;
  batch.take(*ahead_, taken_, count);
  taken_ += count;
  return true;
}

}  // namespace hrxdb::jobs
