// The right answers, worked out from the definition in the slowest and plainest way.
// It shares nothing with the library but the names of the metrics and the plain structs of the API.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "hrxdb/rules.h"
#include "hrxdb/types.h"
#include "support/matrix.h"

namespace oracle {

// NaN if there is none: one of the two is not finite, or is zero under a cosine metric.
float score(hrxdb::Metric metric, std::span<const float> query, std::span<const float> row);

// The MaxSim score, or NaN if the document is empty or not finite.
float maxsim(const fixture::Matrix& query, const fixture::Matrix& document);

// Whether the query can have an answer at all.
bool is_valid(hrxdb::Metric metric, std::span<const float> query);

// Every row's score, with NaN for the excluded ones.
std::vector<float> scores(hrxdb::Metric metric, std::span<const float> query, const fixture::Matrix& rows,
                          std::span<const std::uint64_t> excluded = {});

// The best k of those.
std::vector<hrxdb::Hit> best(hrxdb::Metric metric, std::span<const float> scores, std::uint64_t k);

// The hits that all the rules leave of a query's scores.
std::vector<hrxdb::Hit> hits(std::vector<float> scores, const hrxdb::SearchOptions& options,
                             const hrxdb::QueryRules& rules);

}  // namespace oracle
