// The table of preset workloads.
#include "bench/workload.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <array>
#include <string>

#include "base/errors.h"

namespace hrxdb::bench {
namespace {

constexpr Workload primitive(std::string_view name) {
  return {.name = name, .rows = 100'000'000, .is_primitive = true, .samples = 10};
}

// The first kMainWorkloads are those that "all" stands for.
constexpr std::size_t kMainWorkloads = 9;
constexpr std::array kWorkloads{
    Workload{.name = "one"},
    Workload{.name = "one-deep", .k = 1024},
    Workload{.name = "sixty", .rows = 6'909'092, .batch = 60, .k = 5},
    Workload{.name = "page", .batch = 256},
    Workload{.name = "bulk", .batch = 10'000, .warmups = 1, .samples = 5},
    Workload{.name = "bulk-100", .batch = 10'000, .k = 100, .warmups = 1, .samples = 5},
    Workload{.name = "bulk-deep", .batch = 10'000, .k = 1024, .warmups = 1, .samples = 5},
    Workload{.name = "narrow",
             .rows = 1'000'000,
             .dims = 128,
             .batch = 10'000,
             .k = 100,
             .metric = Metric::kL2Squared},
    Workload{.name = "graph",
             .rows = 1'000'000,
             .dims = 768,
             .batch = kAllRows,
             .rows_as_queries = true,
             .warmups = 1,
             .samples = 3},
    Workload{.name = "bulk-threshold", .batch = 10'000, .threshold_hits = 100, .warmups = 1, .samples = 5},
    Workload{.name = "bulk-exclude", .batch = 10'000, .exclude_best = 50, .warmups = 1, .samples = 5},
    Workload{.name = "bulk-half", .batch = 10'000, .filter = 0.5, .warmups = 1, .samples = 5},
    Workload{.name = "bulk-sparse", .batch = 10'000, .filter = 0.01, .warmups = 1, .samples = 5},
    Workload{.name = "bulk-groups", .batch = 10'000, .groups = 100'000, .warmups = 1, .samples = 5},
    Workload{.name = "prefix", .rows = 5'000'000, .dims = 768, .prefix = 256, .batch = 256},
    Workload{.name = "match",
             .rows = 200'000,
             .batch = 200'000,
             .k = 4,
             .matches = true,
             .warmups = 1,
             .samples = 3},
    Workload{.name = "maxsim",
             .rows = 57'638,
             .dims = 128,
             .batch = 648,
             .metric = Metric::kMaxSim,
             .warmups = 1,
             .samples = 3},
    Workload{.name = "hamming", .dims = 48, .batch = 500, .metric = Metric::kHamming},
    Workload{.name = "vote", .rows = 1'000'000, .batch = 278, .k = 1000, .votes = true},
    Workload{.name = "vote-hamming",
             .rows = 1'000'000,
             .dims = 48,
             .batch = 278,
             .k = 1000,
             .metric = Metric::kHamming,
             .votes = true},
    Workload{.name = "top-100", .rows = 128'000, .batch = 10'000, .k = 100, .scores_given = true},
    Workload{.name = "top-1000", .rows = 128'000, .batch = 10'000, .k = 1000, .scores_given = true},
    primitive("sort"),
    primitive("scan"),
    primitive("compact"),
    primitive("sum"),
    primitive("join"),
};

}  // namespace

std::span<const Workload> main_workloads() { return std::span{kWorkloads}.first(kMainWorkloads); }

std::vector<std::string> workload_names() {
  std::vector<std::string> names;
  names.reserve(kWorkloads.size() + 1);
  for (const Workload& workload : kWorkloads) names.emplace_back(workload.name);
  names.emplace_back("all");
  return names;
}

const Workload& find_workload(std::string_view name) {
  for (const Workload& workload : kWorkloads) {
    if (workload.name == name) return workload;
  }
  throw usage_error(fmt::format("there is no workload named '{}'", name),
                    fmt::format("choose from {}", fmt::join(workload_names(), ", ")));
}

}  // namespace hrxdb::bench
