// What a bug report needs to know of a GPU and of its vendor's software.
#pragma once

#include <fmt/format.h>

#include <string>

#include "backend/backend.h"
#include "backend/gpu/resources.h"
#include "backend/gpu/scans.h"

namespace hrxdb::gpu {

inline backend::GpuDetails details_of(int ordinal) {
  hipDeviceProp_t properties{};
  int runtime = 0;
  check(hipSetDevice(ordinal), "select the device");
  check(hipGetDeviceProperties(&properties, ordinal), "query the device");
  check(hipRuntimeGetVersion(&runtime), "query the runtime");

  backend::GpuDetails details{.is_integrated = is_integrated(ordinal)};
#if defined(HRXDB_NVIDIA)
  int driver = 0;
  check(cudaDriverGetVersion(&driver), "query the driver");
  const auto dotted = [](int number) { return fmt::format("{}.{}", number / 1000, number % 1000 / 10); };
  details.architecture = fmt::format("sm_{}{}", properties.major, properties.minor);
  details.runtime = fmt::format("CUDA {}, with a driver for {}", dotted(runtime), dotted(driver));
#else
  details.architecture = properties.gcnArchName;
  details.runtime =
      fmt::format("HIP {}.{}.{}", runtime / 10'000'000, runtime / 100'000 % 100, runtime % 100'000);
#endif
  for (const Scan* scan : present_scans()) details.scans.emplace_back(scan->name);
  return details;
}

}  // namespace hrxdb::gpu
