// How the CPU's work is cut up.
//
//   a batch   into passes over the corpus, of as many queries as the workspace holds
//   a pass    into tasks of consecutive rows, which the threads take in turn
//   a task    into tiles that fit a cache, and never cross from one segment to the next
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "hrxdb/device_options.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::backend::cpu {

// Testing a row's bound against a query's floor takes as long as multiplying so many values.
inline constexpr double kBoundTestValues = 24;
// Round figures for one core; see also kernels::cpu::Rates. Near a break-even point either choice will do.
inline constexpr double kEncodeSecondsPerValue = 1.2e-9;
inline constexpr double kRescoreSecondsPerValue = 0.25e-9;

enum class CpuScan { kRows, kPanels, kCodes };

// What stays the same for the life of an engine. Its schedule takes:
//
//   isa=amx|avx512|avx2|neonmatrix|neondot|neon|portable   scan=auto|rows|panels
//   tile_rows=N   stripe_rows=N   pass_queries=N   held_rows=N   head=N
//
// and the settings that jobs read from any device's schedule.
struct Plan {
  Plan(std::uint32_t corpus_dims, const DeviceOptions& options);

  // The scan that reads the stored values for this many queries.
  [[nodiscard]] CpuScan scan_for(std::size_t query_count) const {
    return query_count <= few_queries ? CpuScan::kRows : CpuScan::kPanels;
  }
  [[nodiscard]] std::size_t tile_rows(CpuScan scan) const {
    return scan == CpuScan::kRows     ? rows_tile_rows
           : scan == CpuScan::kPanels ? panels_tile_rows
                                      : codes_tile_rows;
  }
  // How many of its queries a search of so many rows takes at a time. It is at most `pass_queries`.
  [[nodiscard]] std::size_t pass_queries_for(const Batch& batch, std::uint64_t rows) const;
  // Schedules that each differ from this plan in one respect, for a sweep to try.
  [[nodiscard]] std::vector<std::string> variations(std::size_t query_count) const;

  // What one core takes to encode a vector, to bound one pair by their codes, and to score a pair exactly.
  // The time to fetch them is not included.
  [[nodiscard]] double encode_seconds(Encoding sketch) const;
  [[nodiscard]] double multiply_seconds(Encoding sketch) const;
  [[nodiscard]] double rescore_seconds() const { return dims * kRescoreSecondsPerValue; }

  const kernels::cpu::Kernels* kernels;
  std::uint32_t dims;
  std::size_t few_queries = 0;  // The most for which scan_rows is used.
  std::size_t rows_tile_rows = 0;
  std::size_t panels_tile_rows = 0;
  std::size_t codes_tile_rows = 0;  // Whole groups.
  std::size_t held_rows = 1;        // The most that a SketchWorker holds back.
  std::size_t stripe_rows = 0;      // The most rows that are read in order; see Tasks.
  std::size_t pass_queries = 0;
  std::uint64_t head_length = 0;  // Of a head that every search must scan, or 0 to choose.
  unsigned threads = 0;
  std::uint64_t least_bytes = 0;                   // The smallest budget that would do.
  std::uint64_t sketch_budget_bytes = UINT64_MAX;  // What the workspace leaves of a given budget.
};

// The tasks of one pass.
//
// In file order, rows sorted by ascending score would each beat the floor and need rescoring. So the corpus
// is visited in stripes, each a golden section further on than the last, and the floor nears its final
// value after a few of them however the rows are sorted. Within a stripe, reading stays sequential.
class Tasks {
 public:
  Tasks(const Plan& plan, CpuScan scan, RowRange range, std::size_t query_count);

  [[nodiscard]] std::size_t size() const { return stripes_ * tasks_per_stripe_; }
  // The rows of a task. The last stripe may be short, and its spare tasks are empty.
  [[nodiscard]] RowRange operator[](std::size_t task) const;

 private:
  RowRange rows_;
  std::uint64_t task_rows_;
  std::uint64_t tasks_per_stripe_;
  std::uint64_t stripes_;
  std::uint64_t step_;
};

}  // namespace hrxdb::backend::cpu
