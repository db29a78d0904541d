// The devices that the primitives are tested on. Schedules and sketches mean nothing to them.
#pragma once

#include <algorithm>
#include <string>
#include <vector>

#include "backend/chain.h"
#include "conformance/variants.h"
#include "search/placement.h"

namespace conformance {

struct DeviceChain {
  std::string device;
  hrxdb::backend::Chain chain;
  bool is_emulated;
};

inline std::vector<DeviceChain> chains() {
  std::vector<DeviceChain> found;
  for (const Variant& variant : variants()) {
    if (std::ranges::count(found, variant.device, &DeviceChain::device) != 0) continue;
    auto placed = hrxdb::place_primitives({.device = variant.device, .threads = 3});
    found.push_back({variant.device, hrxdb::backend::Chain{std::move(placed.primitives)},
                     variant.device.starts_with("emulator")});
  }
  return found;
}

}  // namespace conformance
