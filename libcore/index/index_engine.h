// The base class of engines that search through an index. It retries queries that get too few hits, and
// forwards calls that need no index to an exact engine.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/forwarding_engine.h"
#include "hrxdb/index.h"
#include "index/index_file.h"

namespace hrxdb::index {

class IndexEngine : public backend::ForwardingEngine {
 public:
  // `device` names where the index is searched. `exact` may be on another device; on the CPU it reads the
  // rows in place.
  IndexEngine(File file, std::string device, std::unique_ptr<backend::Engine> exact);

  [[nodiscard]] const File& file() const { return file_; }
  [[nodiscard]] const std::string& device() const { return device_; }
  void set_effort(Effort effort);

  void search(const backend::Batch& batch, backend::HitLists lists) final;

  void reserve(std::size_t /*query_count*/, std::uint64_t /*k*/) override {}
  void vote(const backend::Batch& batch, const backend::VoteRule& rule,
            std::vector<kernels::Votes>& votes) final;
  // Returns the counts stored when the index was built, so it reads no rows.
  [[nodiscard]] backend::RowStats row_stats() override { return file_.row_stats(); }
  // The exact engine may stream its rows, but a search through the index does not.
  [[nodiscard]] std::size_t batch_bytes() const final { return backend::kBatchBytes; }
  [[nodiscard]] bool is_streamed() const final { return false; }
  backend::Benchmarks benchmarks() final { return {}; }

 protected:
  // A query with too few hits is searched again with this many times the effort, and finally by an exact
  // search.
  static constexpr std::uint32_t kWidening = 4;

  // Fills in the effort's defaults, and clamps it to the size of the index.
  [[nodiscard]] virtual Effort settle(Effort effort, std::uint64_t k) const = 0;
  // Whether a retry with kWidening times this effort should still use the index rather than an exact search.
  [[nodiscard]] virtual bool can_widen(Effort effort) const = 0;
  // Searches once. The effort comes from settle(), and the batch's range lies within the corpus. A query's
  // hits must not depend on the device, nor on the other queries of its batch.
  virtual void search_index(const backend::Batch& batch, Effort effort, backend::HitLists lists) = 0;

 private:
  void search_until_full(const backend::Batch& batch, Effort effort, backend::HitLists lists);
  std::vector<std::size_t> try_once(const backend::Batch& batch, Effort effort, backend::HitLists lists);

  File file_;
  std::string device_;
  Effort effort_;
  std::vector<ScoreBounds> open_bounds_;
};

// Throws if `effort` sets probes for a type of index that has no lists. A flat index meets any rerank.
void expect_effort(const File& file, Effort effort);
// Throws if `metric` ranks rows differently from the index's metric.
void expect_metric(const File& file, Metric metric);
// Returns `bounds` without the bound on the worse side, which is the one that cuts a list short.
ScoreBounds better_side(Metric metric, ScoreBounds bounds);

}  // namespace hrxdb::index
