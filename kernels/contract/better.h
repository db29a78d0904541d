// Compares two hits: the better score comes first, and the lower row wins a tie.
#pragma once

#include "hrxdb/types.h"
#include "kernels/contract/exact_score.h"

namespace hrxdb::kernels {

struct Better {
  explicit Better(Metric metric) : lower_is_better_{lower_is_better(metric)} {}

  bool operator()(const Hit& a, const Hit& b) const {
    return a.score == b.score ? a.row < b.row : (a.score < b.score) == lower_is_better_;
  }

 private:
  bool lower_is_better_;
};

}  // namespace hrxdb::kernels
