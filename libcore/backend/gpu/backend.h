// The GPU back end. One source is built into a module for CUDA, for HIP and for the tests' emulator.
#pragma once

#include <memory>

#include "backend/backend.h"
#include "backend/stream_api.h"

namespace hrxdb::gpu {

// Each make_ function, and load_sketch(), is defined in the file of the thing that it makes.
class GpuBackend final : public backend::Backend {
 public:
  int device_count() override;
  DeviceInfo device(int ordinal) override;
  std::string chip(int ordinal) override;
  std::uint64_t free_bytes(int ordinal) override;
  backend::Footprint footprint(const backend::Source& source, const DeviceOptions& options) override;
  std::shared_ptr<backend::Resident> load(backend::Source source, int ordinal,
                                          const DeviceOptions& options) override;
  std::shared_ptr<backend::Resident> load_copy(const backend::Source& source,
                                               std::span<const std::uint64_t> wanted, int ordinal,
                                               const DeviceOptions& options) override;
  std::unique_ptr<backend::Nominator> load_sketch(const backend::Source& source, backend::Encoding sketch,
                                                  int ordinal, const DeviceOptions& options) override;
  std::shared_ptr<void> recycle_memory(int ordinal) override;
  std::shared_ptr<backend::StreamApi> make_stream_api(int ordinal) override;
  std::unique_ptr<backend::Selector> make_selector(int ordinal, const DeviceOptions& options) override;
  std::unique_ptr<backend::Primitives> make_primitives(int ordinal, const DeviceOptions& options) override;
  std::unique_ptr<backend::Assigner> make_assigner(backend::Source source,
                                                   std::shared_ptr<backend::Resident> loaded, Metric metric,
                                                   int ordinal, const DeviceOptions& options) override;
  std::unique_ptr<backend::Joiner> make_joiner(const backend::JoinRule& rule,
                                               std::shared_ptr<backend::Resident> members, int ordinal,
                                               const DeviceOptions& options) override;
  std::unique_ptr<backend::ListScanner> make_list_scanner(const backend::InvertedLists& lists,
                                                          const backend::IndexedRows& corpus, int ordinal,
                                                          const DeviceOptions& options) override;
  backend::GpuDetails gpu_details(int ordinal) override;
};

std::unique_ptr<backend::ListScanner> make_flat_scanner(const backend::InvertedLists& lists,
                                                        const backend::IndexedRows& corpus, int ordinal,
                                                        const DeviceOptions& options);

// The budget in the options is for the workspace alone.
std::unique_ptr<backend::StreamSearcher> make_stream_searcher(
    std::span<const backend::StreamSegment> segments, std::uint32_t dims, int ordinal,
    const DeviceOptions& options);
std::unique_ptr<backend::StreamPrimitives> make_stream_primitives(int ordinal);

}  // namespace hrxdb::gpu
