// Picks the best of several measured schedules.
#pragma once

#include <span>

#include "bench/report.h"

namespace hrxdb::sweep {

// The lowest median search time wins, unless one within 1% of it takes fewer registers. Only those whose
// answers passed the check compete, so the result may be null.
bench::Measurement* pick_winner(std::span<bench::Measurement> field);

}  // namespace hrxdb::sweep
