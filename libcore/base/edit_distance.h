// The Levenshtein distance between two words, for hints such as "did you mean ...?".
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>

namespace hrxdb {

// The fewest letters that must be inserted, deleted or replaced to turn `from` into `to`.
std::size_t edit_distance(std::string_view from, std::string_view to);

// A hint that offers the nearest of the names, or "" if none is near.
std::string did_you_mean(std::string_view wanted, std::span<const std::string> names);

}  // namespace hrxdb
