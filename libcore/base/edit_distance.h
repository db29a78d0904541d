// For the hint "did you mean ...?".
#pragma once

#include <cstddef>
#include <string_view>

namespace hrxdb {

// How many letters must be added, dropped or changed to make one of the other.
std::size_t edit_distance(std::string_view from, std::string_view to);

}  // namespace hrxdb
