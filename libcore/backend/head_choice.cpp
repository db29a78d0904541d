// Models the cosines of a query as normally distributed. A head adds its tails to each, which lowers the
// floor by some number of deviations, and searches teach the model how high the floors really are.
#include "backend/head_choice.h"

#include <algorithm>
#include <cmath>

#include "backend/pruning_model.h"

namespace hrxdb::backend {
namespace {

// Fewer queries than this say too little, as the rows that they rescore differ a hundredfold.
constexpr double kLeastQueries = 8;
constexpr double kRememberedQueries = 256;
// Passes without a head teach nothing, so a few unusual queries could otherwise end the use of heads.
constexpr std::uint64_t kPassesBeforeRetry = 64;
// Before the basis is known, a head is taken to save this share of a pass.
constexpr double kHopedSaving = 0.5;

}  // namespace

double expected_share(Encoding head, kernels::HeadStats stats, std::uint64_t k, double rows) {
  const double gap = (stats.tail + info(head).typical_error) / stats.deviation;
  return share_above(deviations_for(static_cast<double>(k) / rows) - gap);
}

HeadChoice::HeadChoice(std::uint64_t rows, std::uint32_t dims, std::uint64_t forced_length)
    : row_count_{rows}, dims_{dims}, forced_{kernels::longest_head(dims, forced_length)} {}

// For a scan that meets the rows in no useful order.
double HeadChoice::passing_leaders(double k, double rows) const { return k * (1 + std::log(rows / k)); }

double HeadChoice::leaders(const Batch& pass, double rows) const {
  return pass.bounds != nullptr ? 0 : passing_leaders(std::min(static_cast<double>(pass.k), rows), rows);
}

double HeadChoice::rows_of(const Batch& pass) const {
  return static_cast<double>(std::max<std::uint64_t>((pass.rows & RowRange{0, row_count_}).size(), 1));
}

ChosenHead HeadChoice::estimate(Encoding head, kernels::HeadStats stats, const Batch& pass,
                                double rival_seconds) const {
  const PruningHistory& history = histories_[kind_of(pass)];
  const PruningRecord& record = history.records[head];
  // Tight bounds change from pass to pass, so only the latest says anything of them.
  const double lift =
      record.queries >= kLeastQueries && !pass.has_tight_bounds ? record.lift : history.latest_lift;
  const double rows = rows_of(pass);
  const double share = share_above(deviations_for(expected_share(head, stats, pass.k, rows)) + lift);
  const double rescored = std::min(leaders(pass, rows) + share * rows, rows);

  const double to_all_rows = static_cast<double>(row_count_) / rows;
  const double row_seconds = head_seconds(head, pass.count, 1) - head_seconds(head, pass.count, 0);
  return {head, stats, head_seconds(head, pass.count, rescored * to_all_rows), rescored,
          rival_seconds / to_all_rows / row_seconds};
}

std::optional<ChosenHead> HeadChoice::choose_head(const Batch& pass, double rival_seconds,
                                                  std::uint64_t queries_to_come) {
  if (forced_) {
    if (!ready_head(*forced_) && (learn_basis(true) == nullptr || !build_head(*forced_))) return std::nullopt;
    return estimate(*forced_, ready_head(*forced_).value_or(kernels::HeadStats{}), pass, rival_seconds);
  }
  // The shortest head is allowed for any rows, so it is the second that shows whether one could be of use.
  if (!head_suits(kernels::kHeads[1], dims_)) return std::nullopt;
  PruningHistory& history = histories_[kind_of(pass)];
  if (++history.passes_unobserved == kPassesBeforeRetry) history = {};

  std::optional<ChosenHead> best;
  const auto consider = [&](std::optional<ChosenHead>& leader, Encoding head, kernels::HeadStats stats) {
    const ChosenHead own = estimate(head, stats, pass, rival_seconds);
    if (!leader || own.seconds < leader->seconds) leader = own;
  };
  for (const Encoding head : kernels::kHeads) {
    if (const auto stats = ready_head(head)) consider(best, head, *stats);
  }
  const double seconds = std::min(rival_seconds, best ? best->seconds : rival_seconds);
  const auto repays = [&](BreakEven& counter, double saving, double cost) {
    saving *= rows_of(pass) / static_cast<double>(row_count_);
    const double to_come = saving * static_cast<double>(queries_to_come) / static_cast<double>(pass.count);
    return saving > 0 && counter.pays(saving, cost, to_come);
  };

  if (!has_tried_learning_) {
    // A head that a file holds was chosen from this very basis, so there is little more to hope for.
    const double hoped = seconds * kHopedSaving * seconds / rival_seconds;
    if (!repays(learning_, hoped, learning_seconds() + head_build_seconds(Encoding::kHead128))) return best;
    basis_ = learn_basis(false);
    has_tried_learning_ = true;
  }
  if (basis_ == nullptr) return best;

  std::optional<ChosenHead> wanted;
  for (const Encoding head : kernels::kHeads) {
    if (head_suits(head, dims_) && !lacks_room_[head] && !ready_head(head))
      consider(wanted, head, basis_->stats[head]);
  }
  // A gain of a few percent is within the model's error, and would not be worth the memory.
  constexpr double kLeastGain = 0.05;
  if (!wanted || !repays(building_[wanted->encoding], seconds * (1 - kLeastGain) - wanted->seconds,
                         head_build_seconds(wanted->encoding))) {
    return best;
  }
  lacks_room_[wanted->encoding] = !build_head(wanted->encoding);
  return lacks_room_[wanted->encoding] ? best : wanted;
}

void HeadChoice::observe_head(const ChosenHead& head, const Batch& pass, std::uint64_t rescored,
                              std::size_t abandoned) {
  PruningHistory& history = histories_[kind_of(pass)];
  PruningRecord& record = history.records[head.encoding];
  const auto queries = static_cast<double>(pass.count);
  const double rows = rows_of(pass);
  // An abandoned query costs a search without a head as well.
  const double each =
      (static_cast<double>(rescored) + static_cast<double>(abandoned) * head.affordable) / queries;
  const double share = std::min(std::max({each - leaders(pass, rows), each / 8, 0.1}) / rows, 1.0);

  const double kept = kRememberedQueries / (kRememberedQueries + queries);
  record.queries = record.queries * kept + queries;
  record.observed = record.observed * kept + queries * share;
  record.expected =
      record.expected * kept + queries * expected_share(head.encoding, head.stats, pass.k, rows);
  record.lift =
      deviations_for(record.observed / record.queries) - deviations_for(record.expected / record.queries);
  if (record.queries >= kLeastQueries) history.latest_lift = record.lift;
  history.passes_unobserved = 0;
}

}  // namespace hrxdb::backend
