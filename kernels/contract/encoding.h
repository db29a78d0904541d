// The table of encodings: the forms in which a scan can read the rows of a corpus.
//
// Cost models, memory budgets, caches, the .hrx writer and the self-test all loop over this table. For the
// steps to add an entry, see "Adding an encoding" in hrxdb-internals(7).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

#include "hrxdb/device_options.h"

namespace hrxdb::kernels {

enum class Encoding : std::uint32_t {
  kValues,   // The rows' own values: as the file has them on a CPU, and as FP16 on a GPU.
  kSketch8,  // The 8-bit code of sketch.h.
  kBits,     // Rows of bytes, read as packed bits. This is the only encoding for the Hamming metric.
  kSketch4,  // The 4-bit code of sketch.h.
};

struct EncodingInfo {
  Encoding encoding;
  std::string_view name;  // The suffix in the names of kernels and of .hrx sections, as in "sketch8".
  unsigned bits;          // The size of one value of a row.
  unsigned query_bits;    // The size of the query's value that it is multiplied by.
  // The DeviceOptions::sketch that forces this encoding, or kNone if it is not a sketch.
  Sketch option = Sketch::kNone;
  double typical_error = 0;  // The usual width of a scan's error bound, as a share of |q||x|.
  // A GPU's cost model multiplies the expected survivors by this. With a coarse code their number rises
  // steeply with any error of the model, and differs widely between queries.
  double survivor_margin = 1;

  [[nodiscard]] constexpr bool is_sketch() const { return option != Sketch::kNone; }
  // Matrix cores multiply only values of equal size.
  [[nodiscard]] constexpr bool suits_matrix_cores() const { return bits == query_bits; }
};

// In the order of the enum.
inline constexpr EncodingInfo kEncodings[] = {{Encoding::kValues, "16", 16, 16, Sketch::kNone, 0.0006},
                                              {Encoding::kSketch8, "8", 8, 8, Sketch::k8Bits, 0.018},
                                              {Encoding::kBits, "1", 1, 1},
                                              {Encoding::kSketch4, "4", 4, 8, Sketch::k4Bits, 0.118, 2}};

constexpr const EncodingInfo& info(Encoding encoding) {
  return kEncodings[static_cast<std::size_t>(encoding)];
}

// The encodings that are sketches, from the smallest up.
inline constexpr auto kSketches = [] {
  constexpr std::size_t kCount = [] {
    std::size_t count = 0;
    for (const EncodingInfo& entry : kEncodings) count += entry.is_sketch() ? 1 : 0;
    return count;
  }();
  std::array<Encoding, kCount> sketches{};
  std::size_t next = 0;
  for (unsigned bits = 1; next < kCount; ++bits) {
    for (const EncodingInfo& entry : kEncodings) {
      if (entry.is_sketch() && entry.bits == bits) sketches[next++] = entry.encoding;
    }
  }
  return sketches;
}();

// The sketch that an option forces, or kValues if it forces none.
constexpr Encoding forced_by(Sketch option) {
  for (const Encoding sketch : kSketches) {
    if (info(sketch).option == option) return sketch;
  }
  return Encoding::kValues;
}

// The encoding in which a device holds the rows themselves, to search them under this metric.
constexpr Encoding encoding_for(Metric metric) {
  return metric == Metric::kHamming ? Encoding::kBits : Encoding::kValues;
}

// An array with one element for each encoding.
template <typename T>
struct PerEncoding {
  constexpr T& operator[](Encoding encoding) { return all[static_cast<std::size_t>(encoding)]; }
  constexpr const T& operator[](Encoding encoding) const { return all[static_cast<std::size_t>(encoding)]; }

  std::array<T, std::size(kEncodings)> all{};
};

}  // namespace hrxdb::kernels
