// The table of encodings: the forms in which a scan can read the rows of a corpus.
//
// Cost models, memory budgets, caches, the .hrx writer and the self-test all loop over this table. For the
// steps to add an entry, see "Adding an encoding" in hrxdb-internals(7).
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "hrxdb/device_options.h"
#include "kernels/contract/head.h"
#include "kernels/contract/sketch.h"

namespace hrxdb::kernels {

enum class Encoding : std::uint32_t {
  kValues,   // The rows' own values: as the file has them on a CPU, and as FP16 on a GPU.
  kSketch8,  // The 8-bit code of sketch.h.
  kBits,     // Rows of bytes, read as packed bits. This is the only encoding for the Hamming metric.
  kSketch4,  // The 4-bit code of sketch.h.
  // The head sketches of head.h, by their length.
  kHead32,
  kHead64,
  kHead128,
  kHead192,
  kHead224,
  kHead256,
  kHead384,
  kHead512,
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
  std::uint32_t head_length = 0;  // The number of values in a head, or 0 if this is not one.

  [[nodiscard]] constexpr bool is_head() const { return head_length != 0; }
  [[nodiscard]] constexpr bool is_sketch() const { return option != Sketch::kNone || is_head(); }
  // The encoding whose kernels scan this one.
  [[nodiscard]] constexpr Encoding code() const { return is_head() ? Encoding::kSketch8 : encoding; }
  // Matrix cores multiply only values of equal size.
  [[nodiscard]] constexpr bool suits_matrix_cores() const { return bits == query_bits; }
};

constexpr EncodingInfo head_info(Encoding encoding, std::string_view name, std::uint32_t length) {
  return {encoding, name, 8, 8, Sketch::kNone, 0.016, 1, length};
}

// In the order of the enum.
inline constexpr EncodingInfo kEncodings[] = {{Encoding::kValues, "16", 16, 16, Sketch::kNone, 0.0006},
                                              {Encoding::kSketch8, "8", 8, 8, Sketch::k8Bits, 0.018},
                                              {Encoding::kBits, "1", 1, 1},
                                              {Encoding::kSketch4, "4", 4, 8, Sketch::k4Bits, 0.118, 2},
                                              head_info(Encoding::kHead32, "head32", 32),
                                              head_info(Encoding::kHead64, "head64", 64),
                                              head_info(Encoding::kHead128, "head128", 128),
                                              head_info(Encoding::kHead192, "head192", 192),
                                              head_info(Encoding::kHead224, "head224", 224),
                                              head_info(Encoding::kHead256, "head256", 256),
                                              head_info(Encoding::kHead384, "head384", 384),
                                              head_info(Encoding::kHead512, "head512", 512)};

constexpr const EncodingInfo& info(Encoding encoding) {
  return kEncodings[static_cast<std::size_t>(encoding)];
}

// The sketches of whole rows, and then the heads, each from the smallest up.
inline constexpr std::array kSketches{Encoding::kSketch4, Encoding::kSketch8};
inline constexpr std::array kHeads{Encoding::kHead32,  Encoding::kHead64,  Encoding::kHead128,
                                   Encoding::kHead192, Encoding::kHead224, Encoding::kHead256,
                                   Encoding::kHead384, Encoding::kHead512};

// The number of values in a sketch's code, for rows of this many dimensions.
constexpr std::uint32_t code_length(Encoding sketch, std::uint32_t dims) {
  return info(sketch).is_head() ? info(sketch).head_length : sketch_dims(dims);
}

// Whether a head is enough shorter than the rows to be worth having. The shortest is always allowed, so that
// tests can force it on rows of any length.
constexpr bool head_suits(Encoding head, std::uint32_t dims) {
  return dims <= kMaxHeadedDims &&
         (head == kHeads.front() || 3 * info(head).head_length <= 2 * sketch_dims(dims));
}

// The longest head that suits the rows and has at most `most` values, if there is any.
constexpr std::optional<Encoding> longest_head(std::uint32_t dims, std::uint64_t most = UINT64_MAX) {
  std::optional<Encoding> longest;
  for (const Encoding head : kHeads) {
    if (head_suits(head, dims) && info(head).head_length <= most) longest = head;
  }
  return longest;
}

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
