// The hash index over string ids. Files store its two lists, the slots and the repeats, as they are.
//
// An id's key is a hash of its bytes. The table gives the earliest row with that key and the repeats give the
// others, so every row of an id is among them. Comparing in full then drops those of any other id.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/id_list.h"
#include "kernels/cpu/hash_index.h"

namespace hrxdb::kernels::cpu {

// XXH3, 64 bits, unseeded.
std::uint64_t id_key(std::string_view id);

// Ids hashed to integer keys, which any device can build a table from. An empty id is a null key.
struct IdKeys {
  std::vector<std::uint64_t> keys;
  std::vector<std::uint64_t> valid;

  IdKeys(Parallel& parallel, IdView ids);
  [[nodiscard]] KeyBatch batch(std::uint64_t first_row) const {
    return {array_of(keys), valid.data(), first_row};
  }
};

// The lists may lie in a mapped file. Damage to them can hide a row, but cannot give a wrong one.
struct IdIndexView {
  std::span<const HashSlot> slots;
  std::span<const RepeatedKey> repeats;

  // Calls visit(row) on the id's rows in ascending order, for as long as it returns true.
  // id_at(row) gives any row's id, and an empty one for a row that does not exist.
  template <typename IdAt, typename Visit>
  void visit_rows(std::string_view id, IdAt id_at, Visit visit) const {
    if (id.empty() || slots.size() < slot_count(1)) return;
    const std::uint64_t key = id_key(id);
    const std::uint64_t first = HashTable{slots.data(), slots.size() - slot_count(0)}.find(key);
    if (first == kNoRow || (id_at(first) == id && !visit(first))) return;
    for (auto next = std::ranges::lower_bound(repeats, key, {}, &RepeatedKey::key);
         next != repeats.end() && next->key == key; ++next) {
      if (id_at(next->row) == id && !visit(next->row)) return;
    }
  }

  template <typename IdAt>
  [[nodiscard]] std::optional<std::uint64_t> earliest_row(std::string_view id, IdAt id_at) const {
    std::optional<std::uint64_t> earliest;
    visit_rows(id, id_at, [&](std::uint64_t row) {
      earliest = row;
      return false;
    });
    return earliest;
  }
};

// The ids of consecutive rows.
struct IdBatch {
  IdView ids;
  std::uint64_t first_row = 0;
};

struct IdIndex {
  std::vector<HashSlot> slots;
  std::vector<RepeatedKey> repeats;
  HashReport report;  // Of the ids, not of their keys: two ids with one key are both unique.

  // The batches are in ascending order of rows. The table grows until nothing overflows.
  IdIndex(Parallel& parallel, std::span<const IdBatch> batches);
  [[nodiscard]] IdIndexView view() const { return {slots, repeats}; }
};

}  // namespace hrxdb::kernels::cpu
