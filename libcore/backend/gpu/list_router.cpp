// Bounds each query's score with every centroid, and has choose_probes() settle the few that are in doubt.
#include "backend/gpu/list_router.h"

#include <algorithm>
#include <cmath>

#include "backend/assigner.h"
#include "backend/list_scanner.h"

namespace hrxdb::gpu {
namespace {

constexpr std::uint64_t kAmpleRoutingBytes = 256 << 20;

}  // namespace

ListRouter::ListRouter(std::span<const float> centroids, std::uint32_t dims, Scanner& scanner, int ordinal,
                       const DeviceOptions& options, std::uint64_t workspace_bytes)
    : scanner_{scanner},
      workspace_bytes_{std::min(workspace_bytes, kAmpleRoutingBytes)},
      centroids_{backend::source_of(centroids, dims), Encoding::kValues, ordinal, options} {
  for (std::size_t first = 0; first < centroids.size(); first += dims) {
    double squares = 0;
    for (const double value : centroids.subspan(first, dims)) squares += value * value;
    longest_centroid_ = std::max(longest_centroid_, std::sqrt(squares));
  }
}

Probing ListRouter::route(const Search& queries, std::uint32_t probes_each) {
  Key* const nearest = nearest_.hold<Key>(std::size_t{queries.query_count} * probes_each);
  const std::uint32_t tiles = centroids_.wait_for_tiles(centroids_.tiles());
  const CellScans scans = scanner_.choice().for_cells(Encoding::kValues, scanner_.stream());
  const Queue queue = scanner_.stream().enter();
  Search search = lay_out(queries.query_count);
  search.k = probes_each;
  for (std::uint32_t first = 0; first < queries.query_count; first += search.query_count) {
    search.query_count = std::min(search.query_count, queries.query_count - first);
    search.query_doubles = queries.doubles_of(first);
    search.results = nearest + std::size_t{first} * probes_each;
    scanner_.start(search, backend::routing_metric(queries.metric), {});
    coeffs_.cover(queue, search, {}, tiles);
    const double tasks = static_cast<double>(tiles) * kernels::ceil_div(search.query_count, kProbingGroup);
    scans.search(queue, search,
                 {.sample = {.rows = search.rows.count, .visitors = search.query_count},
                  .task_tiles = tiles_to_fill(queue, tasks)},
                 Nominees::kAll);
    choose_probes(queue, search, longest_centroid_);
  }
  return {nearest, probes_each, queries.query_count};
}

Search ListRouter::lay_out(std::uint32_t query_count) {
  Search search{.rows = centroids_.rows(),
                .encoded = centroids_.full_encoding(),
                .candidate_slots = centroids_.rows().count};
  const std::uint64_t query_bytes = search.encoded.query_bytes + search.candidate_slots * sizeof(Key);
  const auto passes = kernels::ceil_div<std::uint64_t>(
      query_count, std::max<std::uint64_t>(workspace_bytes_ / query_bytes, 1));
  search.query_count = static_cast<std::uint32_t>(kernels::ceil_div<std::uint64_t>(query_count, passes));
  const std::size_t padded = kernels::round_up(search.query_count, kQueryGroup);
  carve_from(workspace_, [&](Arena& arena) {
    arena.take(search.query_codes, padded * search.encoded.query_bytes);
    arena.take(search.query_coeffs, padded);
    arena.take(search.states, search.query_count);
    arena.take(search.overflow_count, 1);
    arena.take(search.candidates, std::size_t{search.query_count} * search.candidate_slots);
  });
  return search;
}

}  // namespace hrxdb::gpu
