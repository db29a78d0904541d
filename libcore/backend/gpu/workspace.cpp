// Sizes the arrays of a GPU search to fit the budget, and decides how fast its rounds grow.
#include "backend/gpu/workspace.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "backend/engine.h"
#include "kernels/gpu/long_lists.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;
using kernels::round_up;

// A list of candidates has room for several rounds' worth, and the few queries of a small batch share
// enough slots that even a great many equal rows fit.
constexpr std::uint64_t kSlotsPerSurvivor = 16;
constexpr std::uint64_t kSlotsPerAffordableRow = 8;
constexpr std::uint64_t kSharedSlots = 1 << 22;
constexpr std::uint64_t kMaxSharedSlotsEach = 1 << 21;
constexpr std::uint64_t kMostSlotsAfterHead = 1 << 14;
// Rescoring so many takes about as long as searching a few queries again.
constexpr std::uint64_t kSpillSlots = 1 << 20;

// A head ranks the candidates less well, so a round rescores a few more.
constexpr std::uint32_t kSparePicks = 4;

// Guessing floors saves too little on shorter lists, or for fewer queries, to be worth searching some twice.
constexpr std::uint32_t kLeastGuessedDepth = 128;
constexpr std::uint32_t kLeastGuessingQueries = 64;

// A round has a fixed cost of about this many candidates, summed over the batch, or for any one query.
constexpr std::uint32_t kRoundCandidates = 1 << 20;
constexpr std::uint32_t kRoundCandidatesEach = 1 << 15;
constexpr std::uint32_t kFirstRowsForMany = 2048;
constexpr std::uint32_t kMinGrowth = 3;
constexpr std::uint32_t kMinGrowthForFew = 16;
constexpr std::uint32_t kMaxGrowth = 64;
constexpr std::uint32_t kMaxGrowthForHeads = 8;  // Their candidates multiply faster than the rows do.

// Points the search's arrays into `memory`, and returns the bytes that they take. With null, only counts.
std::size_t carve(Search& search, std::byte*& sort_scratch, unsigned processors, std::byte* memory) {
  Arena arena{memory};
  sort_scratch = nullptr;
  arena.take(sort_scratch, long_list_scratch_bytes(search));  // First, to be aligned as an allocation is.
  const std::size_t queries = search.query_count;
  const std::size_t padded = round_up(search.query_count, kQueryGroup);
  arena.take(search.query_doubles, queries * search.rows.pitch);
  arena.take(search.query_codes, padded * search.encoded.query_bytes);
  arena.take(search.basis.scratch, search.encoded.is_sketch()
                                       ? sketching_scratch_floats(processors, search.encoded.code_length)
                                       : 0);
  arena.take(search.basis.heads, search.scans_head() ? queries * search.encoded.code_length : 0);
  arena.take(search.query_coeffs, padded);
  arena.take(search.states, queries);
  arena.take(search.overflow_count, 1);
  arena.take(search.overflowed, queries);
  arena.take(search.spills.count, 1);
  arena.take(search.spills.candidates, search.spills.slots);
  arena.take(search.rescan_keys, std::size_t{search.rescan_blocks} * search.rescan_slots);
  arena.take(search.candidates, queries * search.candidate_slots);
  arena.take(search.hits, queries * search.hit_slots);
  return arena.used_bytes();
}

std::uint64_t automatic_budget() {
  return std::min<std::uint64_t>(free_device_bytes() / 2, kAmpleWorkspaceBytes);
}

}  // namespace

Workspace::Workspace(const GpuSchedule& schedule, unsigned processors, std::uint64_t budget_bytes)
    : schedule_{schedule},
      processors_{processors},
      is_automatic_{budget_bytes == 0},
      budget_bytes_{is_automatic_ ? automatic_budget() : budget_bytes} {}

