// Estimates the time of a pass with each encoding, from the rates of the kernels and of memory.
#include "backend/cpu/sketch_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <tuple>

#include "backend/segments.h"
#include "base/errors.h"

namespace hrxdb::backend::cpu {
namespace {

// Round figures for one core; see also kernels::cpu::Rates. Near a break-even point either choice will do.
constexpr double kBytesPerSecond = 10e9;
constexpr double kPackSecondsPerValue = 0.15e-9;
constexpr double kFetchSeconds = 100e-9;  // To wait for a row that no scan has just read.
// A row of a mapped file first takes a system call or a page fault, which a longer job soon makes up for.
constexpr double kFirstFetchSeconds = 1.5e-6;
constexpr std::uint64_t kShortJobQueries = 8;

// The model learns only from scans of a sketch, so a few unusual queries could end the use of sketches for
// good. It is therefore reset after this many passes without an observation.
constexpr std::uint64_t kPassesBeforeRetry = 64;

}  // namespace

SketchChoice::SketchChoice(const Source& source, Sketches& sketches, const Plan& plan,
                           const DeviceOptions& options)
    : HeadChoice{source.rows, source.dims, plan.head_length},
      sketches_{sketches},
      plan_{plan},
      forced_{options.sketch},
      rows_{static_cast<double>(source.rows)},
      row_bytes_{static_cast<double>(Segments{source.segments}.bytes()) / rows_},
      is_mapped_{
          std::ranges::any_of(source.segments, [](const RowBlock& rows) { return rows.file != nullptr; })},
      first_model_{source.rows, source.dims},
      queries_to_come_{options.expected_queries} {}

void SketchChoice::count_arrived(std::size_t query_count) {
  queries_to_come_ -= std::min<std::uint64_t>(queries_to_come_, query_count);
  queries_seen_ += query_count;
}

std::optional<ChosenHead> SketchChoice::choose_head(const Batch& pass) {
  if (forced_ != Sketch::kAuto) return std::nullopt;
  const auto seconds = [&](Encoding encoding) { return pass_seconds(encoding, pass.count, pass.k); };
  const double rival = std::min(seconds(Encoding::kValues), rank_sketches(seconds).front().first);
  const std::optional<ChosenHead> head = HeadChoice::choose_head(pass, rival, queries_to_come_);
  // The quickest rival may not have been built, and may not be worth building.
  if (!head || forces_head() || head->seconds < rival || head->seconds < seconds(choose(pass.count, pass.k)))
    return head;
  return std::nullopt;
}

Encoding SketchChoice::choose(std::size_t query_count, std::uint64_t k) {
  if (forced_ == Sketch::kNone) return Encoding::kValues;
  if (forced_ != Sketch::kAuto) {
    const Encoding encoding = kernels::forced_by(forced_);
    if (build(encoding)) return encoding;
    throw device_error(
        fmt::format("cpu: the sketch needs {} bytes, which is more memory than there is to spare",
                    sketches_.coverage(encoding).missing_bytes),
        "use `sketch` auto, which takes whichever sketches an .hrx file stores");
  }

  if (++passes_unobserved_ == kPassesBeforeRetry) model_ = first_model_;
  const double plain = pass_seconds(Encoding::kValues, query_count, k);
  const auto ranked = rank_sketches([&](Encoding sketch) { return pass_seconds(sketch, query_count, k); });

  // First find the best that needs no building. A sketch that only some files hold saves only on their
  // rows.
  Encoding at_hand = Encoding::kValues;
  double saved = 0;
  for (const auto& [seconds, sketch] : ranked) {
    const double saving = (plain - seconds) * covered_share(sketch);
    if (saving > saved) std::tie(at_hand, saved) = std::pair{sketch, saving};
  }
  for (const auto& [seconds, sketch] : ranked) {
    const double further_saving = plain - seconds - saved;
    const double to_come =
        further_saving * static_cast<double>(queries_to_come_) / static_cast<double>(query_count);
    if (further_saving <= 0 || !building_[sketch].pays(further_saving, build_seconds(sketch), to_come)) break;
    if (build(sketch)) return sketch;
  }
  return at_hand;
}

void SketchChoice::observe(Encoding encoding, std::uint64_t k, double survivors) {
  model_.observe(encoding, k, survivors / covered_share(encoding));
  passes_unobserved_ = 0;
}

double SketchChoice::pass_seconds(Encoding encoding, std::size_t query_count, std::uint64_t k) const {
  // If rows come in random order, about this many enter the best k at some time.
  const double leaders = static_cast<double>(k) * std::log(rows_ / static_cast<double>(k));
  const double rescored = std::min(leaders + model_.survivors(encoding, k), rows_);
  if (encoding != Encoding::kValues) return sketch_seconds(encoding, query_count, rescored);

  const kernels::cpu::Rates& rates = plan_.kernels->rates;
  const auto queries = static_cast<double>(query_count);
  const double dims = plan_.dims;
  const double multiply = plan_.scan_for(query_count) == CpuScan::kRows
                              ? dims * (queries + 1) / rates.rows
                              : dims * (queries / rates.panel + kPackSecondsPerValue);
  return rows_ * std::max(row_bytes_ / kBytesPerSecond, multiply) +
         queries * rescored * plan_.rescore_seconds();
}

double SketchChoice::sketch_seconds(Encoding sketch, std::size_t query_count, double rescored) const {
  const auto queries = static_cast<double>(query_count);
  const double length = code_length(sketch, plan_.dims);
  const double read = (length * info(sketch).bits / 8 + sizeof(kernels::SketchRow)) / kBytesPerSecond;
  const double multiply = queries * plan_.multiply_seconds(sketch);
  const bool is_short_job = queries_seen_ + std::min(queries_to_come_, kShortJobQueries) <= kShortJobQueries;
  const double fetch = is_mapped_ && is_short_job ? kFirstFetchSeconds : kFetchSeconds;
  return rows_ * std::max(read, multiply) + queries * length * kEncodeSecondsPerValue +
         queries * rescored * (plan_.rescore_seconds() + fetch + row_bytes_ / kBytesPerSecond);
}

double SketchChoice::build_seconds(Encoding sketch) const {
  return (1 - covered_share(sketch)) * rows_ * plan_.encode_seconds(sketch);
}

double SketchChoice::covered_share(Encoding encoding) const {
  return 1 - static_cast<double>(sketches_.coverage(encoding).missing_rows) / rows_;
}

bool SketchChoice::build(Encoding encoding) {
  building_[encoding] = {};
  return sketches_.complete(encoding, plan_.sketch_budget_bytes, *plan_.kernels, parallel_);
}

double SketchChoice::learning_seconds() const {
  return learning_work(plan_.dims) / plan_.kernels->rates.rows;
}

// The few rows of small files that have no head are scanned as they are.
std::optional<kernels::HeadStats> SketchChoice::ready_head(Encoding head) const {
  constexpr double kLeastCoveredShare = 0.97;
  if (covered_share(head) < kLeastCoveredShare) return std::nullopt;
  const std::vector<AxisRun>& parts = sketches_.coverage(head).parts;
  return std::ranges::max(parts, {}, [](const AxisRun& part) { return part.rows.size(); }).sketch.stats;
}

const HeadBasis* SketchChoice::learn_basis(bool is_forced) {
  if (!is_forced && sketches_.built_bytes() + learning_bytes(plan_.dims) > plan_.sketch_budget_bytes)
    return nullptr;
  return sketches_.learn_basis(is_forced, parallel_);
}

}  // namespace hrxdb::backend::cpu
