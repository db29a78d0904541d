// Chooses the kernels, tile sizes, threads and queries per pass from the schedule and the memory budget.
#include "backend/cpu/plan.h"

#include <fmt/format.h>

#include <algorithm>
#include <numbers>
#include <numeric>
#include <string>

#include "backend/cpu/prepared_queries.h"
#include "backend/cpu/sketch_worker.h"
#include "backend/cpu/worker.h"
#include "base/errors.h"
#include "base/schedule.h"
#include "base/thread_pool.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::ceil_div;
using kernels::cpu::Kernels;

constexpr std::uint64_t kDefaultMemoryBytes = 128 << 20;
constexpr std::size_t kFewQueries = 8;
constexpr std::size_t kPassQueries = 1024;  // With this many, packing the rows is under 1% of the work.
constexpr std::size_t kMaxTileRows = 256;
constexpr std::size_t kRowsTileValues = 24 << 10;
constexpr std::size_t kPanelsTileValues = 40 << 10;  // Packed, under a third of a 512 KB L2 cache.
constexpr std::size_t kCodesTileValues = 96 << 10;
// The most candidates that all SketchWorkers together hold back.
constexpr std::uint64_t kHeldRows = 1 << 19;
constexpr std::uint64_t kSpareBytesPerHeldRow = 256;
constexpr std::size_t kStripeValues = 1 << 20;  // About 0.1 ms for one query, which repays a thread.

const Kernels* choose_kernels(const std::string& isa) {
  std::string names;
  for (const Kernels* kernels : kernels::cpu::supported_kernels()) {
    if (isa == "auto" || isa == kernels->name) return kernels;
    names += fmt::format("{}{}", names.empty() ? "" : ", ", kernels->name);
  }
  throw device_error(fmt::format("schedule has isa={}, but this CPU runs {}", isa, names));
}

std::size_t choose_few_queries(const std::string& scan) {
  if (scan == "auto") return kFewQueries;
  if (scan == "rows") return SIZE_MAX;
  if (scan == "panels") return 0;
  throw usage_error(fmt::format("schedule has scan={}, but the CPU takes auto, rows or panels", scan));
}

// Whole groups of rows, with about this many values.
std::size_t rows_for(std::size_t values, std::uint32_t dims, std::size_t group_rows) {
  return std::clamp(values / dims, group_rows, kMaxTileRows) / group_rows * group_rows;
}

}  // namespace

Plan::Plan(std::uint32_t corpus_dims, const DeviceOptions& options) : dims{corpus_dims} {
  const Schedule schedule{options.schedule,
                          {"isa", "scan", "tile_rows", "stripe_rows", "pass_queries", "held_rows", "head",
                           "cells", "crowd", "pair_once"}};
  head_length = schedule.number("head", 0);
  kernels = choose_kernels(schedule.word("isa", "auto"));
  few_queries = choose_few_queries(schedule.word("scan", "auto"));

  if (const std::size_t forced = std::min<std::uint64_t>(schedule.number("tile_rows", 0), 1 << 16)) {
    rows_tile_rows = panels_tile_rows = forced;
    codes_tile_rows = kernels::round_up(forced, kernels::cpu::kCodeGroupRows);
    stripe_rows = 2 * forced;
  } else {
    rows_tile_rows = rows_for(kRowsTileValues, dims, kernels::cpu::kSpareRows);
    panels_tile_rows = rows_for(kPanelsTileValues, dims, kernels->group_rows);
    codes_tile_rows = rows_for(kCodesTileValues, dims, kernels::cpu::kCodeBlockRows);
    stripe_rows = kStripeValues / dims;
  }
  stripe_rows = std::clamp<std::uint64_t>(schedule.number("stripe_rows", stripe_rows), 1, 1 << 30);
  const std::uint64_t panel_bytes = PreparedQueries::bytes(*this, kernels->panel_queries);
  const auto thread_bytes = [&] { return Worker::bytes(*this) + SketchWorker::bytes(*this); };
  least_bytes = thread_bytes() + panel_bytes;
  const std::uint64_t budget =
      std::max(options.memory_bytes != 0 ? options.memory_bytes : kDefaultMemoryBytes, least_bytes);

  // Threads may take up to half of the budget, and queries have the rest.
  const unsigned wanted_threads = threads_for(options.threads);
  const std::uint64_t spare_bytes = budget - least_bytes;
  const std::uint64_t most_held = std::min(kHeldRows, spare_bytes / kSpareBytesPerHeldRow);
  held_rows = 1 + std::min(schedule.number("held_rows", most_held / wanted_threads), most_held);
  const std::uint64_t worker_bytes = thread_bytes();
  const std::uint64_t affordable = std::min(budget / 2, budget - panel_bytes) / worker_bytes;
  threads = static_cast<unsigned>(std::clamp<std::uint64_t>(affordable, 1, wanted_threads));
  const std::uint64_t panels = (budget - threads * worker_bytes) / panel_bytes;
  pass_queries = std::clamp<std::uint64_t>(schedule.number("pass_queries", kPassQueries), 1,
                                           panels * kernels->panel_queries);
  if (options.memory_bytes != 0) {
    sketch_budget_bytes =
        budget - threads * worker_bytes - ceil_div(pass_queries, kernels->panel_queries) * panel_bytes;
  }
}

