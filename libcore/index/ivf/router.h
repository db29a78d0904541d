// Chooses each query's lists, by an exact search of the centroids.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "base/thread_pool.h"
#include "index/ivf/sections.h"
#include "search/device.h"

namespace hrxdb::index::ivf {

// Options for one of the two exact engines beside an index on a GPU. Each has an eighth of a given budget,
// but never too little for one query, so that a budget that holds the index will do.
DeviceOptions beside_index(DeviceOptions options, std::uint32_t dims);

class Router {
 public:
  Router(const Sections& sections, const Device& device, const DeviceOptions& options, Parallel& parallel);

  // All but the depth. Valid until the next call.
  backend::ListBatch route(const backend::Batch& batch, std::size_t probes);

 private:
  backend::Engine& engine(unsigned thread);
  void route_query(const backend::Batch& batch, std::size_t query);

  const Sections& sections_;
  const std::uint32_t dims_;
  Parallel& parallel_;
  // Centroids are too few to split among threads, so on the CPU the threads split the queries instead.
  const bool engine_per_thread_;
  DeviceOptions options_;
  std::shared_ptr<backend::Resident> centroids_;
  std::vector<std::unique_ptr<backend::Engine>> engines_{parallel_.size()};
  std::vector<double> lengths_;  // Of the centroids.
  double reach_ = 0;             // The most that a codeword's magnitudes add up to.

  std::vector<Hit> hits_;
  std::vector<std::uint64_t> counts_;
  std::vector<kernels::Probe> probes_;
  std::vector<kernels::TableScale> scales_;
};

}  // namespace hrxdb::index::ivf
