#include "hrxdb/devices.h"

#include <utility>

#include "backend/loader.h"
#include "base/module.h"

namespace hrxdb {

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices = backend::devices_of("cpu");
  for (const char* name : backend::kGpuBackends) {
    for (DeviceInfo& device : backend::devices_of(name)) devices.push_back(std::move(device));
  }
  return devices;
}

std::vector<std::string> installed_backends() {
  std::vector<std::string> names{"cpu"};
  for (const char* name : backend::kGpuBackends) {
    if (module_installed(name)) names.emplace_back(name);
  }
  return names;
}

std::string version() { return HRXDB_VERSION; }

}  // namespace hrxdb
