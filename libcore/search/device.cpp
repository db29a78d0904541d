// Parses device names, loads GPU modules, and tracks which rows are already loaded on each device.
#include "search/device.h"

#include <fmt/format.h>
#include <pthread.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>

#include "base/errors.h"
#include "base/module.h"
#include "base/thread_pool.h"

namespace hrxdb {
namespace {

bool is_backend(const std::string& name) {
  if (name == "cpu" || std::ranges::find(kGpuBackends, name) != kGpuBackends.end()) return true;
  // Allow only letters and digits, because the name becomes part of a module's path.
  const bool plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789") == std::string::npos;
  return plain && module_installed(name);
}

backend::Backend& find_backend(const std::string& name) {
  if (name == "cpu") return backend::cpu_backend();
  const ModuleSymbol entry = load_module(name, backend::kModuleEntryName);
  if (entry.address == nullptr) throw device_error(entry.problem, entry.hint);
  return *reinterpret_cast<backend::ModuleEntry*>(entry.address)(thread_pool());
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

// A parsed name such as "cuda:1". Without an ordinal, it means the back end's first usable device.
struct DeviceName {
  std::string backend;
  std::optional<std::uint16_t> ordinal;
};

DeviceName parse_device(const std::string& text) {
  const std::size_t colon = text.find(':');
  DeviceName name{text.substr(0, colon)};
  bool valid = is_backend(name.backend);
  if (colon != std::string::npos) {
    const char* end = text.data() + text.size();
    const auto parsed = std::from_chars(text.data() + colon + 1, end, name.ordinal.emplace());
    valid = valid && name.backend != "cpu" && parsed.ec == std::errc{} && parsed.ptr == end;
  }
  if (!valid) {
    throw usage_error(
        fmt::format("the device is \"{}\", but auto, cpu, gpu, cuda[:N] or hip[:N] is expected", text));
  }
  return name;
}

Device find_in_module(const DeviceName& name) {
  const int first = name.ordinal.value_or(0);
  const int last = name.ordinal ? first : device_count_of(name.backend) - 1;
  for (int ordinal = first; ordinal <= last; ++ordinal) {
    if (!device_of(name.backend, ordinal).problem.empty()) continue;
    return {fmt::format("{}:{}", name.backend, ordinal), &find_backend(name.backend), ordinal,
            Speed::of_gpu()};
  }
  const DeviceInfo device = device_of(name.backend, first);
  throw device_error(fmt::format("cannot use {}: {}", device.name, device.problem), device.hint);
}

Device find_any_gpu() {
  std::string reasons;
  std::string hint;
  for (const char* name : kGpuBackends) {
    if (!module_installed(name)) continue;
    try {
      return find_in_module({name});
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDevice) throw;
      reasons += fmt::format("{}{}", reasons.empty() ? "" : "; ", error.what());
      if (hint.empty()) hint = error.hint();
    }
  }
  if (!reasons.empty()) throw device_error(reasons, hint);
  throw device_error(
      "cannot use a GPU: no GPU module is installed",
      "add the package hrxdb-cuda or hrxdb-hip, or build hrxdb with nvcc or hipcc on the PATH");
}

// The loaded rows, keyed by the Source's owner, first row and row count, and the device's name. A Resident
// keeps its owner alive, so the address in a live entry cannot have been reused.
using ResidentKey = std::tuple<const void*, std::uint64_t, std::uint64_t, std::string>;
std::mutex residents_mutex;
std::map<ResidentKey, std::weak_ptr<backend::Resident>> residents;

// A child must not inherit the mutex from a thread that it does not have.
std::unique_lock<std::mutex> lock_residents() {
  constexpr auto kUnlock = [] { residents_mutex.unlock(); };
  [[maybe_unused]] static const int registered =
      ::pthread_atfork([] { residents_mutex.lock(); }, kUnlock, kUnlock);
  return std::unique_lock{residents_mutex};
}

// The caller holds the mutex.
std::weak_ptr<backend::Resident>& resident_of(const backend::Source& source, const Device& device) {
  std::erase_if(residents, [](const auto& entry) { return entry.second.expired(); });
  return residents[{source.owner.get(), source.first_row, source.rows, device.name}];
}

}  // namespace

Speed Speed::of_cpu(unsigned threads) {
  const double count = threads_for(threads);
  return {0.5e-3, 8e9 * count, 100e9 * count};  // Between AVX2 and VNNI.
}

Speed Speed::of_gpu() { return {20e-3, 2e12, 200e12}; }

double Speed::pass_seconds(double rows, double dims, double queries) const {
  return rows * dims * (sizeof(std::uint16_t) / bytes_per_second + queries / products_per_second);
}

Device Device::cpu(unsigned threads) { return {"cpu", &backend::cpu_backend(), 0, Speed::of_cpu(threads)}; }

std::shared_ptr<backend::Resident> Device::load(const backend::Source& source,
                                                const DeviceOptions& options) const {
  const std::unique_lock lock = lock_residents();
  std::weak_ptr<backend::Resident>& known = resident_of(source, *this);
  std::shared_ptr<backend::Resident> resident = known.lock();
  if (!resident) known = resident = backend->load(source, ordinal, options);
  return resident;
}

std::shared_ptr<backend::Resident> Device::loaded(const backend::Source& source) const {
  const std::unique_lock lock = lock_residents();
  return resident_of(source, *this).lock();
}

std::vector<Device> find_devices(const std::string& names, unsigned threads) {
  std::vector<Device> devices;
  for (std::size_t begin = 0; begin <= names.size();) {
    const std::size_t end = std::min(names.find(',', begin), names.size());
    const std::string name = names.substr(begin, end - begin);
    devices.push_back(name == "cpu"   ? Device::cpu(threads)
                      : name == "gpu" ? find_any_gpu()
                                      : find_in_module(parse_device(name)));
    begin = end + 1;
  }
  return devices;
}

std::vector<DeviceInfo> devices_of(const std::string& backend_name) {
  std::vector<DeviceInfo> devices{device_of(backend_name, 0)};
  for (int ordinal = 1; ordinal < device_count_of(backend_name); ++ordinal) {
    devices.push_back(device_of(backend_name, ordinal));
  }
  return devices;
}

}  // namespace hrxdb
