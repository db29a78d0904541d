// The steps that every kind of search on a GPU shares: send queries, scan a round, and collect the keys.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/terms_cache.h"
#include "backend/gpu/workspace.h"
#include "base/thread_pool.h"

namespace hrxdb::gpu {

class Scanner {
 public:
  // `workspace_bytes` is 0 to choose from what is free.
  Scanner(const Rows& rows, int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes);

  [[nodiscard]] const Stream& stream() const { return stream_; }
  [[nodiscard]] const Tuning& tuning() const { return tuning_; }

  void reserve(std::size_t query_count, std::uint64_t k, const ChosenImage& chosen);
  // Sends as many of the queries from `first` on as the workspace holds. The stream must be idle.
  Search begin_pass(const backend::Batch& batch, std::size_t first, const ChosenImage& chosen);
  // Gives the search the row terms of its first `tiles` tiles, which must have been measured.
  void cover(const RowSet& excluded, Search& search, std::uint32_t tiles);
  // The rounds for tiles [begin, end) of the search's range. Valid until the next call.
  const std::vector<Round>& plan(const Search& search, double survivors, std::uint32_t begin,
                                 std::uint32_t end);
  // `group` stands in for the schedule's, if that has none.
  void scan(const Search& search, Round round, std::uint32_t group = 0);
  // Puts the best k hits of each query into the results, in order.
  void sort(const Search& search);
  // Waits for the search, and turns its keys into hits, whose scores are oriented as `metric` has them.
  void collect(const Search& search, Metric metric, backend::HitLists lists);

  void report(SearchStats& stats) const;
  [[nodiscard]] std::vector<std::string> schedules(std::size_t query_count) const;
  [[nodiscard]] std::optional<backend::KernelResources> scan_resources() const;

 private:
  template <typename Work>
  void for_each_query(const Search& search, std::size_t bytes_each, Work work);

  const int ordinal_;
  const Tuning tuning_;
  const Stream stream_;
  const Scan batch_scan_;
  const WarningHandler warn_;

  TermsCache terms_[3];  // For 4 bits or packed ones, 8 and 16.
  Workspace workspace_;
  std::vector<Round> rounds_;
  ThreadPool pool_;

  Scan last_scan_ = Scan::kAuto;
  unsigned last_bits_ = 16;
  Launched last_launch_;
};

// What Scanner::collect() does for one query.
void unpack_results(const Search& search, std::size_t query, Metric metric, backend::HitLists lists);

// Valid after Scanner::collect().
inline ListHeader header_of(const Search& search, std::size_t query) {
  return kernels::bits_as<ListHeader>(search.results[query * (std::size_t{search.k} + 1)]);
}

}  // namespace hrxdb::gpu
