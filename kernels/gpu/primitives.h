// The column primitives and the hash index, as host functions that queue kernels. Each does what the one of
// its name in kernels/cpu does.
//
// None allocates, copies or waits. Every pointer is to device memory, counts included, so a chain of them
// needs one read-back, at its end. `scratch` is aligned as the runtime aligns allocations, and is free again
// for the next call on the queue. Each throws if its work cannot be queued.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/contract/hash_index.h"
#include "kernels/contract/primitives.h"
#include "kernels/gpu/launch.h"

namespace hrxdb::gpu {

using kernels::Array;

inline constexpr std::uint64_t kMaxArraySize = INT32_MAX;

// compact.hip
void mask(Queue queue, const Array& values, kernels::Predicate predicate, std::uint64_t* mask);
void gather(Queue queue, const Array& values, const Array& places, void* gathered);

// To list the rows of a bitmap, give kernels::positions<std::uint32_t>(rows) as the values.
std::size_t compact_scratch_bytes(std::uint64_t size);
void compact(Queue queue, const Array& values, const std::uint64_t* mask, void* kept, std::uint64_t* count,
             void* scratch);

std::size_t run_length_scratch_bytes(std::uint64_t size);
void run_length(Queue queue, const Array& values, const kernels::RunOutputs& runs, void* scratch);

// vendor/prefix_sums.hip
std::size_t scan_scratch_bytes(std::uint64_t size);
void scan(Queue queue, const Array& values, kernels::PrefixSum kind, void* sums, void* scratch);

// vendor/radix_sort.hip. The time depends on Array::size, however low Array::count is.
std::size_t sort_scratch_bytes(std::uint64_t size, kernels::Scalar key_type);
void sort(Queue queue, const kernels::Sort& job, void* scratch);

// reduce.hip
void histogram(Queue queue, const Array& values, kernels::Bins bins, std::uint64_t* counts);
std::size_t reduce_scratch_bytes(const kernels::Reduce& job);
void reduce(Queue queue, const kernels::Reduce& job, void* scratch);

// walsh_hadamard.hip
void walsh_hadamard(Queue queue, const kernels::WalshHadamard& job);

// hash_index.hip. The list of batches is on the host.
void build_table(Queue queue, std::span<const kernels::KeyBatch> batches, kernels::HashBuild build,
                 kernels::HashReport* report);
void probe(Queue queue, kernels::HashTable table, const kernels::KeyBatch& batch, std::uint64_t* rows,
           std::uint64_t* matches);

}  // namespace hrxdb::gpu
