// The sections of a binary index, as hrxdb(5) specifies them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "backend/engine.h"
#include "index/index_file.h"
#include "kernels/contract/sketch.h"

namespace hrxdb::index::binary {

inline constexpr std::string_view kShape = "binary.shape";
inline constexpr std::string_view kAxis = "binary.axis";
inline constexpr std::string_view kSketch = "binary.sketch";
inline constexpr std::string_view kUnscored = "binary.unscored";
inline constexpr std::string_view kTierPrefix = "binary.tier";

inline std::string tier_section(std::size_t tier) { return std::string{kTierPrefix} + std::to_string(tier); }

struct Shape {
  std::uint64_t code_bytes = 0;
};

inline constexpr std::uint64_t kMaxCodeBytes = kMaxDims / 8;

constexpr bool is_code_size(std::uint64_t bytes) {
  return bytes != 0 && bytes % 8 == 0 && bytes <= kMaxCodeBytes;
}

// Candidates are scattered, so each row's 8-bit code lies right behind its SketchRow.
constexpr std::size_t sketch_record_bytes(std::uint32_t dims) {
  return sizeof(kernels::SketchRow) + kernels::sketch_dims(dims);
}

// Views into a file's mapping, which `codes` keeps alive.
struct Sections {
  // Throws if they do not fit together.
  explicit Sections(const File& file);

  std::span<const float> axis;
  backend::Source codes;
  std::span<const std::byte> sketch;
  std::span<const std::uint64_t> unscored;  // A bit for each row that has no score.
};

}  // namespace hrxdb::index::binary
