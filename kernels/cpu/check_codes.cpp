// The check that a table's scan_codes multiplies rightly. With unit coefficients and no floor, every product
// comes back as a candidate's bound.
#include <array>
#include <span>

#include "base/random.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::kernels::cpu {
namespace {

// Part of a block of rows, two steps of AMX, and queries in both halves of its panel.
constexpr std::size_t kRows = 2 * kCodeGroupRows + 3;
constexpr std::uint32_t kLength = 128;
constexpr std::size_t kQueries = 19;
constexpr std::size_t kPaddedRows = 3 * kCodeGroupRows;

// The value of the code that `bytes` holds for this row; see codes.h.
int value_at(std::span<const std::uint8_t> bytes, unsigned bits, std::size_t row, std::size_t i) {
  const std::size_t line = (row / kCodeGroupRows * kLength + i) / (32 / bits);
  const std::uint8_t byte = bytes[line * kCodeLineBytes + row % kCodeGroupRows * 4 + i % 4];
  return bits == 8 ? byte - 128 : 16 * (i % 8 < 4 ? byte % 16 : byte / 16) - 120;
}

bool scan_is_right(const Kernels& table, Encoding sketch) {
  std::array<std::uint8_t, kPaddedRows * kLength> rows{};
  for (std::size_t i = 0; i < rows.size(); ++i) rows[i] = i % 3 == 0 ? 255 : 1 + random_word(1, i) % 255;

  const bool has_short_sums = table.takes_run_starts(sketch);
  const int largest = has_short_sums ? 16 : 127;  // So that no short sum wraps.
  const std::size_t query_bytes = table.query_bytes(sketch, kLength);
  std::array<std::int8_t, kMostCodePanelQueries * with_run_starts(kLength)> queries{};
  std::array<CodedQuery, kQueries> coded{};
  for (std::size_t query = 0; query < kQueries; ++query) {
    const std::span code{&queries[query * query_bytes], kLength};
    for (std::size_t i = 0; i < kLength; ++i)
      code[i] =
          static_cast<std::int8_t>(static_cast<int>(random_word(2 + query, i) % (2 * largest + 1)) - largest);
    coded[query].excess = finish_query_code(code, info(sketch).bits, has_short_sums);
  }

  std::array<float, kCodeBlockRows> ones{}, slacks{}, zeros{};
  std::array<float, kQueries> floors{};
  ones.fill(1);
  floors.fill(kNoFloor);
  std::fill(slacks.begin() + kRows, slacks.end(), -kInfinity);
  std::array<CodeCandidate, kCodeBlockRows * kQueries> found{};
  const SketchView tile{.encoding = sketch,
                        .dims = kLength,
                        .count = kRows,
                        .codes = reinterpret_cast<const std::byte*>(rows.data())};
  const std::size_t count = table.for_sketch(sketch).scan_codes(
      tile, {ones.data(), slacks.data(), zeros.data(), zeros.data()},
      {queries.data(), coded.data(), floors.data(), kQueries}, found.data());

  std::array<std::array<std::int16_t, kLength>, kRows> values{};
  for (std::size_t i = 0; i < kRows * kLength; ++i)
    values[i / kLength][i % kLength] =
        static_cast<std::int16_t>(value_at(rows, info(sketch).bits, i / kLength, i % kLength));
  std::array<bool, kRows * kQueries> is_right{};
  for (const auto [row, query, bound] : std::span{found}.first(count)) {
    if (row >= kRows || query >= kQueries) return false;
    int product = 0;
    for (std::size_t i = 0; i < kLength; ++i) product += values[row][i] * queries[query * query_bytes + i];
    is_right[row * kQueries + query] = bound == static_cast<float>(product);
  }
  return count == is_right.size() && std::ranges::count(is_right, false) == 0;
}

}  // namespace

bool multiplies_codes_rightly(const Kernels& table) {
  return std::ranges::all_of(kSketches, [&](Encoding sketch) { return scan_is_right(table, sketch); });
}

}  // namespace hrxdb::kernels::cpu
