#include "backend/cpu/cpu_backend.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <utility>

#include "backend/byte_rows.h"
#include "backend/cpu/assigner.h"
#include "backend/cpu/bit_engine.h"
#include "backend/cpu/engine.h"
#include "backend/cpu/list_scanner.h"
#include "backend/cpu/primitives.h"
#include "backend/cpu/selector.h"
#include "base/allowance.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::backend {
namespace {

std::string chip_name() {
  std::ifstream file{"/proc/cpuinfo"};
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

class CpuBackend final : public Backend {
 public:
  [[nodiscard]] int device_count() override { return 1; }

  [[nodiscard]] DeviceInfo device(int /*ordinal*/) override {
    return {.name = "cpu",
            .description = fmt::format("{}, {}, {}", chip_name(), counted(available_threads(), "thread"),
                                       kernels::cpu::supported_kernels().front()->name),
            .memory_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE))};
  }

  [[nodiscard]] std::string chip(int /*ordinal*/) override { return chip_name(); }

  [[nodiscard]] std::uint64_t free_bytes(int /*ordinal*/) override { return available_memory_bytes(); }

  // Only the rows of mapped files can be left out of memory, so only they count.
  [[nodiscard]] Footprint footprint(const Source& source, const DeviceOptions& options) override {
    std::uint64_t mapped_bytes = 0;
    for (const RowBlock& segment : source.segments) {
      if (segment.file != nullptr) mapped_bytes += segment.rows * segment.stride_bytes;
    }
    const cpu::Plan plan{source.dims, {.schedule = options.schedule}};
    return {kernels::ceil_div(mapped_bytes, source.rows), plan.least_bytes};
  }

  std::shared_ptr<Resident> load(Source source, int /*ordinal*/, const DeviceOptions& options) override {
    return load_in_any_form(std::move(source), options, [](Source rows, Form form, const DeviceOptions&) {
      return form == Form::kBits ? cpu::load_bits(std::move(rows))
                                 : std::make_shared<cpu::CpuResident>(std::move(rows));
    });
  }

  std::unique_ptr<Selector> make_selector(int /*ordinal*/, const DeviceOptions& options) override {
    return cpu::make_selector(options);
  }

  std::unique_ptr<Primitives> make_primitives(int /*ordinal*/, const DeviceOptions& options) override {
    return cpu::make_primitives(options.threads);
  }

  std::unique_ptr<Assigner> make_assigner(Source source, Metric metric, int /*ordinal*/,
                                          const DeviceOptions& options) override {
    return cpu::make_assigner(std::move(source), metric, options);
  }

  std::unique_ptr<ListScanner> make_list_scanner(const InvertedLists& lists, const Source& corpus,
                                                 int /*ordinal*/, const DeviceOptions& options) override {
    return cpu::make_list_scanner(lists, corpus.dims, options);
  }
};

}  // namespace

Backend& cpu_backend() {
  static CpuBackend backend;
  return backend;
}

}  // namespace hrxdb::backend
