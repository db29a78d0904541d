// Finds back ends by name.
#pragma once

#include <array>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace hrxdb::backend {

// The modules that "gpu" and "auto" try, in this order. Any other module loads only when it is named.
inline constexpr std::array kGpuBackends{"cuda", "hip"};

// Whether the name is one of a back end, be it installed or only known.
bool is_backend(const std::string& name);

// Throws a device error if its module is missing or does not load.
Backend& find_backend(const std::string& name);

// As the back end's, or why its module did not load.
DeviceInfo device_of(const std::string& name, int ordinal);
int device_count_of(const std::string& name);

// Starts them all, which takes a quarter of a second each. With none, one entry gives the problem.
std::vector<DeviceInfo> devices_of(const std::string& name);

}  // namespace hrxdb::backend
