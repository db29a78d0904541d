// What every device's engine for MaxSim has in common.
//
// Each bounds the scores of all documents from above, and then scores them exactly from the highest bound
// down, until no bound reaches the query's k-th score. An exact score costs far more than a bound, and in
// this order a query needs little more than k of them.
#pragma once

#include <algorithm>

#include "backend/engine.h"
#include "base/errors.h"
#include "kernels/contract/better.h"

namespace hrxdb::backend {

// One query's best documents so far. They are kept in its list, as a heap with the worst on top.
class BestDocuments {
 public:
  BestDocuments(const Batch& batch, std::size_t query, HitLists lists)
      : band_{batch.band(query)},
        hits_{lists.hits.subspan(query * batch.k, batch.k)},
        count_{lists.counts[query]} {}

  [[nodiscard]] std::size_t room() const { return hits_.size() - count_; }
  // What a document's score or bound must be at least as good as.
  [[nodiscard]] Hit floor() const { return room() == 0 ? hits_.front() : Hit{kAllRows, band_.worst}; }
  [[nodiscard]] bool may_enter(const Hit& hit) const { return better_(hit, floor()); }

  void offer(const Hit& hit) {
    if (!band_.admits(hit.score) || !may_enter(hit)) return;
    if (room() == 0) std::ranges::pop_heap(hits_.first(count_--), better_);
    hits_[count_++] = hit;
    std::ranges::push_heap(hits_.first(count_), better_);
  }

  // Turns the heap into the query's answer.
  void sort() { std::ranges::sort(hits_.first(count_), better_); }

 private:
  kernels::Better better_{Metric::kMaxSim};
  kernels::ScoreBand band_;
  std::span<Hit> hits_;
  std::uint64_t& count_;
};

class DocumentEngine : public Engine {
 public:
  void reserve(std::size_t /*query_count*/, std::uint64_t /*k*/) final {}
  void vote(const Batch& /*batch*/, const VoteRule& /*rule*/, std::vector<kernels::Votes>& /*votes*/) final {
    throw usage_error("a vote takes only rows of one vector, and not documents");
  }
  void gather(std::span<const std::uint64_t> /*rows*/, std::span<float> /*values*/) final {
    throw usage_error("only rows of one vector can be gathered, and not documents");
  }
  // hrxdb-bench times only whole searches of documents.
  Benchmarks benchmarks() final { return {}; }
};

}  // namespace hrxdb::backend
