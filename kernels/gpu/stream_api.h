// The stream API's kernels, which move data between the caller's device buffers and a search.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hrxdb/gpu_types.h"
#include "kernels/contract/array.h"
#include "kernels/contract/hit_arrays.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

// Turns the caller's queries into what a Search reads.
struct QueryImport {
  GpuMatrix queries;  // If its `values` is null, every query counts as bad.
  Metric metric = Metric::kCosine;
  kernels::ScoreBand band;
  float* values = nullptr;  // A bad query is searched as all ones, and its hits are dropped later.
  kernels::ScoreBand* bands = nullptr;
  GpuStatus* statuses = nullptr;
};
void import_queries(Queue queue, const QueryImport& job);

// Sorted keys, padded with 0: a list for each segment and query.
struct SegmentLists {
  const Key* keys = nullptr;
  std::uint32_t segments = 1;
  std::size_t pitch = 0;                      // From one list to the next.
  const std::uint64_t* first_rows = nullptr;  // Of each segment. Null for 0.
  Metric metric = Metric::kInnerProduct;
  // If true, the statuses already hold the results of import_queries(), and an infinite score is an error.
  bool of_a_search = false;
};
void publish_hits(Queue queue, const SegmentLists& lists, const kernels::HitArrays& hits);

// Writes the wanted rows that this segment holds. The last segment also fills in those that no segment holds.
void gather_segment(Queue queue, const GpuSegment& segment, bool is_last, const GpuGather& job);

// Lowers *first to each row whose padding is not zero.
void find_unpadded_row(Queue queue, const Rows& rows, std::uint32_t* first);

// Sets or clears bits of a set of `size` rows.
struct RowSetUpdate {
  std::uint64_t* words = nullptr;
  std::uint64_t size = 0;
  bool marked = true;
};
// Row numbers that are passed as a kernel's argument, so that they need no upload.
struct InlineRows {
  static constexpr std::uint32_t kRoom = 256;
  std::uint32_t count = 0;
  std::uint64_t rows[kRoom] = {};
};
void mark_rows(Queue queue, const std::uint64_t* rows, std::uint64_t count, RowSetUpdate update);
void mark_rows(Queue queue, const InlineRows& listed, RowSetUpdate update);

// Makes the runtime load the kernels that publish hits, gather rows and mark rows, so that their first launch
// need not wait for that.
void load_small_kernels();

// Convert a caller's values to ranks (contract/array.h), and ranks back to 64-bit values.
void rank_values(Queue queue, const kernels::Array& values, std::uint64_t* ranks);
void widen_ranks(Queue queue, std::uint64_t* ranks, std::uint64_t count, kernels::Scalar type);

}  // namespace hrxdb::gpu
