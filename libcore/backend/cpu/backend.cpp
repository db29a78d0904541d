// Describes the CPU as a device, estimates the memory that a corpus needs on it, and loads corpora.
#include "backend/cpu/backend.h"

#include <fmt/format.h>
#include <unistd.h>

#include <fstream>
#include <string>
#include <utility>

#include "backend/byte_rows.h"
#include "backend/cpu/plan.h"
#include "base/allowance.h"
#include "base/text.h"

namespace hrxdb::backend {
namespace cpu {

int CpuBackend::device_count() { return 1; }

DeviceInfo CpuBackend::device(int ordinal) {
  return {.name = "cpu",
          .description = fmt::format("{}, {}, {}", chip(ordinal), counted(available_threads(), "thread"),
                                     cpu_instruction_set({})),
          .memory_bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE))};
}

std::string CpuBackend::chip(int /*ordinal*/) {
  std::ifstream file{"/proc/cpuinfo"};
  for (std::string line; std::getline(file, line);) {
    const std::size_t colon = line.find(": ");
    if (line.starts_with("model name") && colon != std::string::npos) return line.substr(colon + 2);
  }
  return "CPU";
}

std::uint64_t CpuBackend::free_bytes(int /*ordinal*/) { return available_memory_bytes(); }

// Only rows in mapped files count, because only they can be left out of memory to meet a budget.
Footprint CpuBackend::footprint(const Source& source, const DeviceOptions& options) {
  std::uint64_t mapped_bytes = 0;
  for (const RowBlock& segment : source.stored_values()) {
    if (segment.file != nullptr) mapped_bytes += segment.rows * segment.stride_bytes;
  }
  const Plan plan{source.dims, {.schedule = options.schedule}};
  return {kernels::ceil_div(mapped_bytes, source.rows), plan.least_bytes};
}

std::shared_ptr<Resident> CpuBackend::load(Source source, int /*ordinal*/, const DeviceOptions& options) {
  if (!source.documents.empty()) return std::make_shared<CpuResident>(std::move(source));
  return load_for_any_metric(std::move(source), options,
                             [](Source rows, Encoding encoding, const DeviceOptions&) {
                               return std::make_shared<CpuResident>(std::move(rows), encoding);
                             });
}

}  // namespace cpu

Backend& cpu_backend() {
  static cpu::CpuBackend backend;
  return backend;
}

std::string_view cpu_instruction_set(const std::string& schedule) {
  return cpu::Plan{1, {.schedule = schedule}}.kernels->name;
}

}  // namespace hrxdb::backend
