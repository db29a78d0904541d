// The arrays of a GpuHits, in the form that is passed to the kernels that write them.
#pragma once

#include <cstdint>

#include "hrxdb/gpu_types.h"

namespace hrxdb::kernels {

struct HitArrays {
  std::uint32_t queries = 0;
  std::uint32_t width = 0;
  std::uint64_t* rows = nullptr;
  float* scores = nullptr;
  std::uint64_t* counts = nullptr;
  GpuStatus* statuses = nullptr;
};

}  // namespace hrxdb::kernels
