// The kernels between the caller's own buffers and a search, as host functions that queue them.
#pragma once

#include <cstddef>
#include <cstdint>

#include "hrxdb/gpu.h"
#include "kernels/contract/array.h"
#include "kernels/contract/hit_arrays.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

// Turns the caller's queries into what a Search reads.
struct Intake {
  GpuMatrix queries;  // Without values, each is taken for bad.
  Metric metric = Metric::kCosine;
  kernels::Band band;
  float* values = nullptr;  // A bad query is searched as all ones, and its hits are dropped later.
  kernels::Band* bands = nullptr;
  GpuStatus* statuses = nullptr;
};
void take_queries(Queue queue, const Intake& job);

// Sorted keys, padded with 0: a list for each segment and query.
struct SegmentLists {
  const Key* keys = nullptr;
  std::uint32_t segments = 1;
  std::size_t pitch = 0;                      // From one list to the next.
  const std::uint64_t* first_rows = nullptr;  // Of each segment. Null for 0.
  Metric metric = Metric::kInnerProduct;
  // If so, the statuses are those of the intake, and an infinite score is an error.
  bool of_a_search = false;
};
void publish_hits(Queue queue, const SegmentLists& lists, const kernels::HitArrays& hits);

// Writes the wanted rows that the segment has. The last one also fills in those that none has.
void gather_segment(Queue queue, const GpuSegment& segment, bool is_last, const GpuGather& job);

// Lowers *first to each row whose padding is not zero.
void find_unpadded_row(Queue queue, const Rows& rows, std::uint32_t* first);

// Sets or clears bits of a set of `size` rows.
struct Marking {
  std::uint64_t* words = nullptr;
  std::uint64_t size = 0;
  bool marked = true;
};
// As many as travel in the arguments of a kernel.
struct RowParcel {
  static constexpr std::uint32_t kRoom = 256;
  std::uint32_t count = 0;
  std::uint64_t rows[kRoom] = {};
};
void mark_rows(Queue queue, const std::uint64_t* rows, std::uint64_t count, Marking marking);
void mark_rows(Queue queue, const RowParcel& parcel, Marking marking);

// Has the runtime load the kernels above that a search or a walk launches, so that doing so need not wait.
void load_small_kernels();

// Between the values that a caller has, and the ranks that the primitives go by.
void rank_values(Queue queue, const kernels::Array& values, std::uint64_t* ranks);
void widen_ranks(Queue queue, std::uint64_t* ranks, std::uint64_t count, kernels::Scalar type);

}  // namespace hrxdb::gpu
