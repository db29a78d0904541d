// A base class for decorators: it forwards every call to an inner Engine, and subclasses override some.
#pragma once

#include <memory>
#include <utility>

#include "backend/engine.h"

namespace hrxdb::backend {

class ForwardingEngine : public Engine {
 public:
  explicit ForwardingEngine(std::unique_ptr<Engine> inner) : inner_{std::move(inner)} {}

  void reserve(std::size_t query_count, std::uint64_t k) override { inner_->reserve(query_count, k); }
  void expect_queries(std::uint64_t count) override { inner_->expect_queries(count); }
  void search(const Batch& batch, HitLists lists) override { inner_->search(batch, lists); }
  void score_all(const Batch& batch, std::span<float> scores) override { inner_->score_all(batch, scores); }
  void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) override {
    inner_->score_rows(batch, lists, scores);
  }
  void vote(const Batch& batch, const VoteRule& rule, std::vector<kernels::Votes>& votes) override {
    inner_->vote(batch, rule, votes);
  }
  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    inner_->gather(rows, values);
  }
  [[nodiscard]] RowStats row_stats() override { return inner_->row_stats(); }
  [[nodiscard]] std::size_t preferred_batch() const override { return inner_->preferred_batch(); }
  [[nodiscard]] std::size_t batch_bytes() const override { return inner_->batch_bytes(); }
  [[nodiscard]] bool is_streamed() const override { return inner_->is_streamed(); }
  void report(SearchStats& stats) const override { inner_->report(stats); }
  Benchmarks benchmarks() override { return inner_->benchmarks(); }

 protected:
  [[nodiscard]] Engine& inner() const { return *inner_; }
  std::unique_ptr<Engine> replace_inner(std::unique_ptr<Engine> other) {
    return std::exchange(inner_, std::move(other));
  }

 private:
  std::unique_ptr<Engine> inner_;
};

}  // namespace hrxdb::backend
