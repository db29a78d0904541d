// A scanner whose queries and exclusions come from the host, and whose hits go back there.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/engine.h"
#include "backend/gpu/device_bitmap.h"
#include "backend/gpu/scanner.h"
#include "backend/gpu/terms_cache.h"
#include "base/thread_pool.h"

namespace hrxdb::gpu {

class HostScanner : public Scanner {
 public:
  HostScanner(int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes)
      : Scanner{ordinal, options, workspace_bytes}, parallel_{options.threads} {}

  // As Workspace::lay_out(), with room for the queries and results too.
  Search lay_out(std::size_t query_count, std::uint64_t k, const ChosenImage& chosen);
  // Sends as many of the queries from `first` on as the workspace holds. The stream must be idle.
  Search begin_pass(const backend::Batch& batch, std::size_t first, const ChosenImage& chosen);
  // Gives the search the row terms of its first `tiles` tiles, which must have been measured.
  void cover(const RowSet& excluded, Search& search, std::uint32_t tiles);
  // Waits for the search, and turns its keys into hits, whose scores are oriented as `metric` has them.
  void collect(const Search& search, Metric metric, backend::HitLists lists);

  void report(SearchStats& stats) const;

 private:
  template <typename Work>
  void for_each_query(const Search& search, std::size_t bytes_each, Work work);

  TermsCache terms_;
  DeviceBitmap excluded_;
  // Kernels reach these across the bus, which is as fast as a copy and saves waiting for one.
  PinnedBuffer queries_;
  PinnedBuffer bands_;
  PinnedBuffer results_;
  Parallel parallel_;
};

// What HostScanner::collect() does for one query.
void unpack_results(const Search& search, std::size_t query, Metric metric, backend::HitLists lists);

// Valid after HostScanner::collect().
inline ListHeader header_of(const Search& search, std::size_t query) {
  return kernels::bits_as<ListHeader>(search.results[query * (std::size_t{search.k} + 1)]);
}

}  // namespace hrxdb::gpu
