// Chooses the encoding that a GPU search scans: FP16, a sketch of 8 or 4 bits, or a head.
#pragma once

#include <cstdint>
#include <vector>

#include "backend/break_even.h"
#include "backend/engine.h"
#include "backend/gpu/resident.h"
#include "backend/head_choice.h"
#include "backend/pruning_model.h"

namespace hrxdb::gpu {

struct ChosenEncoding {
  Rows rows;
  EncodedRows encoded;
  double survivors;   // How many rows each query is expected to leave above its final floor.
  SketchBasis basis;  // Of a sketch.
  std::optional<backend::ChosenHead> head;
  bool may_abandon = false;  // Whether the caller will search abandoned queries again.
};

// Bytes of row multiplied by a query, whatever their code, as measured on an H100.
inline constexpr double kMatrixBytesPerSecond = 6.0e14;

// What a head costs: encoding the rows, and before that learning their basis.
double seconds_to_build(Encoding head, const Rows& rows);
double seconds_to_learn(const Rows& rows, const Parallel& parallel);

class EncodingChoice final : public backend::HeadChoice {
 public:
  EncodingChoice(GpuResident& resident, const DeviceOptions& options, std::uint64_t sketch_budget_bytes);

  // The cheapest encoding of all. The caller must search any abandoned queries again, after choose().
  ChosenEncoding choose_any(const backend::Batch& pass);
  // The cheapest that is not a head. A sketch is built once it would have saved, or is expected
  // to save, more time than building it takes.
  ChosenEncoding choose(std::size_t query_count, std::uint64_t k);

  // Builds every sketch that passes of up to this size could use, and returns the encodings now available.
  // After this, choose() builds nothing more.
  std::vector<ChosenEncoding> build_and_freeze(std::size_t query_count, std::uint64_t k);

  [[nodiscard]] ChosenEncoding full(std::uint64_t k) const {
    return {resident_.rows(), resident_.full_encoding(), static_cast<double>(k)};
  }

  void expect_queries(std::uint64_t count) { queries_to_come_ = count; }
  // Makes the costs those of a search of an index, in which each query scans this share of the rows.
  void probe_share(double share) { probed_share_ = share; }

  void observe(Encoding encoding, std::uint64_t k, double survivors) {
    model_.observe(encoding, k, survivors);
  }

 private:
  [[nodiscard]] double search_seconds(Encoding encoding, std::size_t query_count, std::uint64_t k) const;
  [[nodiscard]] double scan_seconds(Encoding encoding, std::size_t query_count, double rescored) const;
  [[nodiscard]] double candidates_per_survivor(Encoding encoding, std::size_t query_count) const;
  [[nodiscard]] double probing_seconds(Encoding encoding, double queries) const;
  [[nodiscard]] ChosenEncoding with(const DeviceSketch* sketch, std::uint64_t k) const;
  const DeviceSketch* find(Encoding encoding, double saving, std::size_t query_count);
  bool repays(Encoding encoding, double saving, std::size_t query_count);

  [[nodiscard]] double head_seconds(Encoding head, std::size_t query_count, double rescored) const override {
    return scan_seconds(head, query_count, rescored);
  }
  [[nodiscard]] double passing_leaders(double k, double rows) const override;
  [[nodiscard]] double head_build_seconds(Encoding head) const override;
  [[nodiscard]] double learning_seconds() const override;
  [[nodiscard]] std::optional<kernels::HeadStats> ready_head(Encoding head) const override {
    return resident_.head_stats(head);
  }
  const backend::HeadBasis* learn_basis(bool is_forced) override;
  bool build_head(Encoding head) override { return resident_.sketch(head, budget_bytes_) != nullptr; }

  GpuResident& resident_;
  Parallel parallel_;
  Sketch forced_;
  std::uint64_t budget_bytes_;
  backend::PruningModel model_;
  std::uint64_t queries_to_come_;
  kernels::PerEncoding<backend::BreakEven> building_;
  kernels::PerEncoding<const DeviceSketch*> found_;
  bool settled_ = false;
  bool has_tight_bounds_ = false;  // Those of the latest pass.
  std::optional<double> probed_share_;
};

}  // namespace hrxdb::gpu
