// The centroids that k-means starts from.
#pragma once

#include <vector>

#include "index/kmeans.h"

namespace hrxdb::index {

std::vector<float> choose_starts(Points& points, const KMeansOptions& options, ThreadPool& pool);

}  // namespace hrxdb::index
