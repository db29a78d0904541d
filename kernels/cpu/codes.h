// How the codes of contract/sketch.h lie in host memory and in .hrx files. Stored sketches depend on it.
//
// Rows come in groups of 16, and a group is a run of 64-byte lines. Line i holds the i-th four bytes of the
// code of each row. So a vector load puts a row in each lane, one query needs no sums across lanes, and
// a batch needs no packing.
//
//   8 bits   Byte j of the four is coordinate 4i + j, plus 128.
//   4 bits   Only the high nibble of each such sum is kept. Byte j holds that of coordinate 8i + j in its
//            low half, and that of coordinate 8i + 4 + j in its high half.
//
// Codes are unsigned because x86 multiplies unsigned bytes by signed ones. Zeros fill up the last group.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "kernels/contract/encoding.h"
#include "kernels/contract/sketch.h"

namespace hrxdb::kernels::cpu {

inline constexpr std::size_t kCodeGroupRows = 16;
inline constexpr std::size_t kCodeLineBytes = 64;

// The room for the codes of so many rows.
constexpr std::uint64_t codes_bytes(Encoding encoding, std::uint32_t dims, std::uint64_t rows) {
  return round_up<std::uint64_t>(rows, kCodeGroupRows) *
         (code_length(encoding, dims) * info(encoding).bits / 8);
}

// The sketch of some rows, at one width.
struct SketchView {
  Encoding encoding{};
  std::uint32_t dims = 0;
  std::uint64_t count = 0;  // 0 if there is no sketch.
  const float* axis = nullptr;
  const SketchRow* rows = nullptr;
  const std::byte* codes = nullptr;
  const float* directions = nullptr;  // Only a head has these two.
  HeadStats stats;

  [[nodiscard]] std::uint32_t length() const { return code_length(encoding, dims); }
  // The arguments that SketchEncoder takes.
  [[nodiscard]] std::span<const float> axis_values() const {
    return {axis, directions != nullptr ? length() : dims};
  }
  [[nodiscard]] std::span<const float> direction_values() const {
    return {directions, directions != nullptr ? std::size_t{length()} * dims : 0};
  }

  // `first` starts a group.
  [[nodiscard]] SketchView slice(std::uint64_t first, std::uint64_t slice_rows) const {
    return {encoding,   dims, slice_rows, axis, rows + first, codes + codes_bytes(encoding, dims, first),
            directions, stats};
  }
};

using SketchViews = PerEncoding<SketchView>;

}  // namespace hrxdb::kernels::cpu
