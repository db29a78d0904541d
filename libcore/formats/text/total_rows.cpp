#include "formats/text/total_rows.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "base/text.h"
#include "formats/printing.h"

namespace hrxdb {
namespace {

// Such as "Total", "Grand total:" or "Summe".
bool names_summary(std::string_view label) {
  if (label.ends_with(':')) label.remove_suffix(1);
  if (equal_but_for_case(label.substr(0, 6), "grand ")) label.remove_prefix(6);
  return has_word("total totals subtotal sum summe gesamt totale totaal average mean", label);
}

}  // namespace

bool TotalRows::is_total(std::string_view label, std::span<const float> values, std::uint64_t line) {
  values = values.first(std::min(values.size(), kSummedValues));
  doubt_.clear();
  if (rows_ > 1 && names_summary(label)) {
    const std::string row = fmt::format("{}:{}: the row {}", name_, line, excerpt(label));
    if (adds_up(values)) {
      warn(warn_, row + " holds the sums of those above, so it is skipped");
      return true;
    }
    doubt_ = row + " ends the table, and is read as a vector; if it sums up the others, delete it";
  }
  ++rows_;
  for (std::size_t i = 0; i < values.size(); ++i) {
    sums_.at(i) += values[i];
    magnitude_ += std::abs(values[i]);
  }
  return false;
}

void TotalRows::finish() {
  if (!doubt_.empty()) warn(warn_, std::exchange(doubt_, {}));
}

// A sheet prints few digits, of the terms and of the sums.
bool TotalRows::adds_up(std::span<const float> values) const {
  constexpr double kTolerance = 1e-3;
  double error = 0;
  for (std::size_t i = 0; i < values.size(); ++i) error += std::abs(values[i] - sums_.at(i));
  return error < kTolerance * magnitude_ / std::sqrt(static_cast<double>(rows_));
}

}  // namespace hrxdb
