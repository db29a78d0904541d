#include "backend/loader.h"

#include <algorithm>

#include "backend/cpu/cpu_backend.h"
#include "base/errors.h"
#include "base/module.h"

namespace hrxdb::backend {

bool is_backend(const std::string& name) {
  if (name == "cpu" || std::ranges::find(kGpuBackends, name) != kGpuBackends.end()) return true;
  // The name becomes part of a path.
  const bool plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == std::string::npos;
  return plain && module_installed(name);
}

Backend& find_backend(const std::string& name) {
  if (name == "cpu") return cpu_backend();
  const ModuleSymbol entry = load_module(name, kModuleEntryName);
  if (entry.address == nullptr) throw device_error(entry.problem, entry.hint);
  return *reinterpret_cast<ModuleEntry*>(entry.address)(thread_pool());
}

DeviceInfo device_of(const std::string& name, int ordinal) {
  try {
    return find_backend(name).device(ordinal);
  } catch (const Error& error) {
    return {.name = name, .problem = error.what(), .hint = error.hint()};
  }
}

int device_count_of(const std::string& name) {
  try {
    return find_backend(name).device_count();
  } catch (const Error&) {
    return 0;
  }
}

std::vector<DeviceInfo> devices_of(const std::string& name) {
  std::vector<DeviceInfo> devices{device_of(name, 0)};
  for (int ordinal = 1; ordinal < device_count_of(name); ++ordinal) {
    devices.push_back(device_of(name, ordinal));
  }
  return devices;
}

}  // namespace hrxdb::backend
