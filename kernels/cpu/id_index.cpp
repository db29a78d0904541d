// Hashes string ids to keys, and builds their index, growing the table until every key fits.
#include "kernels/cpu/id_index.h"

#define XXH_INLINE_ALL  // Spares every process a shared library.
#include <xxhash.h>

#include "kernels/cpu/primitives.h"

namespace hrxdb::kernels::cpu {

std::uint64_t id_key(std::string_view id) { return XXH3_64bits(id.data(), id.size()); }

IdKeys::IdKeys(Parallel& parallel, IdView ids) : keys(ids.size()), valid(mask_words(ids.size())) {
  const auto make_key = [&](std::uint64_t row) {
    keys[row] = id_key(ids[row]);
    return !ids[row].empty();
  };
  mask_where(parallel, ids.size(), make_key, valid.data());
}

IdIndex::IdIndex(Parallel& parallel, std::span<const IdBatch> batches) {
  std::vector<IdKeys> keys;
  std::vector<KeyBatch> key_batches;
  std::uint64_t rows = 0;
  keys.reserve(batches.size());
  for (const IdBatch& batch : batches) {
    key_batches.push_back(keys.emplace_back(parallel, batch.ids).batch(batch.first_row));
    rows += batch.ids.size();
  }

  HashBuild build{.capacity = capacity_for(rows)};
  for (;; build.capacity = grown_capacity(build.capacity)) {
    slots.resize(slot_count(build.capacity));
    build.slots = slots.data();
    report = build_table(parallel, key_batches, build);
    if (report.overflow == 0) break;
  }
  if (report.duplicate != 0) repeats = list_repeats(parallel, build.table(), key_batches);

  const auto id_at = [&](std::uint64_t row) {
    const IdBatch& batch = *(std::ranges::upper_bound(batches, row, {}, &IdBatch::first_row) - 1);
    return batch.ids[row - batch.first_row];
  };
  for (const RepeatedKey& repeat : repeats) {
    if (view().earliest_row(id_at(repeat.row), id_at) != repeat.row) continue;
    ++report.unique;
    --report.duplicate;
  }
}

}  // namespace hrxdb::kernels::cpu