// Every thread goes through the lists of all the pass's queries. Deep lists then miss the cache, which is
// worth more passes unless there are very many rows for each hit.
std::size_t Plan::pass_queries_for(const Batch& batch, std::uint64_t rows) const {
  constexpr std::uint64_t kCachedHits = (2 << 20) / sizeof(Hit);
  constexpr std::uint64_t kLeastQueries = 96;             // A whole number of every kernel's panels.
  constexpr std::uint64_t kValuesPerHitMissed = 1 << 14;  // Reading them takes as long as a hit's misses.
  const std::uint64_t k = std::max<std::uint64_t>(batch.k, 1);
  const std::uint64_t cached = std::max(kCachedHits / k / kLeastQueries, std::uint64_t{1}) * kLeastQueries;
  const bool pays = batch.bounds == nullptr && rows * dims / cached < k * kValuesPerHitMissed;
  return pays ? std::min<std::uint64_t>(cached, pass_queries) : pass_queries;
}

std::vector<std::string> Plan::variations(std::size_t query_count) const {
  std::vector<std::string> schedules;
  const CpuScan scan = scan_for(query_count);
  if (query_count <= 4 * kFewQueries) {
    schedules.emplace_back(scan == CpuScan::kRows ? "scan=panels" : "scan=rows");
  }
  for (const Kernels* other : kernels::cpu::supported_kernels()) {
    const std::string_view name = other->name;
    if (other != kernels && name != "portable") schedules.push_back(fmt::format("isa={}", name));
  }
  for (const std::size_t rows : {tile_rows(scan) / 2, tile_rows(scan) * 2, tile_rows(scan) * 4}) {
    schedules.push_back(fmt::format("tile_rows={},stripe_rows={}", rows, stripe_rows));
  }
  for (const std::size_t rows : {stripe_rows / 4, stripe_rows * 4}) {
    schedules.push_back(fmt::format("stripe_rows={}", rows));
  }
  for (const std::size_t queries : {pass_queries / 4, pass_queries / 2}) {
    if (query_count > queries) schedules.push_back(fmt::format("pass_queries={}", queries));
  }
  return schedules;
}

double Plan::encode_seconds(Encoding sketch) const {
  const double projection = info(sketch).is_head() ? dims / kernels->rates.rows : 0;
  return code_length(sketch, dims) * (kEncodeSecondsPerValue + projection);
}

double Plan::multiply_seconds(Encoding sketch) const {
  return (code_length(sketch, dims) + kBoundTestValues) /
         (info(sketch).bits == 8 ? kernels->rates.codes : kernels->rates.nibbles);
}

Tasks::Tasks(const Plan& plan, CpuScan scan, RowRange range, std::size_t query_count) : rows_{range} {
  const std::uint64_t rows = range.end - range.begin;
  // More queries make shorter tasks, so that no thread is left working alone for long at the end.
  const std::uint64_t tile_rows = plan.tile_rows(scan);
  task_rows_ = kernels::round_up<std::uint64_t>(
      ceil_div(plan.stripe_rows, ceil_div(query_count, kFewQueries)), tile_rows);
  tasks_per_stripe_ = ceil_div(std::min<std::uint64_t>(plan.stripe_rows, rows), task_rows_);
  stripes_ = ceil_div(rows, tasks_per_stripe_ * task_rows_);
  step_ = static_cast<std::uint64_t>(static_cast<double>(stripes_) / std::numbers::phi);
  while (std::gcd(step_, stripes_) != 1) ++step_;
}

RowRange Tasks::operator[](std::size_t task) const {
  const std::uint64_t stripe = task / tasks_per_stripe_ * step_ % stripes_;
  const std::uint64_t begin =
      rows_.begin + (stripe * tasks_per_stripe_ + task % tasks_per_stripe_) * task_rows_;
  return {std::min(begin, rows_.end), std::min(begin + task_rows_, rows_.end)};
}

}  // namespace hrxdb::backend::cpu
