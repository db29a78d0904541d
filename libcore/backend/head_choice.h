// Decides whether a pass scans a head sketch (kernels/contract/head.h), and of which length. It also decides
// when to learn the basis and when to build a head. Each back end supplies its own costs, and does the
// building.
//
// A short head is quick to scan, but leaves more rows to be scored exactly. The first estimate of how many
// comes from the sample that the basis was learnt from, and every search corrects it. A wrong estimate cannot
// cost much: a query that rescores too many rows is abandoned, and searched again without a head.
#pragma once

#include <array>
#include <cstdint>
#include <optional>

#include "backend/break_even.h"
#include "backend/engine.h"
#include "backend/head_basis.h"

namespace hrxdb::backend {

struct ChosenHead {
  Encoding encoding{};
  kernels::HeadStats stats;
  double seconds = 0;   // For the pass, if it were over all the rows.
  double rescored = 0;  // The rows that each query is expected to score exactly.
  // The rows that one query can score exactly in the time that it would take without a head.
  double affordable = 0;
};

// The share of the rows that a query is expected to score exactly after a head, going by the sample alone.
double expected_share(Encoding head, kernels::HeadStats stats, std::uint64_t k, double rows);

class HeadChoice {
 public:
  // A `forced_length` other than 0 forces the longest head that is no longer and that suits the rows.
  HeadChoice(std::uint64_t rows, std::uint32_t dims, std::uint64_t forced_length);
  virtual ~HeadChoice() = default;

  // Tells what came of a pass: the rows that all its queries scored exactly, and how many queries were
  // abandoned.
  void observe_head(const ChosenHead& head, const Batch& pass, std::uint64_t rescored, std::size_t abandoned);

 protected:
  // Returns the quickest head that is ready, if there is any. It first builds a quicker one, if that would
  // repay itself against `rival_seconds`, the time of the pass without a head.
  std::optional<ChosenHead> choose_head(const Batch& pass, double rival_seconds,
                                        std::uint64_t queries_to_come);
  [[nodiscard]] bool forces_head() const { return forced_.has_value(); }

 private:
  // The time of a pass over all the rows, in which each query scores so many exactly.
  [[nodiscard]] virtual double head_seconds(Encoding head, std::size_t query_count,
                                            double rescored) const = 0;
  // The rows that a query scores exactly only to raise its floor, as they are for a time among its best.
  [[nodiscard]] virtual double passing_leaders(double k, double rows) const;
  // Infinite while nothing should be built.
  [[nodiscard]] virtual double head_build_seconds(Encoding head) const = 0;
  [[nodiscard]] virtual double learning_seconds() const = 0;
  // Those of a head that is ready to scan, if this one is.
  [[nodiscard]] virtual std::optional<kernels::HeadStats> ready_head(Encoding head) const = 0;
  // Null if the rows have no structure, unless `is_forced`, or if there is no memory for learning.
  virtual const HeadBasis* learn_basis(bool is_forced) = 0;
  // Returns false if there is no room.
  virtual bool build_head(Encoding head) = 0;

  // Sums of the shares of the rows that recent queries scored exactly, and of the shares expected of them.
  struct PruningRecord {
    double queries = 0;
    double observed = 0;
    double expected = 0;
    double lift = 0;  // How many deviations higher than expected that makes their floors.
  };
  // Bounds on the score change the floors altogether, so each kind_of() search has its own.
  struct PruningHistory {
    PerEncoding<PruningRecord> records;
    double latest_lift = 0;  // For the heads that have not been tried.
    std::uint64_t passes_unobserved = 0;
  };

  static std::size_t kind_of(const Batch& pass) {
    return pass.bounds == nullptr ? 0 : pass.has_tight_bounds ? 1 : 2;
  }
  [[nodiscard]] double leaders(const Batch& pass, double rows) const;
  [[nodiscard]] double rows_of(const Batch& pass) const;
  [[nodiscard]] ChosenHead estimate(Encoding head, kernels::HeadStats stats, const Batch& pass,
                                    double rival_seconds) const;

  std::uint64_t row_count_;
  std::uint32_t dims_;
  std::optional<Encoding> forced_;
  std::array<PruningHistory, 3> histories_;
  BreakEven learning_;
  bool has_tried_learning_ = false;
  const HeadBasis* basis_ = nullptr;
  PerEncoding<BreakEven> building_;
  PerEncoding<bool> lacks_room_;
};

}  // namespace hrxdb::backend
