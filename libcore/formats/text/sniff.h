// Detects the kind of a text file from its first bytes, without consuming them.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include "formats/format.h"
#include "io/input.h"

namespace hrxdb {

enum class TextKind : std::uint8_t {
  kBinary,
  kBlank,
  kJson,
  kWord2vec,  // A line with the row count and the dimension, then rows in text or binary.
  kGlove,     // A word and then numbers, separated by spaces.
  kNumbers,   // Only numbers, separated by spaces.
  kTable,     // Other text with digits and delimiters.
  kOther,
};

struct StatedShape {
  std::uint64_t rows = 0;
  std::uint64_t dims = 0;
};

// Reads word2vec's header, a line of two counts.
std::optional<StatedShape> parse_shape(std::string_view line);

// Whether the input starts with a line of text. It waits for one byte, and judges by what has arrived.
bool starts_as_text(Input& input);

// Whether every other byte is zero. Such text is refused, since only a byte-order mark can name an encoding.
bool is_unmarked_utf16(std::string_view head);
Error unmarked_utf16_error(const std::string& name);

// If the first line could be a query, it decides without waiting for a second.
TextKind sniff_text(Input& input);

// An InputFormat::probe for one kind of text.
template <TextKind kKind>
Evidence probe_text(Input& input) {
  const TextKind kind = sniff_text(input);
  if (kind == TextKind::kBlank) return Evidence::kNone;
  return kind == kKind ? Evidence::kPlausible : Evidence::kAgainst;
}

}  // namespace hrxdb
