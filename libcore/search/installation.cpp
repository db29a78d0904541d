// The public functions that describe this installation: its devices, back ends and version.
#include "hrxdb/devices.h"

#include <utility>

#include "base/module.h"
#include "search/device.h"

namespace hrxdb {

std::vector<DeviceInfo> list_devices() {
  std::vector<DeviceInfo> devices = devices_of("cpu");
  for (const char* name : kGpuBackends) {
    for (DeviceInfo& device : devices_of(name)) devices.push_back(std::move(device));
  }
  return devices;
}

std::vector<std::string> installed_backends() {
  std::vector<std::string> names{"cpu"};
  for (const char* name : kGpuBackends) {
    if (module_installed(name)) names.emplace_back(name);
  }
  return names;
}

std::string version() { return HRXDB_VERSION; }

}  // namespace hrxdb
