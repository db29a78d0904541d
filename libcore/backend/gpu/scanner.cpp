#include "backend/gpu/scanner.h"

#include <fmt/format.h>

#include <algorithm>

#include "backend/gpu/tile_check.h"
#include "base/errors.h"
#include "kernels/gpu/long_lists.h"

namespace hrxdb::gpu {
namespace {

// The host copies queries and unpacks hits in tasks of about this many bytes.
constexpr std::size_t kTaskBytes = std::size_t{1} << 19;

}  // namespace

Scanner::Scanner(const Rows& rows, int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes)
    : ordinal_{ordinal},
      tuning_{Tuning::parse(options.schedule)},
      stream_{ordinal},
      batch_scan_{best_batch_scan()},
      warn_{options.warn},
      workspace_{rows, tuning_, stream_.enter().processors, workspace_bytes},
      pool_{options.threads} {
  if (tuning_.scan > batch_scan_) {
    throw device_error(fmt::format("{}:{} has no {} scan", kBackendName, ordinal, name_of(tuning_.scan)));
  }
}

// Calls work(query) for each, on several threads if there are enough bytes to move.
template <typename Work>
void Scanner::for_each_query(const Search& search, std::size_t bytes_each, Work work) {
  const std::size_t count = search.query_count;
  const std::size_t per_task = kernels::ceil_div(kTaskBytes, bytes_each);
  pool_.for_each(kernels::ceil_div(count, per_task), [&](std::size_t task, unsigned) {
    for (std::size_t query = task * per_task; query < std::min(count, (task + 1) * per_task); ++query)
      work(query);
  });
}

void Scanner::reserve(std::size_t query_count, std::uint64_t k, const ChosenImage& chosen) {
  static_cast<void>(stream_.enter());
  workspace_.lay_out(query_count, static_cast<std::uint32_t>(k), chosen);
}

Search Scanner::begin_pass(const backend::Batch& batch, std::size_t first, const ChosenImage& chosen) {
  const Queue queue = stream_.enter();
  Search search = workspace_.lay_out(batch.count - first, static_cast<std::uint32_t>(batch.k), chosen);
  search.metric = batch.metric;
  search.sketching.axis = chosen.axis;
  if (const RowRange range = batch.rows & RowRange{0, search.rows.count}; !range.empty()) {
    search.range = {static_cast<std::uint32_t>(range.begin), static_cast<std::uint32_t>(range.end)};
  }
  if (batch.bounds == nullptr) search.bands = nullptr;

  const std::size_t dims = search.rows.dims;
  for_each_query(search, dims * sizeof(float), [&](std::size_t query) {
    std::copy_n(batch.queries + (first + query) * dims, dims, search.queries + query * dims);
    if (search.bands != nullptr) search.bands[query] = batch.band(first + query);
  });
  prepare_queries(queue, search);
  if (search.image.is_sketch()) encode_queries(queue, search);
  return search;
}

void Scanner::cover(const RowSet& excluded, Search& search, std::uint32_t tiles) {
  search.row_terms = terms_[search.image.bits / 8].cover(stream_, search, excluded, tiles);
}

const std::vector<Round>& Scanner::plan(const Search& search, double survivors, std::uint32_t begin,
                                        std::uint32_t end) {
  plan_rounds(begin - search.first_tile(), begin, end, workspace_.pace(search, survivors), rounds_);
  return rounds_;
}

void Scanner::scan(const Search& search, Round round, std::uint32_t group) {
  ScanShape shape = tuning_.shape;
  if (shape.group == 0) shape.group = group;
  const Scan fitting = search.query_count <= kFewQueries ? Scan::kRows : batch_scan_;
  last_bits_ = search.image.bits;
  last_scan_ = last_bits_ == 4 ? Scan::kRows : tuning_.scan != Scan::kAuto ? tuning_.scan : fitting;
  last_scan_ = trusted_scan(last_scan_, last_bits_, ordinal_, stream_, warn_);
  last_launch_ = scan_function(last_scan_)(stream_.enter(), search, round, shape);
}

void Scanner::sort(const Search& search) {
  if (std::byte* scratch = workspace_.sort_scratch()) {
    check(sort_long_results(stream_.enter(), search, scratch), "sort");
  } else {
    sort_results(stream_.enter(), search);
  }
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

void Scanner::collect(const Search& search, Metric metric, backend::HitLists lists) {
  stream_.finish();
  for_each_query(search, search.k * sizeof(Hit),
                 [&](std::size_t query) { unpack_results(search, query, metric, lists); });
}

void Scanner::report(SearchStats& stats) const {
  if (last_scan_ != Scan::kAuto) stats.kernel = fmt::format("{}-{}", name_of(last_scan_), last_bits_);
  for (const TermsCache& terms : terms_) stats.bytes["norms"] += terms.bytes();
  stats.bytes["workspace"] += workspace_.bytes();
}

std::vector<std::string> Scanner::schedules(std::size_t query_count) const {
  return schedules_to_try(query_count, last_bits_ == 4 ? Scan::kRows : batch_scan_);  // No tile reads 4 bits.
}

std::optional<backend::KernelResources> Scanner::scan_resources() const {
  if (last_launch_.kernel == nullptr) return std::nullopt;
  hipFuncAttributes attributes{};
  check(hipFuncGetAttributes(&attributes, last_launch_.kernel), "query a kernel");
  return {{static_cast<unsigned>(attributes.numRegs), attributes.sharedSizeBytes + last_launch_.shared_bytes,
           attributes.localSizeBytes}};
}

}  // namespace hrxdb::gpu
