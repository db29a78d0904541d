// Rows of packed bits: their bound for a scan, and the tiers of a binary index.
#pragma once

#include "kernels/contract/bound.h"
#include "kernels/contract/portable.h"

namespace hrxdb::kernels {

// A query's value is from 0 to 255 or, for signed rows, from -128 to 127.
HRXDB_SHARED std::uint8_t byte_of(float value) { return static_cast<std::uint8_t>(static_cast<int>(value)); }

// A Hamming distance is a dot product too. If a row has |x| ones, and shares `dot` of them with a query,
//
//   -distance = 2 * dot - |x| - |q|
//
// Distances tie so often that a floor on them alone might rule out nothing. So a row's merit is -distance
// minus a fraction that grows with the row's number. The fraction uses only the bits of an FP32 value that
// the whole numbers leave free, so every step is exact. A tie then passes the floor only if its row comes
// before that of the k-th hit, or close after it.
class BitMerit {
 public:
  HRXDB_SHARED BitMerit(std::uint32_t rows, std::uint32_t row_bytes) : last_row_{rows - 1} {
    std::uint32_t steps = 1U << 24;
    for (std::uint32_t largest = 16 * row_bytes; largest != 0; largest /= 2) steps /= 2;
    rows_per_step_ = last_row_ / steps + 1;
    step_ = 1 / static_cast<float>(steps);
  }

  // The coefficients of a row that has this many 1 bits. The query's weight is its own number of 1 bits.
  [[nodiscard]] HRXDB_SHARED BoundCoeffs coeffs(std::uint32_t row, std::uint32_t ones) const {
    return {2, -static_cast<float>(ones) - fraction(row), -1};
  }
  // For a query whose k-th hit has this key.
  [[nodiscard]] HRXDB_SHARED float floor(Key worst_hit) const {
    return key_value(worst_hit) - fraction(key_row(worst_hit));
  }
  // For a query that has fewer than k hits so far.
  [[nodiscard]] HRXDB_SHARED float floor(ScoreBand band) const {
    return std::fmax(std::ceil(band.worst) - fraction(last_row_), kNoFloor);
  }

 private:
  [[nodiscard]] HRXDB_SHARED float fraction(std::uint32_t row) const {
    const std::uint32_t steps = row / rows_per_step_;
    return static_cast<float>(steps) * step_;
  }

  std::uint32_t last_row_;
  std::uint32_t rows_per_step_;
  float step_;
};

// The codes of a binary index are cut into tiers, which end after 64, 128, 256, ... bits. Their bits are
// alike and nearly independent, so the first tiers foretell the distance, and a search may give up on a row
// that they put out of reach.
//
// Lest the result depend on when that happens, it is part of the score: a code's *tiered distance* is the
// largest of its forecasts. The last one is the Hamming distance itself, which is thus a bound on it.
inline constexpr std::uint32_t kFirstTierBytes = 8;

// Where the tier that starts at byte `begin` of a code ends.
HRXDB_SHARED constexpr std::uint32_t tier_end(std::uint32_t begin, std::uint32_t code_bytes) {
  const std::uint32_t end = begin == 0 ? kFirstTierBytes : 2 * begin;
  return end < code_bytes ? end : code_bytes;
}

// What the first bytes of two codes say of the distance between them: the proportional one, less two standard
// deviations of that estimate.
class TierEstimate {
 public:
  HRXDB_SHARED TierEstimate(std::uint32_t seen_bytes, std::uint32_t code_bytes)
      : seen_{seen_bytes},
        all_{code_bytes},
        margin_{
            static_cast<std::int64_t>(std::sqrt(8.0 * code_bytes * (code_bytes - seen_bytes) / seen_bytes))} {
  }

  [[nodiscard]] HRXDB_SHARED std::int32_t distance(std::uint32_t differing) const {
    return static_cast<std::int32_t>(differing * all_ / seen_ - margin_);
  }
  // The most differing bits with a distance() of at most `limit`, which is not negative.
  [[nodiscard]] HRXDB_SHARED std::uint32_t most_differing(std::int32_t limit) const {
    return static_cast<std::uint32_t>(((limit + margin_ + 1) * seen_ - 1) / all_);
  }

 private:
  std::int64_t seen_;
  std::int64_t all_;
  std::int64_t margin_;
};

}  // namespace hrxdb::kernels
