#include "backend/gpu/scanner.h"

#include <fmt/format.h>

#include "kernels/gpu/long_lists.h"

namespace hrxdb::gpu {

Scanner::Scanner(int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes)
    : tuning_{Tuning::parse(options.schedule)},
      stream_{ordinal},
      choice_{ordinal, tuning_.scan, options.warn},
      workspace_{tuning_, stream_.enter().processors, workspace_bytes} {
  rounds_.reserve(32);  // More than rounds that double can come to.
  choice_.expect_wanted_scan();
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
  last_bits_ = search.image.bits;
  last_scan_ = &choice_.for_search(last_bits_, search.query_count, shape.group, stream_);
  last_launch_ = last_scan_->search(stream_.enter(), search, round, shape);
}

void Scanner::check_scans(unsigned bits, std::uint32_t query_count) {
  for (std::uint32_t count = 1; count / 2 < query_count; count *= 2)
    choice_.for_search(bits, count, tuning_.shape.group, stream_);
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
    sort_long_results(stream_.enter(), search, scratch);
  } else {
    sort_results(stream_.enter(), search);
  }
}

void Scanner::report_scans(SearchStats& stats) const {
  if (last_scan_ != nullptr) stats.kernel = fmt::format("{}-{}", last_scan_->name, last_bits_);
  stats.bytes["workspace"] += workspace_.bytes();
}

std::vector<std::string> Scanner::schedules(std::size_t query_count) const {
  std::vector<const Scan*> scans = choice_.present();
  std::erase_if(scans, [&](const Scan* scan) { return last_bits_ == 4 && !scan->reads_4_bits; });
  return schedules_to_try(query_count, scans);
}

std::optional<backend::KernelResources> Scanner::scan_resources() const {
  if (last_launch_.kernel == nullptr) return std::nullopt;
  hipFuncAttributes attributes{};
  check(hipFuncGetAttributes(&attributes, last_launch_.kernel), "query a kernel");
  return {{static_cast<unsigned>(attributes.numRegs), attributes.sharedSizeBytes + last_launch_.shared_bytes,
           attributes.localSizeBytes}};
}

}  // namespace hrxdb::gpu
