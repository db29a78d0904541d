// Scores of the rows that queries list, with no scan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "search/request.h"

namespace hrxdb {

// For each of `queries`, which are in rising order: the rows of its allow-list that are within its bounds and
// that the batch's rules leave eligible, once each, best first.
std::vector<std::vector<Hit>> rank_allowed_rows(const Request& request, std::span<const std::size_t> queries);

// Results::scored() for every query of the request.
std::vector<std::vector<Hit>> score_named_rows(const Request& request);

}  // namespace hrxdb
