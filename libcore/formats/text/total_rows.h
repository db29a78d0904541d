// Tells a spreadsheet's row of totals or means from the rows of vectors above it.
#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

namespace hrxdb {

// "total" and "mean" are also words with vectors of their own, so the label alone proves nothing: the values
// must add up too.
class TotalRows {
 public:
  // Takes each row in turn.
  bool is_summary(std::string_view label, std::span<const float> values);

 private:
  static constexpr std::size_t kSummedValues = 8;

  // Whether the values, each taken so many times, are the sums so far.
  [[nodiscard]] bool adds_up(std::span<const float> values, double times) const;

  std::uint64_t rows_ = 0;
  std::array<double, kSummedValues> sums_{};
  double magnitude_ = 0;  // Of all that went into the sums.
};

}  // namespace hrxdb
