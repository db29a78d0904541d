#include "backend/gpu/scanner.h"

#include <fmt/format.h>

#include "backend/gpu/tile_check.h"
#include "base/errors.h"
#include "kernels/gpu/long_lists.h"

namespace hrxdb::gpu {

Scanner::Scanner(int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes)
    : ordinal_{ordinal},
      tuning_{Tuning::parse(options.schedule)},
      stream_{ordinal},
      batch_scan_{best_batch_scan()},
      warn_{options.warn},
      workspace_{tuning_, stream_.enter().processors, workspace_bytes} {
  rounds_.reserve(32);  // More than rounds that double can come to.
  if (tuning_.scan > batch_scan_) {
    throw device_error(fmt::format("{}:{} has no {} scan", kBackendName, ordinal, name_of(tuning_.scan)));
  }
}

void Scanner::start(Search& search, Metric metric, RowRange rows) {
  search.metric = metric;
  if (const RowRange range = rows & RowRange{0, search.rows.count}; !range.empty()) {
    search.range = {static_cast<std::uint32_t>(range.begin), static_cast<std::uint32_t>(range.end)};
  }
  const Queue queue = stream_.enter();
  prepare_queries(queue, search);
  if (search.image.is_sketch()) encode_queries(queue, search);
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

void Scanner::rescore(const Search& search, Round round, bool more_rounds) {
  const Queue queue = stream_.enter();
  pick_candidates(queue, search);
  rescore_candidates(queue, search, false);
  rescan_overflowed(queue, search, round);
  merge_hits(queue, search, more_rounds);
}

void Scanner::close(const Search& search) {
  rescore_candidates(stream_.enter(), search, true);
  sort(search);
}

void Scanner::sort(const Search& search) {
  if (std::byte* scratch = workspace_.sort_scratch()) {
    check(sort_long_results(stream_.enter(), search, scratch), "sort");
  } else {
    sort_results(stream_.enter(), search);
  }
}

void Scanner::report_scans(SearchStats& stats) const {
  if (last_scan_ != Scan::kAuto) stats.kernel = fmt::format("{}-{}", name_of(last_scan_), last_bits_);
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
