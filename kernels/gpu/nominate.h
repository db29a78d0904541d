// The last step of a scan: turns dot products into bounds, and lists the rows that reach a floor.
#pragma once

#include "kernels/gpu/team.h"

namespace hrxdb::gpu {

// Integer products come from sketches, which alone have a part along the axis.
HRXDB_DEVICE float bound_of(float dot, const BoundCoeffs& row, const QueryCoeffs& query) {
  return kernels::merit_bound(dot, row, query.weight);
}
HRXDB_DEVICE float bound_of(int dot, const BoundCoeffs& row, const QueryCoeffs& query) {
  return kernels::merit_bound(static_cast<float>(dot), row, query.weight, query.along);
}

// A full list drops the key. Its slot was counted, which is how pick learns of the overflow.
HRXDB_DEVICE void place(const Search& search, std::uint32_t query, std::uint32_t slot, Key key) {
  if (slot < search.candidate_slots) search.candidates_of(query)[slot] = key;
}

HRXDB_DEVICE void spill(const Search& search, const Candidate& candidate) {
  const Spills& spills = search.spills;
  const bool is_full = *static_cast<volatile std::uint32_t*>(spills.count) >= spills.slots;
  const std::uint32_t slot = is_full ? spills.slots : atomicAdd(spills.count, 1U);
  if (slot < spills.slots) {
    spills.candidates[slot] = candidate;
  } else {
    search.states[candidate.query].survivors = kAbandoned;
  }
}

// Holds each lane's candidates until some lane is nearly full, so that a team waits for the atomics of
// dozens at once.
class CandidateBuffer {
 public:
  static constexpr unsigned kDepth = 6;

  // The slots are indexed at run time, which forces them into memory. They are declared outside this class so
  // that the count can stay in a register.
  explicit HRXDB_DEVICE CandidateBuffer(Candidate (&slots)[kDepth]) : held_{slots} {}

  // The whole team calls this.
  HRXDB_DEVICE void make_room(const Search& search, unsigned wanted) {
    if (team_ballot(count_ + wanted > kDepth) != 0) flush(search);
  }

  HRXDB_DEVICE void add(std::uint32_t query, Key key) { held_[count_++] = {key, query}; }

  HRXDB_DEVICE void flush(const Search& search) {
    std::uint32_t slots[kDepth];
    std::uint32_t dropped = 0;
#pragma unroll
    for (unsigned i = 0; i < kDepth; ++i) {
      if (i < count_) slots[i] = atomicAdd(&search.states[held_[i].query].candidates, 1U);
    }
#pragma unroll
    for (unsigned i = 0; i < kDepth; ++i) {
      if (i < count_) place(search, held_[i].query, slots[i], held_[i].key);
      if (i < count_ && slots[i] >= search.candidate_slots) dropped |= 1U << i;
    }
    while (dropped != 0 && search.spills_overflows()) spill(search, held_[take_lowest(dropped)]);
    count_ = 0;
  }

 private:
  Candidate* held_;
  unsigned count_ = 0;
};

// A team's dot products for 16 rows and 8 * kGroups queries, laid out as matrix cores leave them.
// With r = lane / 4 and q = 8 * group + 2 * (lane % 4), a lane holds for each group
//
//   (row r, query q), (row r, query q + 1), (row r + 8, query q), (row r + 8, query q + 1).
template <typename Dot, unsigned kGroups>
struct Fragment {
  Dot dots[kGroups][4];
};

HRXDB_DEVICE unsigned fragment_row() { return lane_index() / 4; }
HRXDB_DEVICE unsigned fragment_query() { return lane_index() % 4 * 2; }

// The two rows whose dot products a lane holds.
struct FragmentRows {
  HRXDB_DEVICE FragmentRows(const BoundCoeffs* all_coeffs, std::uint32_t first_row)
      : row{first_row + fragment_row()}, coeffs{all_coeffs[row], all_coeffs[row + 8]} {}
  [[nodiscard]] HRXDB_DEVICE std::uint32_t row_at(unsigned i) const { return row + 8 * i; }

  std::uint32_t row;
  BoundCoeffs coeffs[2];
};

struct QueriesFrom {
  std::uint32_t first;

  HRXDB_DEVICE std::uint32_t operator[](unsigned i) const { return first + i; }
};

struct alignas(8) QueryPair {
  QueryCoeffs coeffs[2];
};

// Buffers as a candidate every element of the fragment whose bound reaches its query's floor. `coeffs` and
// `queries` give the coefficients and the number of each of the fragment's queries.
//
// Almost none does, so the first pass has no branches. A lane only sets aside the groups to come back to,
// in memory, as registers cannot be indexed; in the second pass each lane then takes its own next one.
template <typename Dot, unsigned kGroups, typename LaneRows, typename Queries>
HRXDB_DEVICE void nominate(const Search& search, const Fragment<Dot, kGroups>& fragment, const LaneRows& rows,
                           const QueryCoeffs* coeffs, Queries queries, CandidateBuffer& buffer) {
  static_assert(kGroups <= 32);
  const auto* pairs = reinterpret_cast<const QueryPair*>(coeffs + fragment_query());
  const auto bound = [&](const Dot(&dots)[4], const QueryPair& pair, unsigned i) {
    return bound_of(dots[i], rows.coeffs[i / 2], pair.coeffs[i % 2]);
  };

  struct alignas(16) DotGroup {
    Dot dots[4];
  };
  DotGroup set_aside[kGroups];
  std::uint32_t groups = 0;
#pragma unroll
  for (unsigned group = 0; group < kGroups; ++group) {
    const Dot(&dots)[4] = fragment.dots[group];
    const QueryPair pair = pairs[4 * group];
    bool reached = false;
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) reached |= bound(dots, pair, i) >= pair.coeffs[i % 2].floor;
    if (reached) {
      groups |= 1U << group;
      set_aside[group] = {{dots[0], dots[1], dots[2], dots[3]}};
    }
  }

  while (team_ballot(groups != 0) != 0) {
    float bounds[4];
    unsigned reached = 0;
    unsigned group = 0;
    if (groups != 0) {
      group = take_lowest(groups);
      const DotGroup own = set_aside[group];
      const QueryPair pair = pairs[4 * group];
#pragma unroll
      for (unsigned i = 0; i < 4; ++i) {
        bounds[i] = bound(own.dots, pair, i);
        if (bounds[i] >= pair.coeffs[i % 2].floor) reached |= 1U << i;
      }
    }
    buffer.make_room(search, static_cast<unsigned>(__popc(reached)));
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
      if ((reached >> i & 1) == 0) continue;
      buffer.add(queries[8 * group + fragment_query() + i % 2],
                 kernels::make_key(bounds[i], rows.row_at(i / 2)));
    }
  }
}

}  // namespace hrxdb::gpu
