// A scanner whose queries and exclusions come from the host, and whose hits go back there.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/resources.h"
#include "backend/gpu/scanner.h"
#include "base/thread_pool.h"
#include "hrxdb/row_set.h"

namespace hrxdb::gpu {

// The last set of excluded rows that a search was given, copied to the device.
class DeviceBitmap {
 public:
  [[nodiscard]] bool holds(const RowSet& rows) const { return rows.bitmap() == bitmap_; }

  // Queues its upload, unless it is there already.
  Bitmap send(const Stream& stream, const RowSet& rows) {
    const auto& bitmap = rows.bitmap();
    const auto count =
        static_cast<std::uint32_t>(bitmap ? std::min<std::size_t>(bitmap->size(), kMaxRows / 64) : 0);
    const bool is_new = !holds(rows);
    if (is_new) bitmap_.reset();  // A failure below loses the old set.
    auto* words = words_.hold<std::uint64_t>(count);
    if (is_new && count != 0) stream.upload(words, bitmap->data(), count);
    bitmap_ = bitmap;
    return {words, count};
  }

  [[nodiscard]] std::size_t bytes() const { return words_.bytes(); }

 private:
  DeviceBuffer words_;
  std::shared_ptr<const RowSet::Bitmap> bitmap_;
};

// Pinned buffers for a search's queries and results. Kernels reach them across the bus, which is as quick as
// a copy and saves waiting for one.
class QueryTransfer {
 public:
  explicit QueryTransfer(unsigned threads) : parallel_{threads} {}

  // Points the search at buffers that are large enough for it.
  void attach(Search& search);
  // Fills those buffers with the batch's queries from `first` on. The stream must be idle.
  void send(const Stream& stream, const backend::Batch& batch, std::size_t first, Search& search) const;
  // Turns the keys of a finished search into hits, whose scores have the sign that `metric` gives them.
  void receive(const Search& search, Metric metric, backend::HitLists lists) const;

  [[nodiscard]] std::size_t bytes() const { return queries_.bytes() + bands_.bytes() + results_.bytes(); }

 private:
  PinnedBuffer queries_, bands_, results_;
  Parallel parallel_;
};

class HostScanner : public Scanner {
 public:
  HostScanner(int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes)
      : Scanner{ordinal, options, workspace_bytes}, transfer_{options.threads} {}

  // As Workspace::lay_out(), with room for the queries and results too.
  Search lay_out(std::size_t query_count, std::uint64_t k, const ChosenEncoding& chosen);
  // Gives a search that has been laid out the queries from `first` on. The stream must be idle.
  void send(const backend::Batch& batch, std::size_t first, Search& search) {
    transfer_.send(stream(), batch, first, search);
  }
  Bitmap send(const RowSet& excluded);
  // Sends as many of the queries from `first` on as the workspace holds. The stream must be idle.
  Search begin_pass(const backend::Batch& batch, std::size_t first, const ChosenEncoding& chosen);
  // Gives the search the row coefficients of its first `tiles` tiles, which measure_rows() must have seen.
  void cover(const RowSet& excluded, Search& search, std::uint32_t tiles);
  // Waits for the search, and turns its keys into hits, whose scores are oriented as `metric` has them.
  void collect(const Search& search, Metric metric, backend::HitLists lists);

  void report(SearchStats& stats) const;

 private:
  CoeffsCache coeffs_;
  DeviceBitmap excluded_;
  QueryTransfer transfer_;
};

// Valid after HostScanner::collect().
inline ListHeader header_of(const Search& search, std::size_t query) {
  return kernels::bits_as<ListHeader>(search.results[query * (std::size_t{search.k} + 1)]);
}

// Likewise. It also adds up the rows that were rescored.
inline std::vector<std::size_t> abandoned_queries(const Search& search, std::uint64_t& rescored) {
  std::vector<std::size_t> abandoned;
  for (std::size_t query = 0; query < search.query_count; ++query) {
    const ListHeader header = header_of(search, query);
    rescored += header.rescored;
    if (header.survivors == kAbandoned) abandoned.push_back(query);
  }
  return abandoned;
}

}  // namespace hrxdb::gpu
