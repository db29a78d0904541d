// Inverted files: k-means cuts the corpus into lists, and a query scans only those of its nearest centroids.
// With codes, it is the IVFADC of Jégou, Douze and Schmid.
#pragma once

#include "index/index_type.h"

namespace hrxdb::index::ivf {

extern const Type kPqType;
extern const Type kFlatType;

}  // namespace hrxdb::index::ivf
