#include "bench/self_test/self_test.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/errors.h"
#include "base/stopwatch.h"
#include "bench/self_test/jobs.h"
#include "bench/self_test/speed.h"
#include "cli/tool.h"
#include "hrxdb/devices.h"
#include "search/device.h"

namespace hrxdb::self_test {
namespace {

using Json = nlohmann::ordered_json;

// The full sample has a batch for each kernel of each scan, and rows enough for several rounds. A device that
// multiplies more slowly than kSlowProductsPerSecond, as an emulated one does, would take many minutes over
// it.
const SampleSize kFullSample{20'000, 200, {1, 2, 3, 30, 60, 120, 300}};
const SampleSize kSmallSample{300, 72, {1, 9}};
constexpr double kSlowProductsPerSecond = 5e9;

struct Check {
  const Job* job;
  std::string schedule;
  Sketch sketch = Sketch::kAuto;
  std::string kernel;  // The scan that must run, without the instruction set that a CPU adds to its name.
};

std::vector<Check> cpu_scan_checks() {
  return {{&kSearchJob, "scan=rows", Sketch::kNone, "rows"},
          {&kSearchJob, "scan=panels", Sketch::kNone, "panels"},
          {&kSearchJob, "", Sketch::k8Bits, "sketch8"},
          {&kSearchJob, "", Sketch::k4Bits, "sketch4"},
          {&kHammingJob, "scan=rows", Sketch::kNone, "bitrows"},
          {&kHammingJob, "scan=panels", Sketch::kNone, "bitpanels"},
          {&kKMeansJob}};
}

std::vector<Check> gpu_scan_checks(const std::vector<std::string>& scans) {
  std::vector<Check> checks;
  for (const std::string& scan : scans) {
    const std::string schedule = "scan=" + scan;
    checks.push_back({&kSearchJob, schedule, Sketch::kNone, scan + "-16"});
    checks.push_back({&kSearchJob, schedule, Sketch::k8Bits, scan + "-8"});
    checks.push_back({&kHammingJob, schedule, Sketch::kNone, scan + "-1"});
    checks.push_back(scan == "rows" ? Check{&kSearchJob, schedule, Sketch::k4Bits, "rows-4"}
                                    : Check{&kKMeansJob, schedule});
  }
  return checks;
}

void print_line(const DeviceInfo& device, const Json& fields) {
  Json line{{"device", device.name}};
  line.update(fields);
  cli::print_line(line.dump(-1, ' ', false, Json::error_handler_t::replace));
}

// To three digits.
double rounded(double value) { return std::stod(fmt::format("{:.3g}", value)); }

std::string system_name() {
  utsname system{};
  return ::uname(&system) == 0 ? fmt::format("{} {} {}", system.sysname, system.release, system.machine) : "";
}

// A sample, with the reference's answers, which all devices share.
class Reference {
 public:
  explicit Reference(const SampleSize& size) : sample{size} {}

  const std::string& answer_to(const Job& job) {
    if (!answers_.contains(&job)) answers_[&job] = job.run(sample, reference_options()).bytes;
    return answers_[&job];
  }

  const Sample sample;

 private:
  std::map<const Job*, std::string> answers_;
};

// The lines of one device.
class DeviceTest {
 public:
  explicit DeviceTest(DeviceInfo info) : info_{std::move(info)} {}

  bool run(Reference& full, Reference& small) {
    const Stopwatch watch;
    std::vector<Check> checks;
    attempt({{"check", "start"}}, [&](Json& line) { checks = describe(line); });
    if (failed_ == 0) {
      for (const std::span jobs : {search_jobs(), array_jobs()}) {
        for (const Job& job : jobs) {
          if (!job.is_for_gpus || info_.name != "cpu") checks.push_back({&job});
        }
      }
      bool is_slow = true;
      attempt({{"check", "speed"}}, [&](Json& line) { is_slow = time(line) < kSlowProductsPerSecond; });
      for (const Check& check : checks) compare(check, is_slow ? small : full);
    }
    print_line(info_, {{"checks", checks_},
                       {"failed", failed_},
                       {"seconds", rounded(watch.seconds())},
                       {"passed", failed_ == 0}});
    return failed_ == 0;
  }

 private:
  // work(line) adds to the line, and throws if the check fails. A warning fails it too, as a scan that has
  // given way to another only warns.
  template <typename Work>
  void attempt(Json line, const Work& work) {
    problems_.clear();
    try {
      work(line);
    } catch (const Error& error) {
      problems_.emplace_back(error.what());
      if (!error.hint().empty()) line["hint"] = error.hint();
    }
    if (!problems_.empty()) line["problem"] = fmt::format("{}", fmt::join(problems_, "; "));
    line["passed"] = problems_.empty();
    ++checks_;
    failed_ += problems_.empty() ? 0 : 1;
    print_line(info_, line);
  }

  DeviceOptions options() {
    return {.device = info_.name, .warn = [this](const std::string& warning) {
              const std::lock_guard lock{mutex_};
              problems_.push_back(warning);
            }};
  }

  // Returns the checks of the device's scans.
  std::vector<Check> describe(Json& line) const {
    line.update({{"version", version()},
                 {"system", system_name()},
                 {"description", info_.description},
                 {"memory_bytes", info_.memory_bytes}});
    if (!info_.problem.empty()) throw device_error(info_.problem, info_.hint);
    const Device device = find_devices(info_.name, 0).front();
    if (device.is_cpu()) return cpu_scan_checks();
    const backend::GpuDetails gpu = device.backend->gpu_details(device.ordinal);
    line.update({{"architecture", gpu.architecture},
                 {"integrated", gpu.is_integrated},
                 {"runtime", gpu.runtime},
                 {"scans", gpu.scans}});
    return gpu_scan_checks(gpu.scans);
  }

  // Returns the multiply-adds that the device does in a second.
  double time(Json& line) {
    const SpeedReport speed = measure_speed(options());
    line.update({{"rows", speed.rows},
                 {"dims", speed.dims},
                 {"read_control",
                  {{"ms", rounded(speed.read_seconds * 1e3)},
                   {"gb_per_s", rounded(speed.read_bytes_per_second() / 1e9)}}}});
    for (const SearchSpeed& search : speed.searches) {
      line["searches"].push_back({{"queries", search.queries},
                                  {"kernel", search.kernel},
                                  {"ms", rounded(search.seconds * 1e3)},
                                  {"times_read_control", rounded(search.seconds / speed.read_seconds)}});
      if (!search.is_right)
        problems_.push_back(fmt::format("the hits of {} are not the CPU's", search.kernel));
    }
    return speed.products_per_second();
  }

  void compare(const Check& check, Reference& reference) {
    Json fields{{"check", check.job->name}, {"rows", reference.sample.size.rows}};
    if (!check.schedule.empty()) fields["schedule"] = check.schedule;
    attempt(fields, [&](Json& line) {
      DeviceOptions device = options();
      device.schedule = check.schedule;
      device.sketch = check.sketch;
      const Answer answer = check.job->run(reference.sample, device);
      if (!answer.kernel.empty()) line["kernel"] = answer.kernel;
      if (!check.kernel.empty() && !(answer.kernel + "-").starts_with(check.kernel + "-"))
        problems_.push_back(fmt::format("{} ran in place of {}", answer.kernel, check.kernel));
      const std::string& expected = reference.answer_to(*check.job);
      if (answer.bytes == expected) return;
      const auto place = std::ranges::mismatch(answer.bytes, expected).in2 - expected.begin();
      problems_.push_back(
          fmt::format("the answer differs from the CPU's at byte {} of {}", place, expected.size()));
    });
  }

  DeviceInfo info_;
  std::mutex mutex_;                   // Warnings may come from any thread.
  std::vector<std::string> problems_;  // Of the check that is running.
  unsigned checks_ = 0;
  unsigned failed_ = 0;
};

std::vector<DeviceInfo> devices_named(const std::string& names) {
  if (names.empty() || names == "auto") return list_devices();
  std::vector<DeviceInfo> devices;
  for (const Device& device : find_devices(names, 0)) {
    devices.push_back(device.backend->device(device.ordinal));
    devices.back().name = device.name;
  }
  return devices;
}

}  // namespace

void run(const std::string& device_names) {
  Reference full{kFullSample};
  Reference small{kSmallSample};
  std::vector<std::string> failed;
  for (const DeviceInfo& device : devices_named(device_names)) {
    // A back end that finds no GPU has nothing to fail, but the report should say why.
    if (!device.problem.empty() && device.name.find(':') == std::string::npos) {
      print_line(device, {{"usable", false}, {"problem", device.problem}, {"hint", device.hint}});
    } else if (!DeviceTest{device}.run(full, small)) {
      failed.push_back(device.name);
    }
  }
  if (failed.empty()) return;
  throw device_error(fmt::format("the self-test failed on {}", fmt::join(failed, ", ")),
                     "put all of its output in a bug report");
}

}  // namespace hrxdb::self_test
