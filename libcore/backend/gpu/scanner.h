// The steps that every kind of search on a GPU shares. None waits for the device, except to check a scan.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "backend/gpu/scan_choice.h"
#include "backend/gpu/workspace.h"

namespace hrxdb::gpu {

class Scanner {
 public:
  // `workspace_bytes` is 0 to choose from what is free.
  Scanner(int ordinal, const DeviceOptions& options, std::uint64_t workspace_bytes);

  [[nodiscard]] Stream& stream() { return stream_; }
  [[nodiscard]] Workspace& workspace() { return workspace_; }
  [[nodiscard]] const Tuning& tuning() const { return tuning_; }

  // Readies a search that has been laid out and given its queries. Only `rows` can be hits.
  void start(Search& search, Metric metric, RowRange rows);
  // The rounds for tiles [begin, end) of the search's range. Valid until the next call.
  const std::vector<Round>& plan(const Search& search, double survivors, std::uint32_t begin,
                                 std::uint32_t end);
  // `group` stands in for the schedule's, if that has none.
  void scan(const Search& search, Round round, std::uint32_t group = 0);
  // Checks each kernel that scan() could take for up to so many queries, so that it need never wait to.
  void check_scans(unsigned bits, std::uint32_t query_count);
  // All that follows a round's scan in an exact search.
  void rescore(const Search& search, Round round, bool more_rounds);
  // Rescores the candidates that the rounds have left, and sorts.
  void close(const Search& search);
  // Puts the best k hits of each query into the results, in order.
  void sort(const Search& search);

  [[nodiscard]] std::vector<std::string> schedules(std::size_t query_count) const;
  [[nodiscard]] std::optional<backend::KernelResources> scan_resources() const;

 protected:
  void report_scans(SearchStats& stats) const;

 private:
  const Tuning tuning_;
  Stream stream_;
  const ScanChoice choice_;

  Workspace workspace_;
  std::vector<Round> rounds_;

  const Scan* last_scan_ = nullptr;
  unsigned last_bits_ = 16;
  Launched last_launch_;
};

}  // namespace hrxdb::gpu
