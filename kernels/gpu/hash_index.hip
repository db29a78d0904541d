// The hash index of kernels/contract/hash_index.h, with a thread for each key.
//
// Limit: random reads of memory, about one for each key.
#include "kernels/gpu/each.h"

namespace hrxdb::gpu {
namespace {

using kernels::HashBuild;
using kernels::HashReport;
using kernels::KeyBatch;

struct Lower {
  HRXDB_DEVICE std::uint64_t operator()(std::uint64_t* word, std::uint64_t value) const {
    return atomicMin(atomic(word), Key{value});
  }
};

HRXDB_DEVICE void add_over_team(std::uint64_t* total, std::uint64_t own) {
  const Key sum = team_sum(Key{own});
  if (lane_index() == 0 && sum != 0) atomicAdd(atomic(total), sum);
}

__global__ void place_kernel(const KeyBatch batch, const HashBuild build) {
  for_each_index(length_of(batch.keys), [&](std::uint32_t i) { build.place(batch, i, Lower{}); });
}

__global__ void assign_kernel(const KeyBatch batch, const HashBuild build, HashReport* report) {
  HashReport own;
  for_each_index(length_of(batch.keys), [&](std::uint32_t i) { build.assign(batch, i, Lower{}, own); });
  add_over_team(&report->unique, own.unique);
  add_over_team(&report->duplicate, own.duplicate);
  add_over_team(&report->overflow, own.overflow);
  add_over_team(&report->invalid, own.invalid);
  add_over_team(&report->total_probes, own.total_probes);
  const Key longest = team_max(Key{own.longest_probe});
  if (lane_index() == 0) atomicMax(atomic(&report->longest_probe), longest);
}

__global__ void probe_kernel(const kernels::HashTable table, const KeyBatch batch, std::uint64_t* rows,
                             std::uint64_t* matches) {
  std::uint32_t own = 0;
  for_each_index(length_of(batch.keys), [&](std::uint32_t i) {
    const std::uint64_t row = batch.is_null(i) ? kernels::kNoRow : table.find(batch.keys.integer(i));
    rows[i] = row;
    own += row != kernels::kNoRow ? 1 : 0;
  });
  add_over_team(matches, own);
}

}  // namespace

void build_table(Queue queue, std::span<const KeyBatch> batches, HashBuild build, HashReport* report) {
  fill(queue, build.slots, kernels::slot_count(build.capacity));
  fill(queue, report, 1);
  for (const KeyBatch& batch : batches)
    launch(place_kernel, grid_for(queue, batch.keys.size), queue, batch, build);
  for (const KeyBatch& batch : batches)
    launch(assign_kernel, grid_for(queue, batch.keys.size), queue, batch, build, report);
}

void probe(Queue queue, kernels::HashTable table, const KeyBatch& batch, std::uint64_t* rows,
           std::uint64_t* matches) {
  fill(queue, matches, 1);
  launch(probe_kernel, grid_for(queue, batch.keys.size), queue, table, batch, rows, matches);
}

}  // namespace hrxdb::gpu
