// The hash index: a table from 64-bit keys to their earliest rows. Files store it, so it may never change.
//
// A key's hash is a bijection of the key, so a slot that holds the hash holds the key. Its home slot grows
// with its hash, and it lies within kMaxProbes slots from there, with no wrapping around. Of two hashes that
// want one slot the lower gets it, and the other moves on. So a finished table is simply its hashes in
// ascending order, each as near its home as it can be, whatever order they came in: every device and every
// number of threads build the same bytes.
//
// A table is built in two passes over the batches. The first places the hashes, which push each other
// along. The second gives each of them its lowest row, now that none moves.
#pragma once

#include <cstdint>

#include "kernels/contract/array.h"

namespace hrxdb::kernels {

inline constexpr std::uint64_t kNoRow = UINT64_MAX;
inline constexpr std::uint32_t kMaxProbes = 64;

// An empty slot has every bit set. One key has that same hash, but its slot is told apart by having a row.
struct alignas(16) HashSlot {
  std::uint64_t hash = UINT64_MAX;
  std::uint64_t row = kNoRow;

  bool operator==(const HashSlot&) const = default;
};

// Integer keys of consecutive rows. Keys of different types are equal if they are modulo 2^64.
struct KeyBatch {
  Array keys;
  const std::uint64_t* valid = nullptr;  // If given, a mask of the keys that are not null.
  std::uint64_t first_row = 0;

  [[nodiscard]] HRXDB_SHARED bool is_null(std::uint64_t i) const {
    return valid != nullptr && !mask_has(valid, i);
  }
};

// Each key given to a table counts under one of the first four. A probe is a slot read to find a key.
struct HashReport {
  std::uint64_t unique = 0;
  std::uint64_t duplicate = 0;
  std::uint64_t overflow = 0;  // Found no slot. The table must be built again, larger.
  std::uint64_t invalid = 0;   // Null.
  std::uint64_t total_probes = 0;
  std::uint64_t longest_probe = 0;

  bool operator==(const HashReport&) const = default;
};

// A table that is two thirds full takes two probes on average, and overflows with a chance of 2^-69 a key.
constexpr std::uint64_t capacity_for(std::uint64_t keys) { return keys + keys / 2 + 1; }
constexpr std::uint64_t grown_capacity(std::uint64_t capacity) { return 2 * capacity + 1; }
HRXDB_SHARED constexpr std::uint64_t slot_count(std::uint64_t capacity) { return capacity + kMaxProbes - 1; }

// Any bytes are a table that is safe to search.
struct HashTable {
  const HashSlot* slots = nullptr;  // slot_count(capacity) of them.
  std::uint64_t capacity = 1;       // The number of homes.

  // The capacity is the seed, so keys that crowd in one table are spread out by growing it.
  [[nodiscard]] HRXDB_SHARED std::uint64_t hash(std::uint64_t key) const {
    std::uint64_t mixed = key + capacity * 0x9E3779B97F4A7C15U;
    mixed = (mixed ^ mixed >> 30) * 0xBF58476D1CE4E5B9U;
    mixed = (mixed ^ mixed >> 27) * 0x94D049BB133111EBU;
    return mixed ^ mixed >> 31;
  }

  [[nodiscard]] HRXDB_SHARED std::uint64_t home(std::uint64_t hash) const {
    return static_cast<std::uint64_t>(static_cast<__uint128_t>(hash) * capacity >> 64);
  }

  // The one slot that may hold the hash.
  [[nodiscard]] HRXDB_SHARED std::uint64_t seek(std::uint64_t hash) const {
    std::uint64_t slot = home(hash);
    const std::uint64_t last = slot + kMaxProbes - 1;
    while (slot < last && slots[slot].hash < hash) ++slot;
    return slot;
  }

  // The key's earliest row, or kNoRow.
  [[nodiscard]] HRXDB_SHARED std::uint64_t find(std::uint64_t key) const {
    const std::uint64_t wanted = hash(key);
    const HashSlot& slot = slots[seek(wanted)];
    return slot.hash == wanted ? slot.row : kNoRow;
  }
};

// A table under construction, by any number of threads. lower(&word, value) is the device's atomic minimum,
// which returns what was there.
struct HashBuild {
  HashSlot* slots = nullptr;  // Empty at first.
  std::uint64_t capacity = 1;

  [[nodiscard]] HRXDB_SHARED HashTable table() const { return {slots, capacity}; }

  // The first pass. A hash that is pushed out of its reach is missed, and counted, by the second.
  template <typename Lower>
  HRXDB_SHARED void place(const KeyBatch& batch, std::uint64_t i, Lower lower) const {
    if (batch.is_null(i)) return;
    std::uint64_t hash = table().hash(batch.keys.integer(i));
    for (std::uint64_t slot = table().home(hash); slot - table().home(hash) < kMaxProbes; ++slot) {
      const std::uint64_t held = lower(&slots[slot].hash, hash);
      if (held == hash || held == UINT64_MAX) return;
      if (held > hash) hash = held;
    }
  }

  // The second pass. The report is the calling thread's own.
  template <typename Lower>
  HRXDB_SHARED void assign(const KeyBatch& batch, std::uint64_t i, Lower lower, HashReport& report) const {
    if (batch.is_null(i)) {
      ++report.invalid;
      return;
    }
    const std::uint64_t hash = table().hash(batch.keys.integer(i));
    const std::uint64_t slot = table().seek(hash);
    const std::uint64_t probes = slot - table().home(hash) + 1;
    report.total_probes += probes;
    if (probes > report.longest_probe) report.longest_probe = probes;
    if (slots[slot].hash != hash) {
      ++report.overflow;
    } else if (lower(&slots[slot].row, batch.first_row + i) == kNoRow) {
      ++report.unique;
    } else {
      ++report.duplicate;
    }
  }
};

}  // namespace hrxdb::kernels
