// Where the sign codes are scanned: on the devices that were named or, under `auto`, on the CPU for single
// queries and small batches, and on a GPU for the rest.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>

#include "search/placement.h"

namespace hrxdb::index::binary {

class CodeScanner {
 public:
  // `gpu_name` is the device that `auto` may turn to.
  CodeScanner(backend::Source codes, DeviceOptions options, std::string gpu_name = "gpu");

  backend::Engine& engine_for(std::size_t query_count);

  [[nodiscard]] std::size_t preferred_batch() const;
  // Of the engine that was used last.
  void report(SearchStats& stats) const;

 private:
  [[nodiscard]] Placement place_on(const std::string& names) const;
  [[nodiscard]] double saving_seconds(std::uint64_t query_count) const;
  void try_gpu();

  const backend::Source codes_;
  DeviceOptions options_;
  const std::string gpu_name_;
  Placement first_;  // Under `auto`, the CPU.
  Placement gpu_;
  bool may_start_gpu_;
  double missed_seconds_ = 0;  // For want of a GPU.
  const Placement* last_ = &first_;
};

}  // namespace hrxdb::index::binary
