#include "backend/cpu/sketch_choice.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backend/cpu/segments.h"
#include "base/errors.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::cpu::width_index;

// Round figures for one core; see also kernels::cpu::Rates. Near a break-even point either choice will do.
constexpr double kBytesPerSecond = 10e9;
constexpr double kPackSecondsPerValue = 0.15e-9;
constexpr double kEncodeSecondsPerValue = 1.2e-9;
constexpr double kRescoreSecondsPerValue = 0.25e-9;
constexpr double kFetchSeconds = 100e-9;  // To wait for a row that no scan has just read.
// A row of a mapped file first takes a system call or a page fault, which a longer job soon makes up for.
constexpr double kFirstFetchSeconds = 1.5e-6;
constexpr std::uint64_t kShortJobQueries = 8;

// Scans of the stored values teach the model nothing, so a few odd queries could end the use of sketches.
constexpr std::uint64_t kPassesBeforeRetry = 64;

}  // namespace

SketchChoice::SketchChoice(const Source& source, Sketches& sketches, const Plan& plan,
                           const DeviceOptions& options)
    : sketches_{sketches},
      plan_{plan},
      forced_{options.sketch},
      rows_{static_cast<double>(source.rows)},
      row_bytes_{static_cast<double>(Segments{source.segments}.bytes()) / rows_},
      is_mapped_{
          std::ranges::any_of(source.segments, [](const RowBlock& rows) { return rows.file != nullptr; })},
      first_model_{source.rows, source.dims},
      queries_to_come_{options.expected_queries} {}

// The expected time of a pass, summed over all threads.
double SketchChoice::pass_seconds(unsigned bits, std::size_t query_count, std::uint64_t k) const {
  const kernels::cpu::Rates& rates = plan_.kernels->rates;
  const auto queries = static_cast<double>(query_count);
  const double dims = plan_.dims;
  // In a random order, this many rows are among the best so far.
  const double leaders = static_cast<double>(k) * std::log(rows_ / static_cast<double>(k));
  const double rescored = queries * std::min(leaders + model_.survivors(bits, k), rows_);

  if (bits == kStoredValues) {
    const double multiply = plan_.scan_for(query_count) == Scan::kRows
                                ? dims * (queries + 1) / rates.rows
                                : dims * (queries / rates.panel + kPackSecondsPerValue);
    return rows_ * std::max(row_bytes_ / kBytesPerSecond, multiply) +
           rescored * dims * kRescoreSecondsPerValue;
  }
  const double length = kernels::sketch_dims(plan_.dims);
  const double read = (length * bits / 8 + sizeof(kernels::SketchRow)) / kBytesPerSecond;
  const bool is_short_job = queries_seen_ + std::min(queries_to_come_, kShortJobQueries) <= kShortJobQueries;
  const double fetch = is_mapped_ && is_short_job ? kFirstFetchSeconds : kFetchSeconds;
  return rows_ * std::max(read, length * queries / rates.codes) + queries * length * kEncodeSecondsPerValue +
         rescored * (dims * kRescoreSecondsPerValue + fetch + row_bytes_ / kBytesPerSecond);
}

double SketchChoice::covered_share(unsigned bits) const {
  return 1 - static_cast<double>(sketches_.coverage(bits).missing_rows) / rows_;
}

bool SketchChoice::repays_building(unsigned bits, double saving, std::size_t query_count) {
  double& missed = missed_seconds_[width_index(bits)];
  missed += saving;
  const double to_come = saving * static_cast<double>(queries_to_come_) / static_cast<double>(query_count);
  const double values = (1 - covered_share(bits)) * rows_ * kernels::sketch_dims(plan_.dims);
  return missed + to_come > kEncodeSecondsPerValue * values;
}

bool SketchChoice::build(unsigned bits, Parallel& parallel) {
  missed_seconds_[width_index(bits)] = 0;
  return sketches_.complete(bits, plan_.sketch_budget_bytes, *plan_.kernels, parallel);
}

unsigned SketchChoice::choose(std::size_t query_count, std::uint64_t k, Parallel& parallel) {
  queries_to_come_ -= std::min<std::uint64_t>(queries_to_come_, query_count);
  queries_seen_ += query_count;
  if (forced_ == Sketch::kNone) return kStoredValues;
  if (forced_ != Sketch::kAuto) {
    const unsigned bits = forced_ == Sketch::k4Bits ? 4 : 8;
    if (build(bits, parallel)) return bits;
    throw device_error(
        fmt::format("cpu: the sketch needs {} bytes, which is more memory than there is to spare",
                    sketches_.coverage(bits).missing_bytes),
        "use `sketch` auto, or let hrxdb-ingest store the sketch");
  }

  if (++passes_unobserved_ == kPassesBeforeRetry) model_ = first_model_;
  const double plain = pass_seconds(kStoredValues, query_count, k);
  const std::array savings{plain - pass_seconds(4, query_count, k), plain - pass_seconds(8, query_count, k)};
  const auto saving = [&](unsigned bits) { return savings[width_index(bits)]; };
  const auto saving_now = [&](unsigned bits) { return saving(bits) * covered_share(bits); };

  const unsigned at_hand = saving_now(4) > saving_now(8) ? 4 : 8;
  const double saved = std::max(saving_now(at_hand), 0.0);
  const unsigned best = saving(4) > saving(8) ? 4 : 8;
  for (const unsigned bits : {best, 12 - best}) {
    if (saving(bits) <= saved || !repays_building(bits, saving(bits) - saved, query_count)) break;
    if (build(bits, parallel)) return bits;
  }
  return saved > 0 ? at_hand : kStoredValues;
}

void SketchChoice::observe(unsigned bits, std::uint64_t k, double survivors) {
  model_.observe(bits, k, survivors / covered_share(bits));
  passes_unobserved_ = 0;
}

}  // namespace hrxdb::backend::cpu
