// Declares --device, --threads, --memory, --sketch and --schedule.
#include "cli/device_args.h"

#include "base/names.h"
#include "base/thread_pool.h"

namespace hrxdb::cli {
namespace {

Value sketch(Sketch& target) {
  const auto store = [&target](const std::string& name) { target = parse_sketch(name).value_or(target); };
  return choice_with(store, {"auto", "4", "8", "none"});
}

}  // namespace

void declare_threads(Tool& tool, unsigned* target) {
  const auto store = [target](std::uint64_t threads) {
    limit_threads(static_cast<unsigned>(threads));
    if (target != nullptr) *target = static_cast<unsigned>(threads);
  };
  tool.option("--threads N", count_with(store, 1, kMaxThreads),
              "Number of worker threads (default: one per available CPU)");
}

void declare_device(Tool& tool, DeviceOptions& options, std::vector<std::string>* schedules) {
  options.warn = tool.warning_handler();
  tool.section("Device");
  tool.option("--device NAME", device(options.device),
              "Where to run: auto (the default), cpu, gpu, cuda[:N], hip[:N], or a comma-separated list")
      .environment = "HRXDB_DEVICE";
  declare_threads(tool, &options.threads);
  tool.option("--memory SIZE", size(options.memory_bytes), "Memory budget per device, such as 512M");
  tool.option(
      "--sketch BITS", sketch(options.sketch),
      "Bits per value of the quantized rows that speed up the scan; never changes results (default: auto)");
  Option& schedule =
      tool.option("--schedule LIST", text(options.schedule), "Kernel tuning parameters, as NAME=VALUE,...");
  if (schedules == nullptr) return;
  schedule.help += "; repeat the option to compare several, with '' for the defaults";
  schedule.value.repeat = Value::Repeat::kCollect;
  schedule.value.store = [schedules](const std::string& list) {
    schedules->push_back(list);
    return true;
  };
}

}  // namespace hrxdb::cli
