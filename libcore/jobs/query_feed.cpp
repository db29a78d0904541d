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

std::size_t QueryFeed::lookahead() const {
  return std::min(kLookaheadQueries, kLookaheadBytes / sizeof(float) / std::max(dims_, 1U));
}

const Queries* QueryFeed::peek() {
  if (ahead_ == nullptr && !ended_) ahead_ = reader_.next_batch(lookahead());
  ended_ = ahead_ == nullptr;
  return ahead_;
}

std::uint64_t QueryFeed::guess_count() {
  if (const auto count = reader_.estimated_count()) return *count;
  if (peek() == nullptr) return 0;
  return ahead_->size() < lookahead() ? ahead_->size() : lookahead() * kUnseenFactor;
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
