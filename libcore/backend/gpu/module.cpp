// The entry point of a GPU module: finds the devices, and loads corpora onto them.
#include <fmt/format.h>

#include <utility>

#include "backend/backend.h"
#include "backend/gpu/backend.h"
#include "backend/gpu/document_resident.h"
#include "backend/gpu/resident.h"
#include "backend/gpu/scans.h"
#include "base/errors.h"
#include "base/module.h"

namespace hrxdb::gpu {
namespace {

// Notes why the device cannot be used, if `status` is a failure, and returns whether it was.
bool failed(hipError_t status, const char* problem, const char* hint, DeviceInfo& device) {
  if (succeeded(status)) return false;
  device.problem = fmt::format("{}: {}", problem, hipGetErrorString(status));
  device.hint = hint;
  return true;
}

// 0 if there are none, and then `none` says why.
int count_devices(DeviceInfo& none) {
  int count = 0;
  hipError_t status = hipGetDeviceCount(&count);
  if (status == hipSuccess && count == 0) status = hipErrorNoDevice;
  none.name = kBackendName;
  return failed(status, "no GPU found", kDriverHint, none) ? 0 : count;
}

DeviceInfo describe(int ordinal) {
  DeviceInfo device{.name = fmt::format("{}:{}", kBackendName, ordinal)};
  hipDeviceProp_t properties{};
  if (failed(hipGetDeviceProperties(&properties, ordinal), "cannot query it", kDriverHint, device))
    return device;
  device.description = properties.name;
  device.memory_bytes = properties.totalGlobalMem;
  if (failed(hipSetDevice(ordinal), "cannot start it", kDriverHint, device)) return device;
  failed(probe_kernels(), "this build has no code that runs on it", kArchitectureHint, device);
  return device;
}

}  // namespace

int GpuBackend::device_count() {
  DeviceInfo none;
  return count_devices(none);
}

DeviceInfo GpuBackend::device(int ordinal) {
  DeviceInfo none;
  const int count = count_devices(none);
  if (count == 0) return none;
  if (ordinal < count) return describe(ordinal);
  return {.name = fmt::format("{}:{}", kBackendName, ordinal),
          .problem = fmt::format("the last such device is {}:{}", kBackendName, count - 1),
          .hint = "hrxdb-info lists the devices"};
}

std::string GpuBackend::chip(int ordinal) { return describe(ordinal).description; }

std::uint64_t GpuBackend::free_bytes(int ordinal) {
  check(hipSetDevice(ordinal), "select the device");
  return free_device_bytes();
}

backend::Footprint GpuBackend::footprint(const backend::Source& source, const DeviceOptions& options) {
  if (!source.documents.empty()) return DocumentResident::footprint(source);
  const std::uint64_t row_bytes = RowBytes{source, kernels::encoding_for(options.expected_metric)}.total();
  backend::Footprint needs{row_bytes, least_workspace_bytes(source.dims) + 2 * row_bytes * kTileRows,
                           kMaxRows};
  for (const Encoding sketch : kernels::kSketches)
    needs.sketch_row_bytes[sketch] = sketch_row_bytes(rows_shape(source), sketch);
  return needs;
}

std::shared_ptr<backend::Resident> GpuBackend::load(backend::Source source, int ordinal,
                                                    const DeviceOptions& options) {
  if (!source.documents.empty()) return std::make_shared<DocumentResident>(source, ordinal, options);
  return load_for_any_metric(std::move(source), options,
                             [ordinal](backend::Source rows, Encoding encoding, const DeviceOptions& given) {
                               return std::make_shared<GpuResident>(std::move(rows), encoding, ordinal,
                                                                    given);
                             });
}

std::shared_ptr<backend::Resident> GpuBackend::load_copy(const backend::Source& source,
                                                         std::span<const std::uint64_t> wanted, int ordinal,
                                                         const DeviceOptions& options) {
  // The upload picks the rows out as it goes, so the host needs no copy of its own.
  return std::make_shared<GpuResident>(source, kernels::encoding_for(options.expected_metric), ordinal,
                                       options, std::vector(wanted.begin(), wanted.end()));
}

std::shared_ptr<void> GpuBackend::recycle_memory(int ordinal) { return recycle_blocks(ordinal); }

backend::GpuDetails GpuBackend::gpu_details(int ordinal) {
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
  for (const GpuScan* scan : present_scans()) {
    details.scans.push_back({.name = std::string{scan->name}, .assigns = scan->is_tiled()});
    for (const kernels::EncodingInfo& entry : kernels::kEncodings) {
      if (!entry.is_head() && scan->reads(entry.encoding))
        details.scans.back().encodings.push_back(entry.encoding);
    }
  }
  return details;
}

}  // namespace hrxdb::gpu

HRXDB_MODULE_ENTRY hrxdb::backend::Backend* hrxdb_backend_v2(hrxdb::ThreadPool& pool) {
  hrxdb::share_thread_pool(pool);
  static hrxdb::gpu::GpuBackend backend;
  return &backend;
}