Search Workspace::shape(std::uint32_t query_count, std::uint32_t k, const ChosenEncoding& chosen) const {
  const std::uint64_t spare_keys = budget_bytes_ / sizeof(Key) / 8;
  const std::uint64_t shared =
      std::min(std::min(kSharedSlots, spare_keys) / query_count, kMaxSharedSlotsEach);
  // A query whose list overflows after a head is searched without one, which is then the quicker way anyway.
  const double expected = chosen.head ? std::min<double>(kSlotsPerAffordableRow * chosen.head->affordable,
                                                         kMostSlotsAfterHead + 2 * kSlotsPerSurvivor * k)
                                      : kSlotsPerSurvivor * chosen.survivors;
  const std::uint64_t wanted = std::max(
      {kSlotsPerSurvivor * k, std::min(static_cast<std::uint64_t>(expected), spare_keys), kMinSlots, shared});
  // pick rescores the whole of a list that is half full, so twice the rows is the most that helps.
  // A shortlist stays among the candidates from round to round, and may take half of them.
  const std::uint64_t forced =
      std::max<std::uint64_t>(schedule_.candidate_slots, chosen.rows.has_values() ? 0 : std::uint64_t{2} * k);
  const std::uint64_t slots = std::min(
      {schedule_.candidate_slots != 0 ? forced : wanted, std::uint64_t{2} * chosen.rows.count, kMaxRows});
  const std::uint64_t rescan_slots =
      slots < chosen.rows.count ? std::uint64_t{k} + std::max(k, 2 * kTileRows) : 1;
  const std::uint64_t rescan_blocks =
      std::clamp<std::uint64_t>(spare_keys / rescan_slots, 1, std::uint64_t{4} * processors_);

  return {
      .rows = chosen.rows,
      .encoded = chosen.encoded,
      .basis = chosen.basis,
      .k = k,
      .picks = std::max(k, schedule_.picks != 0 ? schedule_.picks
                           : chosen.head        ? k + kSparePicks
                                                : 0),
      .guesses_floors = chosen.may_abandon && k >= kLeastGuessedDepth && query_count >= kLeastGuessingQueries,
      .abandons_overflows = chosen.head.has_value(),
      .query_count = query_count,
      .candidate_slots = static_cast<std::uint32_t>(slots),
      // Room for the k hits so far, plus either a full list of candidates or a half-full one and a rescan's
      // hits.
      .hit_slots = static_cast<std::uint32_t>(
          std::min<std::uint64_t>(slots + std::uint64_t{2} * k, chosen.rows.count)),
      .spills = {chosen.may_abandon && slots < chosen.rows.count && slots < kSpillSlots
                     ? static_cast<std::uint32_t>(
                           std::min({kSpillSlots, spare_keys / 4, query_count * slots}))
                     : 0},
      .rescan_blocks = static_cast<std::uint32_t>(rescan_blocks),
      .rescan_parts = static_cast<std::uint32_t>(std::clamp<std::uint64_t>(slots / 2 / k, 1, rescan_blocks)),
      .rescan_slots = static_cast<std::uint32_t>(rescan_slots)};
}

Search Workspace::lay_out(std::size_t query_count, std::uint32_t k, const ChosenEncoding& chosen) {
  try {
    return fit(query_count, k, chosen);
  } catch (const backend::OutOfMemory&) {
    if (!is_automatic_) throw;
  }
  memory_ = {};
  budget_bytes_ = automatic_budget();
  memory_.hold(budget_bytes_);  // All of it, as searches that were laid out before must not grow it again.
  return fit(query_count, k, chosen);
}

Search Workspace::fit(std::size_t query_count, std::uint32_t k, const ChosenEncoding& chosen) {
  auto count = static_cast<std::uint32_t>(std::min<std::size_t>(query_count, kMaxPassQueries));
  while (true) {
    Search search = shape(count, k, chosen);
    const std::size_t bytes = carve(search, sort_scratch_, processors_, nullptr);
    if (bytes <= (fixed_ && count > 1 ? memory_.bytes() : budget_bytes_)) {
      carve(search, sort_scratch_, processors_, memory_.hold(bytes));
      return search;
    }
    if (count == 1) {
      throw backend::OutOfMemory(
          fmt::format("{}: one query with k = {} needs {} bytes of workspace, but the budget is {}",
                      kBackendName, k, bytes, budget_bytes_));
    }
    count = count > kQueryGroup ? round_up(count / 2, kQueryGroup) : count / 2;
  }
}

RoundSizes Workspace::round_sizes(const Search& search, double survivors) const {
  if (search.has_tight_bands && schedule_.first_rows == 0) return {search.end_tile(), kMaxGrowth};
  const std::uint32_t candidates =
      std::min({kRoundCandidates / search.query_count, kRoundCandidatesEach, search.candidate_slots / 4});
  const bool few =
      search.query_count <= kFewQueries && search.candidate_slots >= 2.0 * kMinGrowthForFew * search.k;
  // Every row of the first round is a candidate. The row scan appends them by the team, the others singly.
  const std::uint32_t affordable = few ? std::min(2 * candidates, search.candidate_slots / 8)
                                       : std::min(candidates / 2, kFirstRowsForMany);
  const double first_rows =
      std::max<double>(affordable, 4.0 * (search.guesses_floors ? kLeastGuessedDepth : search.k));
  // Real rows soon give a good floor. A few queries then have room for all that is left after the first
  // round.
  const bool is_hasty = few && search.scans_head() && search.candidate_slots >= 2 * kMaxGrowth * survivors;
  const double growth = std::clamp<double>(candidates / std::max<double>(survivors, search.k),
                                           is_hasty ? kMaxGrowth
                                           : few    ? kMinGrowthForFew
                                                    : kMinGrowth,
                                           search.scans_head() && !few ? kMaxGrowthForHeads : kMaxGrowth);
  const auto tuned = [](std::uint32_t given, double planned) { return given != 0 ? given : planned; };
  return {.first_tiles =
              static_cast<std::uint32_t>(std::ceil(tuned(schedule_.first_rows, first_rows) / kTileRows)),
          .growth = std::max(2U, static_cast<std::uint32_t>(tuned(schedule_.growth, growth)))};
}

}  // namespace hrxdb::gpu
