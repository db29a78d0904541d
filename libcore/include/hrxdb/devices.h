// What this installation can search on.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "hrxdb/export.h"

namespace hrxdb {

struct DeviceInfo {
  std::string name;         // As DeviceOptions::device takes it: "cpu", "cuda:0"; "hip" if none was found.
  std::string description;  // The chip.
  std::uint64_t memory_bytes = 0;
  std::string problem;  // Why it cannot be used, or empty.
  std::string hint;     // The cure for the problem, or empty.
};

// The CPU, then each GPU back end's devices or the reason why it has none. Starts the GPU drivers.
HRXDB_API std::vector<DeviceInfo> list_devices();

// The back ends that are installed, such as "cpu" and "cuda". Loads none of them.
HRXDB_API std::vector<std::string> installed_backends();

HRXDB_API std::string version();

}  // namespace hrxdb
