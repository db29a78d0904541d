// The sections of a binary index's file, which hrxdb(5) specifies, and the index type's entry points.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "index/index_type.h"
#include "kernels/contract/sketch.h"

namespace hrxdb::index::binary {

inline constexpr std::string_view kShape = "binary.shape";
inline constexpr std::string_view kAxis = "binary.axis";
inline constexpr std::string_view kSketch = "binary.sketch";
inline constexpr std::string_view kUnscored = "binary.unscored";
inline constexpr std::string_view kTierPrefix = "binary.tier";

inline std::string tier_section(std::size_t tier) { return std::string{kTierPrefix} + std::to_string(tier); }

struct BinaryShape {
  std::uint64_t code_bytes = 0;
};

inline constexpr std::uint64_t kMaxCodeBytes = kMaxDims / 8;

constexpr bool is_code_size(std::uint64_t bytes) {
  return bytes != 0 && bytes % 8 == 0 && bytes <= kMaxCodeBytes;
}

// A record is a row's SketchRow followed by its 8-bit code. They are adjacent because candidates are read in
// scattered order.
constexpr std::size_t sketch_record_bytes(std::uint32_t dims) {
  return sizeof(kernels::SketchRow) + kernels::sketch_dims(dims);
}

// Views into a file's mapping, which `codes` keeps alive.
struct BinarySections {
  // Throws if the sections are inconsistent.
  explicit BinarySections(const File& file);

  std::span<const float> axis;
  backend::Source codes;
  RowBlock sketch;                          // A record of sketch_record_bytes() for each row.
  std::span<const std::uint64_t> unscored;  // A bit for each row that has no score.
};

// The candidates that a query re-ranks unless its Effort says otherwise.
std::uint64_t default_rerank(std::uint64_t rows, std::uint64_t k);

std::unique_ptr<IndexEngine> make_engine(const File& file, const Corpus& corpus,
                                         const DeviceOptions& options);

extern const Type kType;

}  // namespace hrxdb::index::binary
