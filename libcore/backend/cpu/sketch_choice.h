// The CPU's cost model, which chooses what each pass scans: a head, a 4-bit or 8-bit sketch, or the stored
// values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "backend/break_even.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/sketches.h"
#include "backend/engine.h"
#include "backend/head_choice.h"
#include "backend/pruning_model.h"

namespace hrxdb::backend::cpu {

// The missing part of a sketch is built once it would have saved, or is expected to save, more time than
// building takes.
class SketchChoice final : public HeadChoice {
 public:
  SketchChoice(const Source& source, Sketches& sketches, const Plan& plan, const DeviceOptions& options);

  void expect_queries(std::uint64_t count) { queries_to_come_ = count; }
  // Counts queries as no longer to come. Call it before choosing for them.
  void count_arrived(std::size_t query_count);
  // The head that the pass should scan, if any.
  std::optional<ChosenHead> choose_head(const Batch& pass);
  // The cheapest encoding that is not a head.
  Encoding choose(std::size_t query_count, std::uint64_t k);

  // Tells the model how many rows a sketch failed to rule out, per query, among the rows that it covers.
  void observe(Encoding encoding, std::uint64_t k, double survivors);

 private:
  // Times are summed over all threads.
  [[nodiscard]] double pass_seconds(Encoding encoding, std::size_t query_count, std::uint64_t k) const;
  [[nodiscard]] double sketch_seconds(Encoding sketch, std::size_t query_count, double rescored) const;
  [[nodiscard]] double build_seconds(Encoding sketch) const;
  [[nodiscard]] double covered_share(Encoding encoding) const;
  bool build(Encoding encoding);

  [[nodiscard]] double head_seconds(Encoding head, std::size_t query_count, double rescored) const override {
    return sketch_seconds(head, query_count, rescored);
  }
  [[nodiscard]] double head_build_seconds(Encoding head) const override { return build_seconds(head); }
  [[nodiscard]] double learning_seconds() const override;
  [[nodiscard]] std::optional<kernels::HeadStats> ready_head(Encoding head) const override;
  const HeadBasis* learn_basis(bool is_forced) override;
  bool build_head(Encoding head) override { return build(head); }

  Sketches& sketches_;
  const Plan& plan_;
  Parallel parallel_{plan_.threads};
  Sketch forced_;
  double rows_;
  double row_bytes_;
  bool is_mapped_;
  PruningModel first_model_;
  PruningModel model_ = first_model_;
  std::uint64_t passes_unobserved_ = 0;
  std::uint64_t queries_seen_ = 0;
  std::uint64_t queries_to_come_;
  PerEncoding<BreakEven> building_;
};

}  // namespace hrxdb::backend::cpu
