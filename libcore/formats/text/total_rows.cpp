#include "formats/text/total_rows.h"

#include <algorithm>
#include <cmath>

#include "base/text.h"

namespace hrxdb {
namespace {

// Such as "Total", "Grand total:" or "Summe".
bool names_summary(std::string_view label) {
  if (label.ends_with(':')) label.remove_suffix(1);
  if (equal_but_for_case(label.substr(0, 6), "grand ")) label.remove_prefix(6);
  return has_word("total totals subtotal sum summe gesamt totale totaal average mean", label);
}

}  // namespace

bool TotalRows::is_summary(std::string_view label, std::span<const float> values) {
  values = values.first(std::min(values.size(), kSummedValues));
  if (rows_ > 1 && names_summary(label) &&
      (adds_up(values, 1) || adds_up(values, static_cast<double>(rows_)))) {
    return true;
  }
  ++rows_;
  for (std::size_t i = 0; i < values.size(); ++i) {
    sums_.at(i) += values[i];
    magnitude_ += std::abs(values[i]);
  }
  return false;
}

// A sheet prints few digits, of the terms and of the sums.
bool TotalRows::adds_up(std::span<const float> values, double times) const {
  constexpr double kTolerance = 1e-3;
  double error = 0;
  for (std::size_t i = 0; i < values.size(); ++i) error += std::abs(times * values[i] - sums_.at(i));
  return error < kTolerance * magnitude_ / std::sqrt(static_cast<double>(rows_));
}

}  // namespace hrxdb
