// The entry point of a GPU module: finds the devices, and loads corpora onto them.
#include "base/module.h"

#include <fmt/format.h>

#include <utility>

#include "backend/backend.h"
#include "backend/gpu/assigner.h"
#include "backend/gpu/details.h"
#include "backend/gpu/direct.h"
#include "backend/gpu/list_scanner.h"
#include "backend/gpu/nominator.h"
#include "backend/gpu/primitives.h"
#include "backend/gpu/resident.h"
#include "backend/gpu/selector.h"
#include "base/errors.h"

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

class Backend final : public backend::Backend {
 public:
  int device_count() override {
    DeviceInfo none;
    return count_devices(none);
  }

  DeviceInfo device(int ordinal) override {
    DeviceInfo none;
    const int count = count_devices(none);
    if (count == 0) return none;
    if (ordinal < count) return describe(ordinal);
    return {.name = fmt::format("{}:{}", kBackendName, ordinal),
            .problem = fmt::format("the last such device is {}:{}", kBackendName, count - 1),
            .hint = "hrxdb-info lists the devices"};
  }

  std::string chip(int ordinal) override { return describe(ordinal).description; }

  std::uint64_t free_bytes(int ordinal) override {
    check(hipSetDevice(ordinal), "select the device");
    return free_device_bytes();
  }

  backend::Footprint footprint(const backend::Source& source, const DeviceOptions& options) override {
    const std::uint64_t row_bytes = RowBytes{source, backend::form_for(options.expected_metric)}.total();
    return {row_bytes,
            least_workspace_bytes(source.dims) + 2 * row_bytes * kTileRows,
            kMaxRows,
            {sketch_row_bytes(rows_shape(source), 4), sketch_row_bytes(rows_shape(source), 8)}};
  }

  std::shared_ptr<backend::Resident> load(backend::Source source, int ordinal,
                                          const DeviceOptions& options) override {
    return load_in_any_form(std::move(source), options,
                            [ordinal](backend::Source rows, backend::Form form, const DeviceOptions& given) {
                              return std::make_shared<Resident>(std::move(rows), form, ordinal, given);
                            });
  }

  std::unique_ptr<backend::Nominator> load_sketch(const backend::Source& source, unsigned bits, int ordinal,
                                                  const DeviceOptions& options) override {
    return make_nominator(source, bits, ordinal, options);
  }

  std::shared_ptr<void> recycle_memory(int ordinal) override { return recycle_blocks(ordinal); }

  std::shared_ptr<backend::Direct> make_direct(int ordinal) override { return gpu::make_direct(ordinal); }

  std::unique_ptr<backend::Selector> make_selector(int ordinal, const DeviceOptions& options) override {
    return gpu::make_selector(ordinal, options);
  }

  std::unique_ptr<backend::Primitives> make_primitives(int ordinal,
                                                       const DeviceOptions& /*options*/) override {
    return gpu::make_primitives(ordinal);
  }

  std::unique_ptr<backend::Assigner> make_assigner(backend::Source source, Metric metric, int ordinal,
                                                   const DeviceOptions& options) override {
    return gpu::make_assigner(std::move(source), metric, ordinal, options);
  }

  std::unique_ptr<backend::ListScanner> make_list_scanner(const backend::InvertedLists& lists,
                                                          const backend::Source& corpus, int ordinal,
                                                          const DeviceOptions& options) override {
    return gpu::make_list_scanner(lists, corpus, ordinal, options);
  }

  backend::GpuDetails gpu_details(int ordinal) override { return details_of(ordinal); }
};

}  // namespace
}  // namespace hrxdb::gpu

HRXDB_MODULE_ENTRY hrxdb::backend::Backend* hrxdb_backend_v2(hrxdb::ThreadPool& pool) {
  hrxdb::share_thread_pool(pool);
  static hrxdb::gpu::Backend backend;
  return &backend;
}
