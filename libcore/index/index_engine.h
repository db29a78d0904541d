// The base of engines that search through an index. What needs no index goes to an exact engine.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "hrxdb/index.h"
#include "index/index_file.h"

namespace hrxdb::index {

class IndexEngine : public backend::Engine {
 public:
  // `device` is where the index is searched. `exact` may be elsewhere: on the CPU, it loads no rows.
  IndexEngine(File file, std::string device, std::unique_ptr<backend::Engine> exact);

  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const std::string& device() const { return device_; }
  void set_effort(Effort effort);

  void search(const backend::Batch& batch, backend::HitLists lists) final;

  void reserve(std::size_t /*query_count*/, std::uint64_t /*k*/) override {}
  void score_all(const backend::Batch& batch, std::span<float> scores) override {
    exact_->score_all(batch, scores);
  }
  void score_rows(const backend::Batch& batch, backend::RowLists lists, std::span<float> scores) override {
    exact_->score_rows(batch, lists, scores);
  }
  void gather(std::span<const std::uint64_t> rows, std::span<float> values) override {
    exact_->gather(rows, values);
  }
  // As it was when the index was built, so no row is read for it.
  [[nodiscard]] backend::Census census() override { return file_.census(); }
  [[nodiscard]] std::size_t preferred_batch() const override { return exact_->preferred_batch(); }
  double time_read_control() override { return exact_->time_read_control(); }
  double time_scan(const backend::Batch& batch) override { return exact_->time_scan(batch); }

 protected:
  // A query whose list comes up short is searched again with this many times the effort, and in the end
  // exactly.
  static constexpr std::uint32_t kWidening = 4;

  // Fills in the defaults, and keeps each part within what the index has.
  [[nodiscard]] virtual Effort settle(Effort effort, std::uint64_t k) const = 0;
  // Whether the next try after this one is still worth making through the index.
  [[nodiscard]] virtual bool can_widen(Effort effort) const = 0;
  // One try, with a settled effort and within the corpus's rows.
  // A query's hits must not depend on the device, nor on the other queries of its batch.
  virtual void search_index(const backend::Batch& batch, Effort effort, backend::HitLists lists) = 0;
  [[nodiscard]] backend::Engine& exact() const { return *exact_; }

 private:
  void search_until_full(const backend::Batch& batch, Effort effort, backend::HitLists lists);
  std::vector<std::size_t> try_once(const backend::Batch& batch, Effort effort, backend::HitLists lists);
  void widen(const backend::Batch& batch, std::span<const std::size_t> queries, Effort effort,
             backend::HitLists lists);

  File file_;
  std::string device_;
  std::unique_ptr<backend::Engine> exact_;
  Effort effort_;
  std::vector<ScoreBounds> open_bounds_;
};

// Refuses a part that the type has no use for.
void expect_effort(const File& file, Effort effort);
// Refuses one that ranks rows otherwise than the index's.
void expect_metric(const File& file, Metric metric);
// Without the bound that ends a list.
ScoreBounds better_side(Metric metric, ScoreBounds bounds);

}  // namespace hrxdb::index
