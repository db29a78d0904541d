// The rules of a workload, made to fit its data.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/thread_pool.h"
#include "bench/trial.h"
#include "hrxdb/rules.h"

namespace hrxdb::bench {

// Adds the workload's filter, groups and threshold to the trial's options.
void add_rules(Trial& trial, std::uint64_t seed, Parallel& parallel);

// The search that finds the rows which each query excludes: its best, as when hard negatives are mined.
SearchOptions finding_exclusions(const Trial& trial);
QueryRules excluding(std::span<const Hit> hits);

}  // namespace hrxdb::bench
