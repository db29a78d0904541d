#include "search/placement.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>
#include <map>
#include <mutex>
#include <optional>
#include <tuple>
#include <utility>

#include "backend/loader.h"
#include "base/errors.h"
#include "base/module.h"
#include "base/thread_pool.h"
#include "store/corpus_impl.h"

namespace hrxdb {
namespace {

// Round figures for a server CPU and a data-centre GPU. Near the break-even point either choice will do.
constexpr double kGpuStartSeconds = 0.5;
constexpr double kUploadBytesPerSecond = 20e9;
constexpr double kGpuProductsPerSecond = 50e12;
constexpr double kThreadProductsPerSecond = 100e9;  // Between AVX2 and VNNI.
constexpr double kThreadBytesPerSecond = 8e9;

// A back end and the ordinal of one of its devices. Without one, the first that is usable.
struct DeviceName {
  std::string backend;
  std::optional<std::size_t> ordinal;
};

DeviceName parse_device(const std::string& text) {
  const std::size_t colon = text.find(':');
  DeviceName name{text.substr(0, colon)};
  bool valid = backend::is_backend(name.backend);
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

backend::Source source_of(const Corpus& corpus) {
  backend::Source source{corpus.impl().blocks(), corpus.rows(), corpus.dims(),
                         std::make_shared<const Corpus>(corpus)};
  for (const Segment& segment : corpus.impl().segments) source.sketches.push_back(segment.sketches);
  return source;
}

// The corpus on that device, loaded now unless another searcher still has it there.
std::shared_ptr<backend::Resident> share_resident(const Corpus& corpus, const std::string& backend_name,
                                                  std::size_t ordinal, const DeviceOptions& options) {
  // A resident keeps its corpus alive, so the address in a live entry cannot have been reused.
  using Key = std::tuple<const Corpus::Impl*, std::string, std::size_t>;
  static std::mutex mutex;
  static std::map<Key, std::weak_ptr<backend::Resident>> residents;

  const std::lock_guard lock{mutex};
  std::erase_if(residents, [](const auto& entry) { return entry.second.expired(); });
  std::weak_ptr<backend::Resident>& known = residents[{&corpus.impl(), backend_name, ordinal}];
  std::shared_ptr<backend::Resident> resident = known.lock();
  if (!resident) {
    resident =
        backend::find_backend(backend_name).load(source_of(corpus), static_cast<int>(ordinal), options);
    known = resident;
  }
  return resident;
}

Placement place_on_cpu(const Corpus& corpus, const DeviceOptions& options) {
  if (corpus.rows() == 0) return {"cpu"};
  return {"cpu", share_resident(corpus, "cpu", 0, options)->make_engine(options)};
}

Placement place_on_module(const Corpus& corpus, const DeviceName& name, const DeviceOptions& options) {
  const std::vector<DeviceInfo> devices = backend::devices_of(name.backend);
  const auto usable =
      std::ranges::find_if(devices, [](const DeviceInfo& info) { return info.problem.empty(); });
  const bool any_usable = usable != devices.end();
  const std::size_t ordinal = name.ordinal.value_or(any_usable ? usable - devices.begin() : 0);
  if (ordinal >= devices.size() && any_usable) {
    throw device_error(fmt::format("cannot use {}:{}: the last such device is {}", name.backend, ordinal,
                                   devices.back().name),
                       "hrxdb-info lists the devices");
  }
  const DeviceInfo& device = devices.at(ordinal < devices.size() ? ordinal : 0);
  if (!device.problem.empty()) {
    throw device_error(fmt::format("cannot use {}: {}", device.name, device.problem), device.hint);
  }
  const std::string placed = fmt::format("{}:{}", name.backend, ordinal);
  if (corpus.rows() == 0) return {placed};
  return {placed, share_resident(corpus, name.backend, ordinal, options)->make_engine(options)};
}

Placement place_on_any_gpu(const Corpus& corpus, const DeviceOptions& options) {
  std::string reasons;
  std::string hint;
  for (const char* name : backend::kGpuBackends) {
    if (!module_installed(name)) continue;
    try {
      return place_on_module(corpus, {name}, options);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDevice) throw;
      reasons += fmt::format("{}{}", reasons.empty() ? "" : "; ", error.what());
      if (hint.empty()) hint = error.hint();
    }
  }
  if (!reasons.empty()) throw device_error(reasons, hint);
  throw device_error("cannot use a GPU: this build has no GPU module",
                     "build hrxdb with nvcc or ROCm's hipcc on the PATH");
}

template <typename Placed, typename Make>
Placed place_without_corpus(const DeviceOptions& options, Make make) {
  const Corpus no_rows = Corpus::from_memory(nullptr, DType::kF32, 0, 1);
  const std::string device = options.device == "auto" ? "cpu" : place(no_rows, options).device;
  const DeviceName name = parse_device(device);
  const auto ordinal = static_cast<int>(name.ordinal.value_or(0));
  return {device, (backend::find_backend(name.backend).*make)(ordinal, options)};
}

}  // namespace

SelectorPlacement place_selector(const DeviceOptions& options) {
  return place_without_corpus<SelectorPlacement>(options, &backend::Backend::make_selector);
}

PrimitivesPlacement place_primitives(const DeviceOptions& options) {
  return place_without_corpus<PrimitivesPlacement>(options, &backend::Backend::make_primitives);
}

std::string chip_of(const std::string& device) {
  const DeviceName name = parse_device(device);
  return backend::find_backend(name.backend).chip(static_cast<int>(name.ordinal.value_or(0)));
}

bool repays_gpu(const Corpus& corpus, const DeviceOptions& options) {
  const double values = static_cast<double>(corpus.rows()) * corpus.dims();
  const double bytes = values * static_cast<double>(value_bytes(corpus.dtype()));
  const double products = values * static_cast<double>(options.expected_queries);
  const double threads = options.threads != 0 ? options.threads : available_threads();

  const double cpu_seconds = (bytes / kThreadBytesPerSecond + products / kThreadProductsPerSecond) / threads;
  const double gpu_seconds =
      kGpuStartSeconds + bytes / kUploadBytesPerSecond + products / kGpuProductsPerSecond;
  return options.expected_queries > 1 && gpu_seconds < cpu_seconds;
}

Placement place(const Corpus& corpus, const DeviceOptions& options) {
  if (options.device == "gpu") return place_on_any_gpu(corpus, options);
  if (options.device != "auto" && options.device != "cpu") {
    return place_on_module(corpus, parse_device(options.device), options);
  }
  if (options.device == "auto" && repays_gpu(corpus, options)) {
    try {
      return place_on_any_gpu(corpus, options);
    } catch (const Error& error) {
      if (error.kind() != ErrorKind::kDevice) throw;
    }
  }
  return place_on_cpu(corpus, options);
}

Placement place(const Corpus& corpus, RowRange /*rows*/, const DeviceOptions& options) {
  return place(corpus, options);
}

}  // namespace hrxdb
