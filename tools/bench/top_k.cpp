// The top-k benchmarks: selection from a random matrix of scores, checked against a full sort.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <utility>

#include "base/errors.h"
#include "bench/bench.h"
#include "jobs/arrays/top_k.h"
#include "search/placement.h"

namespace hrxdb::bench {
namespace {

void check_options(const cli::Tool& tool, const Workload& workload) {
  allow_only(tool, workload, "--batch -k --order --check --schedule");
  if (workload.rows > backend::kMaxScoreColumns) {
    throw usage_error(fmt::format("{} takes up to {} columns", workload.name, backend::kMaxScoreColumns));
  }
}

// Standard normal values, by the method of Box and Muller.
void generate_row(std::uint64_t key, std::span<float> scores) {
  for (std::size_t i = 0; i < scores.size(); i += 2) {
    const std::uint64_t word = random_word(key, i / 2);
    const float radius = std::sqrt(-2 * std::log(static_cast<float>((word >> 32) + 1) * 0x1p-32F));
    const float angle = static_cast<float>(word & UINT32_MAX) * 0x1p-31F * std::numbers::pi_v<float>;
    scores[i] = radius * std::cos(angle) + 0.0F;  // Never -0.
    if (i + 1 < scores.size()) scores[i + 1] = radius * std::sin(angle) + 0.0F;
  }
}

// Shares no code with the selectors.
HitList sorted_prefix(std::span<const float> scores, std::size_t k) {
  HitList hits;
  for (const float score : scores) hits.push_back({hits.size(), score});
  std::ranges::sort(hits, {}, [](const Hit& hit) { return std::pair{-hit.score, hit.row}; });
  return {hits.begin(), hits.begin() + static_cast<std::ptrdiff_t>(k)};
}

Timings time_selector(backend::Selector& selector, const Workload& workload, std::uint32_t k,
                      const std::map<std::uint64_t, HitList>& expected) {
  Timings timings;
  for (std::uint32_t i = 0; i < workload.warmups; ++i) {
    timings.warmups.push_back(selector.select(k));
    selector.time_read_control();
  }
  for (std::uint32_t i = 0; i < workload.samples; ++i) {
    timings.read_control.push_back(selector.time_read_control());
    timings.search.push_back(selector.select(k));
  }
  const auto keys = selector.fetch();
  for (const auto& [query, hits] : expected) {
    HitList found;
    arrays::append_hits(keys.subspan(query * k, k), found);
    timings.against_reference.compare(query, found, hits);
  }
  return timings;
}

}  // namespace

void run_top_k(cli::Tool& tool, const Args& args, const Workload& workload, Parallel& parallel) {
  check_options(tool, workload);
  const auto width = static_cast<std::uint32_t>(workload.rows);
  const auto k = static_cast<std::uint32_t>(std::min(workload.k, workload.rows));
  const auto scores = allocate_rows<float>(workload.batch, width);
  const auto row = [&](std::uint64_t query) { return std::span{scores.get() + query * width, width}; };
  parallel.for_each(workload.batch, [&](std::size_t query, unsigned /*thread*/) {
    generate_row(random_word(stream_key(args.seed, RandomStream::kRows), query), row(query));
    if (args.arrangement.any()) std::ranges::sort(row(query));
  });

  std::map<std::uint64_t, HitList> expected;
  const std::uint64_t checked = std::min(args.checked_queries, workload.batch);
  for (std::uint64_t i = 0; i < checked; ++i) {
    const std::uint64_t query = i * (workload.batch - 1) / std::max<std::uint64_t>(checked - 1, 1);
    expected[query] = sorted_prefix(row(query), k);
  }

  Measurement measurement{.arrangement = args.arrangement, .seed = args.seed, .device = args.device};
  for (const std::string& schedule : args.schedules.empty() ? std::vector<std::string>{""} : args.schedules) {
    measurement.device.schedule = schedule;
    const auto [device, selector] = place_selector(measurement.device);
    selector->load({reinterpret_cast<const std::byte*>(scores.get()), workload.batch, width, DType::kF32,
                    width * sizeof(float)});
    measurement.timings = time_selector(*selector, workload, k, expected);
    measurement.timings.stats.device = device;
    publish_top_k(tool, workload, measurement);
  }
}

}  // namespace hrxdb::bench
