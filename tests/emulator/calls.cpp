#include "calls.h"

#include <cstdio>
#include <cstdlib>
#include <string>
#include <utility>

#include "base/module.h"
#include "state.h"

namespace emulator {
namespace {

thread_local hipError_t last_error = hipSuccess;

int number_in(const char* variable, int otherwise) {
  const char* text = std::getenv(variable);
  return text != nullptr ? std::stoi(text) : otherwise;
}

}  // namespace

State& state() {
  static State only{.rocm_version = number_in("HRXDB_EMULATOR_ROCM", kRocmVersion),
                    .failing_call = static_cast<std::uint64_t>(number_in("HRXDB_EMULATOR_FAILING_CALL", 0))};
  return only;
}

bool has_fault(std::string_view name) {
  const char* fault = std::getenv("HRXDB_EMULATOR_FAULT");
  return fault != nullptr && name == fault;
}

hipError_t begin_call() {
  if (++state().calls != state().failing_call) return hipSuccess;
  if (std::getenv("HRXDB_EMULATOR_FAILING_CALL") != nullptr)
    std::fputs("emulator: this call fails\n", stderr);
  return state().fails_for_memory ? hipErrorOutOfMemory : hipErrorUnknown;
}

hipError_t end_call(hipError_t status) {
  if (status != hipSuccess || state().rocm_version < 7) last_error = status;
  return status;
}

}  // namespace emulator

hipError_t hipGetLastError() { return std::exchange(emulator::last_error, hipSuccess); }

const char* hipGetErrorString(hipError_t status) {
  constexpr const char* kNames[] = {"no error",
                                    "out of memory",
                                    "no device",
                                    "no kernel image for the device",
                                    "not ready",
                                    "invalid argument",
                                    "invalid configuration argument",
                                    "unknown error"};
  return kNames[status];
}

HRXDB_MODULE_ENTRY emulator::State* hrxdb_emulator_state() { return &emulator::state(); }
