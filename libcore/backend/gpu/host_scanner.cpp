#include "backend/gpu/host_scanner.h"

#include <algorithm>

namespace hrxdb::gpu {
namespace {

// The host copies queries and unpacks hits in tasks of about this many bytes.
constexpr std::size_t kTaskBytes = std::size_t{1} << 19;

}  // namespace

// Calls work(query) for each, on several threads if there are enough bytes to move.
template <typename Work>
void HostScanner::for_each_query(const Search& search, std::size_t bytes_each, Work work) {
  const std::size_t count = search.query_count;
  const std::size_t per_task = kernels::ceil_div(kTaskBytes, bytes_each);
  parallel_.for_each(kernels::ceil_div(count, per_task), [&](std::size_t task, unsigned) {
    for (std::size_t query = task * per_task; query < std::min(count, (task + 1) * per_task); ++query)
      work(query);
  });
}

Search HostScanner::lay_out(std::size_t query_count, std::uint64_t k, const ChosenImage& chosen) {
  static_cast<void>(stream().enter());
  Search search = workspace().lay_out(query_count, static_cast<std::uint32_t>(k), chosen);
  search.queries = queries_.hold<float>(std::size_t{search.query_count} * search.rows.dims);
  search.bands = bands_.hold<kernels::Band>(search.query_count);
  search.results = results_.hold<Key>(search.query_count * (k + 1));
  return search;
}

Search HostScanner::begin_pass(const backend::Batch& batch, std::size_t first, const ChosenImage& chosen) {
  Search search = lay_out(batch.count - first, batch.k, chosen);
  if (batch.bounds == nullptr) search.bands = nullptr;
  const std::size_t dims = search.rows.dims;
  for_each_query(search, dims * sizeof(float), [&](std::size_t query) {
    std::copy_n(batch.queries + (first + query) * dims, dims, search.queries + query * dims);
    if (search.bands != nullptr) search.bands[query] = batch.band(first + query);
  });
  start(search, batch.metric, batch.rows);
  return search;
}

void HostScanner::cover(const RowSet& excluded, Search& search, std::uint32_t tiles) {
  if (!excluded_.holds(excluded)) terms_.forget();
  terms_.cover(stream().enter(), search, excluded_.send(stream(), excluded), tiles);
}

void unpack_results(const Search& search, std::size_t query, Metric metric, backend::HitLists lists) {
  const std::size_t k = search.k;
  const Key* keys = search.results + query * (k + 1) + 1;
  const Key* end = std::partition_point(keys, keys + k, [](Key key) { return key != 0; });
  lists.counts[query] = end - keys;
  std::transform(keys, end, &lists.hits[query * k], [&](Key key) {
    return Hit{kernels::key_row(key), kernels::oriented(metric, kernels::key_value(key))};
  });
}

void HostScanner::collect(const Search& search, Metric metric, backend::HitLists lists) {
  stream().finish();
  for_each_query(search, search.k * sizeof(Hit),
                 [&](std::size_t query) { unpack_results(search, query, metric, lists); });
}

void HostScanner::report(SearchStats& stats) const {
  report_scans(stats);
  stats.bytes["norms"] += terms_.bytes() + excluded_.bytes();
  stats.bytes["workspace"] += queries_.bytes() + bands_.bytes() + results_.bytes();
}

}  // namespace hrxdb::gpu
