// The centroids that k-means starts from.
#pragma once

#include <vector>

#include "cluster/kmeans.h"

namespace hrxdb::index {

std::vector<float> choose_starts(Points& points, const KMeansOptions& options, Parallel& parallel);

}  // namespace hrxdb::index
