// Moves queries and hits between the host and a GPU search, through pinned buffers.
#include "backend/gpu/host_scanner.h"

#include <algorithm>
#include <utility>

namespace hrxdb::gpu {
namespace {

// The host copies queries and unpacks hits in tasks of about this many bytes.
constexpr std::size_t kTaskBytes = std::size_t{1} << 18;
// The device fetches one piece of a large batch while the host copies the next.
constexpr std::size_t kPieceBytes = std::size_t{1} << 23;

}  // namespace

void QueryTransfer::attach(Search& search) {
  search.queries = queries_.hold<float>(std::size_t{search.query_count} * search.rows.dims);
  search.bands = bands_.hold<kernels::ScoreBand>(search.query_count);
  search.results = results_.hold<Key>(search.query_count * (std::size_t{search.k} + 1));
}

void QueryTransfer::send(const Stream& stream, const backend::Batch& batch, std::size_t first,
                         Search& search) const {
  if (batch.bounds == nullptr) search.bands = nullptr;
  search.has_tight_bands = batch.has_tight_bounds;
  for (std::size_t query = 0; search.bands != nullptr && query < search.query_count; ++query)
    search.bands[query] = batch.band(first + query);
  if (batch.query_rows != nullptr) {
    search.query_rows = reinterpret_cast<std::uint32_t*>(std::exchange(search.queries, nullptr));
    std::copy_n(batch.query_rows + first, search.query_count, search.query_rows);
    return;
  }

  const std::size_t dims = search.rows.dims;
  const auto piece = static_cast<std::uint32_t>(kPieceBytes / (dims * sizeof(float)) + 1);
  const bool is_in_pieces = search.query_count > piece;
  for (std::uint32_t begin = 0; begin < search.query_count; begin += piece) {
    const std::uint32_t end = std::min(begin + piece, search.query_count);
    parallel_.for_each(end - begin, kTaskBytes / (dims * sizeof(float)) + 1, [&](std::size_t i, unsigned) {
      const std::size_t query = begin + i;
      std::copy_n(batch.queries + (first + query) * dims, dims, search.queries + query * dims);
    });
    if (is_in_pieces) fetch_queries(stream.enter(), search, {begin, end});
  }
  if (is_in_pieces) search.queries = nullptr;
}

void QueryTransfer::receive(const Search& search, Metric metric, backend::HitLists lists) const {
  const std::size_t k = search.k;
  parallel_.for_each(
      search.query_count, kTaskBytes / (k * sizeof(Hit)) + 1, [&](std::size_t query, unsigned) {
        const Key* keys = search.results + query * (k + 1) + 1;
        const Key* end = std::partition_point(keys, keys + k, [](Key key) { return key != 0; });
        lists.counts[query] = end - keys;
        std::transform(keys, end, &lists.hits[query * k], [&](Key key) {
          return Hit{kernels::key_row(key), kernels::oriented(metric, kernels::key_value(key))};
        });
      });
}

Search HostScanner::lay_out(std::size_t query_count, std::uint64_t k, const ChosenEncoding& chosen) {
  static_cast<void>(stream().enter());
  Search search = workspace().lay_out(query_count, static_cast<std::uint32_t>(k), chosen);
  transfer_.attach(search);
  return search;
}

Search HostScanner::begin_pass(const backend::Batch& batch, std::size_t first, const ChosenEncoding& chosen) {
  Search search = lay_out(batch.count - first, batch.k, chosen);
  send(batch, first, search);
  start(search, batch.metric, batch.rows);
  return search;
}

Bitmap HostScanner::send(const RowSet& excluded) {
  if (!excluded_.holds(excluded)) coeffs_.forget();
  return excluded_.send(stream(), excluded);
}

void HostScanner::cover(const RowSet& excluded, Search& search, std::uint32_t tiles) {
  const Queue queue = stream().enter();
  coeffs_.cover(queue, search, send(excluded), tiles);
}

void HostScanner::collect(const Search& search, Metric metric, backend::HitLists lists) {
  stream().finish();
  transfer_.receive(search, metric, lists);
}

void HostScanner::report(SearchStats& stats) const {
  report_scans(stats);
  stats.bytes["norms"] += coeffs_.bytes() + excluded_.bytes();
  stats.bytes["workspace"] += transfer_.bytes();
}

}  // namespace hrxdb::gpu
