// GpuHits, as the kernels that write them see them.
#pragma once

#include <cstdint>

#include "hrxdb/gpu.h"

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
