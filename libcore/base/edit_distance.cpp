// Computes the Levenshtein distance by dynamic programming, keeping one row of the table.
#include "base/edit_distance.h"

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/printing.h"
#include "base/text.h"

namespace hrxdb {

std::size_t edit_distance(std::string_view from, std::string_view to) {
  std::vector<std::size_t> costs(to.size() + 1);
  std::iota(costs.begin(), costs.end(), 0);
  for (const char letter : from) {
    std::size_t diagonal = costs[0]++;
    for (std::size_t i = 1; i <= to.size(); ++i) {
      const std::size_t replaced = diagonal + (letter == to[i - 1] ? 0 : 1);
      diagonal = std::exchange(costs[i], std::min({replaced, costs[i] + 1, costs[i - 1] + 1}));
    }
  }
  return costs.back();
}

std::string did_you_mean(std::string_view wanted, std::span<const std::string> names) {
  const auto distance = [&](const std::string& name) {
    return edit_distance(lower_case(wanted), lower_case(name));
  };
  const auto nearest = std::ranges::min_element(names, {}, distance);
  if (nearest == names.end() || 2 * distance(*nearest) > wanted.size()) return {};
  return "did you mean " + excerpt(*nearest) + "?";
}

}  // namespace hrxdb
