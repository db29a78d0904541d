// What scan_codes needs of a query beside the values of its code.
//
// A CPU with no instruction for a dot product of bytes adds their products in 16 bits; see
// Kernels::has_short_sums. Widening such a *short sum* takes a multiplier, just as the products do, so it is
// done only once for each *run* of 32 values. A row has two sums in a run: one takes the values 0 and 1 of
// every four, and the other takes the values 2 and 3.
//
// A short sum can span more than 16 bits, but a scan needs only an upper bound on it. A stored byte is at
// most 255. So with P for the total of the query's positive values, a sum that starts at 32767 - 255 P never
// ends above 32767. It is therefore right unless it has wrapped from below, and then it is too high. That may
// cost a needless candidate, and is rare if the query's values are small enough.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

namespace hrxdb::kernels::cpu {

inline constexpr std::uint32_t kRunValues = 32;
inline constexpr std::uint32_t kRunStartsBytes = 2 * sizeof(std::int16_t);

// For short sums, a query's code is followed by the starts of those of each run.
constexpr std::size_t with_run_starts(std::size_t length) {
  return length + length / kRunValues * kRunStartsBytes;
}

// The factor by which a code is too large for short sums. It may be used only if this is at most 1, which
// takes about a third off a query's zoom.
float short_sum_share(std::span<const std::int8_t> code);

// Takes the code of a query for rows of so many bits, writes the starts behind it if it is for short sums,
// and returns its CodedQuery::excess.
std::int32_t finish_query_code(std::span<std::int8_t> code, unsigned bits, bool for_short_sums);

}  // namespace hrxdb::kernels::cpu
