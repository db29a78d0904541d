// The CPU's cost model, which chooses what each pass scans: a 4-bit or 8-bit sketch, or the stored values.
#pragma once

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <cstdint>
#include <tuple>

#include "backend/break_even.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/sketches.h"
#include "backend/engine.h"
#include "backend/pruning_model.h"
#include "backend/segments.h"
#include "base/errors.h"

namespace hrxdb::backend::cpu {

// Round figures for one core; see also kernels::cpu::Rates. Near a break-even point either choice will do.
inline constexpr double kBytesPerSecond = 10e9;
inline constexpr double kPackSecondsPerValue = 0.15e-9;
inline constexpr double kEncodeSecondsPerValue = 1.2e-9;
inline constexpr double kRescoreSecondsPerValue = 0.25e-9;
inline constexpr double kFetchSeconds = 100e-9;  // To wait for a row that no scan has just read.
// A row of a mapped file first takes a system call or a page fault, which a longer job soon makes up for.
inline constexpr double kFirstFetchSeconds = 1.5e-6;
inline constexpr std::uint64_t kShortJobQueries = 8;

// The model learns only from scans of a sketch, so a few unusual queries could end the use of sketches for
// good. It is therefore reset after this many passes without an observation.
inline constexpr std::uint64_t kPassesBeforeRetry = 64;

class SketchChoice {
 public:
  SketchChoice(const Source& source, Sketches& sketches, const Plan& plan, const DeviceOptions& options)
      : sketches_{sketches},
        plan_{plan},
        forced_{options.sketch},
        rows_{static_cast<double>(source.rows)},
        row_bytes_{static_cast<double>(Segments{source.segments}.bytes()) / rows_},
        is_mapped_{
            std::ranges::any_of(source.segments, [](const RowBlock& rows) { return rows.file != nullptr; })},
        first_model_{source.rows, source.dims},
        queries_to_come_{options.expected_queries} {}

  // The cheapest encoding for a pass of this size. The missing part of a sketch is built once it would have
  // saved, or is expected to save, more time than building takes.
  Encoding choose(std::size_t query_count, std::uint64_t k, Parallel& parallel) {
    queries_to_come_ -= std::min<std::uint64_t>(queries_to_come_, query_count);
    queries_seen_ += query_count;
    if (forced_ == Sketch::kNone) return Encoding::kValues;
    if (forced_ != Sketch::kAuto) {
      const Encoding encoding = kernels::forced_by(forced_);
      if (build(encoding, parallel)) return encoding;
      throw device_error(
          fmt::format("cpu: the sketch needs {} bytes, which is more memory than there is to spare",
                      sketches_.coverage(encoding).missing_bytes),
          "use `sketch` auto, or let hrxdb-ingest store the sketch");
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
      if (further_saving <= 0 || !repays_building(sketch, further_saving, query_count)) break;
      if (build(sketch, parallel)) return sketch;
    }
    return at_hand;
  }

  // Tells the model how many rows a sketch failed to rule out, per query, among the rows that it covers.
  void observe(Encoding encoding, std::uint64_t k, double survivors) {
    model_.observe(encoding, k, survivors / covered_share(encoding));
    passes_unobserved_ = 0;
  }

 private:
  // The expected time of a pass, summed over all threads.
  [[nodiscard]] double pass_seconds(Encoding encoding, std::size_t query_count, std::uint64_t k) const {
    const kernels::cpu::Rates& rates = plan_.kernels->rates;
    const auto queries = static_cast<double>(query_count);
    const double dims = plan_.dims;
    // If rows come in random order, about this many enter the best k at some time.
    const double leaders = static_cast<double>(k) * std::log(rows_ / static_cast<double>(k));
    const double rescored = queries * std::min(leaders + model_.survivors(encoding, k), rows_);

    if (encoding == Encoding::kValues) {
      const double multiply = plan_.scan_for(query_count) == CpuScan::kRows
                                  ? dims * (queries + 1) / rates.rows
                                  : dims * (queries / rates.panel + kPackSecondsPerValue);
      return rows_ * std::max(row_bytes_ / kBytesPerSecond, multiply) +
             rescored * dims * kRescoreSecondsPerValue;
    }
    const double length = kernels::sketch_dims(plan_.dims);
    const double read = (length * info(encoding).bits / 8 + sizeof(kernels::SketchRow)) / kBytesPerSecond;
    const bool is_short_job =
        queries_seen_ + std::min(queries_to_come_, kShortJobQueries) <= kShortJobQueries;
    const double fetch = is_mapped_ && is_short_job ? kFirstFetchSeconds : kFetchSeconds;
    return rows_ * std::max(read, length * queries / rates.codes) +
           queries * length * kEncodeSecondsPerValue +
           rescored * (dims * kRescoreSecondsPerValue + fetch + row_bytes_ / kBytesPerSecond);
  }

  [[nodiscard]] double covered_share(Encoding encoding) const {
    return 1 - static_cast<double>(sketches_.coverage(encoding).missing_rows) / rows_;
  }

  bool repays_building(Encoding encoding, double saving, std::size_t query_count) {
    const double to_come = saving * static_cast<double>(queries_to_come_) / static_cast<double>(query_count);
    const double values = (1 - covered_share(encoding)) * rows_ * kernels::sketch_dims(plan_.dims);
    return building_[encoding].pays(saving, kEncodeSecondsPerValue * values, to_come);
  }

  bool build(Encoding encoding, Parallel& parallel) {
    building_[encoding] = {};
    return sketches_.complete(encoding, plan_.sketch_budget_bytes, *plan_.kernels, parallel);
  }

  Sketches& sketches_;
  const Plan& plan_;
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
