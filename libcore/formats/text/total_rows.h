// Tells a spreadsheet's row of totals from the rows of vectors above it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "hrxdb/error.h"

namespace hrxdb {

// "total" is also a word with a vector of its own, so the label alone proves nothing: the values must add up.
class TotalRows {
 public:
  TotalRows(std::string name, WarningHandler on_warning)
      : name_{std::move(name)}, warn_{std::move(on_warning)} {}

  // Takes each row in turn. Warns if it returns true.
  bool is_total(std::string_view label, std::span<const float> values, std::uint64_t line);
  // Warns if the last row had the label of a summary, but was read.
  void finish();

 private:
  static constexpr std::size_t kSummedValues = 8;

  [[nodiscard]] bool adds_up(std::span<const float> values) const;

  std::string name_;
  WarningHandler warn_;
  std::uint64_t rows_ = 0;
  std::array<double, kSummedValues> sums_{};
  double magnitude_ = 0;  // Of all that went into the sums.
  std::string doubt_;     // About the latest row.
};

}  // namespace hrxdb
