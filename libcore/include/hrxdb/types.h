// The plain values that the rest of the API is made of.
#pragma once

#include <cstdint>
#include <limits>
#include <string_view>
#include <variant>

namespace hrxdb {

inline constexpr std::uint32_t kMaxDims = 65536;
// The most vectors that one document, or one query under Metric::kMaxSim, may have.
inline constexpr std::uint32_t kMaxVectors = 65536;

// As k: every eligible row.
inline constexpr std::uint64_t kAllRows = UINT64_MAX;

// The type of a file's values. FP64 is rounded to FP32 when it is read; the others count as they are.
enum class DType : std::uint8_t { kF16, kBF16, kF32, kF64, kU8, kI8 };

// For the first two and kMaxSim a higher score is better; for the distances, a lower one.
// kHamming takes each value of a row or query as a byte of eight packed bits.
// kMaxSim is for documents, which are rows of several vectors. It adds up, for each of the query's vectors,
// the highest inner product with any of the document's.
enum class Metric : std::uint8_t {
  kCosine,
  kInnerProduct,
  kCosineDistance,
  kL2,
  kL2Squared,
  kHamming,
  kMaxSim
};

// The rows from `begin` to `end` - 1. It may reach past the last row of a corpus.
struct RowRange {
  std::uint64_t begin = 0;
  std::uint64_t end = kAllRows;

  [[nodiscard]] bool empty() const { return begin >= end; }
  [[nodiscard]] std::uint64_t size() const { return empty() ? 0 : end - begin; }
  [[nodiscard]] bool contains(std::uint64_t row) const { return row >= begin && row < end; }
  // The rows that are in both.
  [[nodiscard]] RowRange operator&(const RowRange& other) const {
    return {begin > other.begin ? begin : other.begin, end < other.end ? end : other.end};
  }
  bool operator==(const RowRange&) const = default;
};

// The scores that a hit may have, both ends included.
struct ScoreBounds {
  float min = -std::numeric_limits<float>::infinity();
  float max = std::numeric_limits<float>::infinity();

  bool operator==(const ScoreBounds&) const = default;
};

// Dates and times are strings, in the order of ISO 8601. Lists and objects are kJson, and their value is a
// string of JSON.
enum class ColumnType : std::uint8_t { kBoolean, kInteger, kFloat, kString, kJson };

// One cell of a column. The first alternative is null. A float is never NaN, and a string is any bytes.
using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string_view>;

struct Hit {
  std::uint64_t row = 0;
  float score = 0;

  bool operator==(const Hit&) const = default;
};

}  // namespace hrxdb
