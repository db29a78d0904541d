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
              "CPU threads (default: all that the process may use)");
}

DeviceArgs::DeviceArgs(Tool& tool, std::vector<std::string>* schedules) {
  options.warn = tool.warning_handler();
  tool.section("Device");
  tool.option("--device NAME", device(options.device),
              "auto (the default), cpu, gpu, cuda[:N] or hip[:N], or several with commas between")
      .environment = "HRXDB_DEVICE";
  declare_threads(tool, &options.threads);
  tool.option("--memory SIZE", size(options.memory_bytes), "The budget for working memory, such as 512M");
  tool.option("--sketch BITS", sketch(options.sketch), "Which compact codes the scan reads (default: auto)");
  Option& schedule =
      tool.option("--schedule LIST", text(options.schedule), "Kernel tuning, as NAME=VALUE,...");
  if (schedules == nullptr) return;
  schedule.help += "; repeat it to try several, with '' for the default";
  schedule.value.repeat = Value::Repeat::kCollect;
  schedule.value.store = [schedules](const std::string& list) {
    schedules->push_back(list);
    return true;
  };
}

}  // namespace hrxdb::cli
