// Filters out wrong answers, and breaks near-ties in time by register count.
#include "sweep/winner.h"

#include <algorithm>
#include <utility>
#include <vector>

namespace hrxdb::sweep {
namespace {

constexpr double kTie = 1.01;

double seconds_of(const bench::Measurement* entry) { return bench::median(entry->timings.search); }

unsigned registers_of(const bench::Measurement* entry) {
  return entry->timings.resources.value_or(backend::KernelResources{}).registers;
}

}  // namespace

bench::Measurement* pick_winner(std::span<bench::Measurement> field) {
  std::vector<bench::Measurement*> entries;
  for (bench::Measurement& entry : field) {
    if (entry.timings.against_reference.passed()) entries.push_back(&entry);
  }
  if (entries.empty()) return nullptr;

  const double fastest = seconds_of(std::ranges::min(entries, {}, seconds_of));
  std::erase_if(entries, [&](const auto* entry) { return seconds_of(entry) > fastest * kTie; });
  return std::ranges::min(
      entries, {}, [](const auto* entry) { return std::pair{registers_of(entry), seconds_of(entry)}; });
}

}  // namespace hrxdb::sweep
