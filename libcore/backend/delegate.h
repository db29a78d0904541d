// The base of engines that do some things their own way and leave the rest to another.
#pragma once

#include <memory>
#include <utility>

#include "backend/engine.h"

namespace hrxdb::backend {

class Delegate : public Engine {
 public:
  explicit Delegate(std::unique_ptr<Engine> inner) : inner_{std::move(inner)} {}

  void reserve(std::size_t query_count, std::uint64_t k) override { inner_->reserve(query_count, k); }
  void search(const Batch& batch, HitLists lists) override { inner_->search(batch, lists); }
  void score_all(const Batch& batch, std::span<float> scores) override { inner_->score_all(batch, scores); }
  void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) override {
    inner_->score_rows(batch, lists, scores);
  }
  void vote(const Batch& batch, const Poll& poll, std::vector<kernels::Votes>& votes) override {
    inner_->vote(batch, poll, votes);
  }
  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    inner_->gather(rows, values);
  }
  [[nodiscard]] Census census() override { return inner_->census(); }
  [[nodiscard]] std::size_t preferred_batch() const override { return inner_->preferred_batch(); }
  [[nodiscard]] std::size_t batch_bytes() const override { return inner_->batch_bytes(); }
  [[nodiscard]] bool is_streamed() const override { return inner_->is_streamed(); }
  void report(SearchStats& stats) const override { inner_->report(stats); }
  double time_read_control() override { return inner_->time_read_control(); }
  double time_scan(const Batch& batch) override { return inner_->time_scan(batch); }
  [[nodiscard]] std::vector<std::string> schedules(std::size_t query_count) const override {
    return inner_->schedules(query_count);
  }
  [[nodiscard]] std::optional<KernelResources> scan_resources() const override {
    return inner_->scan_resources();
  }

 protected:
  [[nodiscard]] Engine& inner() const { return *inner_; }
  std::unique_ptr<Engine> replace_inner(std::unique_ptr<Engine> other) {
    return std::exchange(inner_, std::move(other));
  }

 private:
  std::unique_ptr<Engine> inner_;
};

}  // namespace hrxdb::backend
