// Scans the lists of an IVF index as cells (kernels/gpu/cells.h), in rounds. Both types of index share this.
#pragma once

#include <cstdint>

#include "backend/gpu/host_scanner.h"
#include "backend/list_scanner.h"

namespace hrxdb::gpu {

enum class Pace : std::uint8_t {
  kRough,    // It stops at the seeds.
  kUsual,    // It abandons a query whose candidates do not fit.
  kCareful,  // Its rounds are so small that they always do.
};

class ListRounds {
 public:
  // The scanner must outlive it.
  ListRounds(const backend::InvertedLists& lists, Scanner& scanner);

  void set_product_codes(const ProductCodes& products) { visits_.products = products; }
  // Queues all the rounds of a search that has been started. They take all the ranks of `probing`.
  void queue(Search search, Probing probing, Pace pace);

  // How many queries one search may have, if each has so many probes.
  static std::size_t most_queries(std::uint64_t workspace_bytes, std::size_t probes_each);
  [[nodiscard]] std::uint32_t lists() const { return visits_.cells; }
  [[nodiscard]] std::size_t index_bytes() const {
    return starts_.bytes() + members_.bytes() + counters_.bytes();
  }
  [[nodiscard]] std::size_t workspace_bytes() const { return visitors_.bytes(); }

 private:
  void queue_seeds(const Search& search, Probing probing, Next next);
  void queue_small_rounds(const Search& search, Probing probing);
  void queue_round(const Search& search, const Probing& probing, RowRun places);
  [[nodiscard]] CellVisits visits_for(const Probing& probing) const;
  void scan(const Search& search, const Probing& probing, const CellVisits& visits, Nominees nominees) const;

  Scanner& scanner_;
  DeviceBuffer starts_, members_, counters_, visitors_;
  CellVisits visits_;
  double mean_list_;
  std::uint32_t longest_list_ = 1;
};

}  // namespace hrxdb::gpu
