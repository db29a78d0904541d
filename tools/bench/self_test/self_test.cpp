// Lists the checks for each device, measures its speed, and compares each job's output with the reference.
#include "bench/self_test/self_test.h"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <sys/utsname.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <nlohmann/json.hpp>

#include "base/allowance.h"
#include "base/errors.h"
#include "base/stopwatch.h"
#include "bench/self_test/jobs.h"
#include "cli/tool.h"
#include "hrxdb/devices.h"
#include "search/searcher_impl.h"

namespace hrxdb::self_test {
namespace {

using Json = nlohmann::ordered_json;

// The full sample has a batch size for each kernel of each scan, and enough rows for several rounds. A device
// slower than kSlowProductsPerSecond, such as an emulated one, would need many minutes for it, and so gets
// the small sample.
const TestSize kFullSample{20'000, 200, {1, 2, 3, 30, 60, 120, 300}};
const TestSize kSmallSample{300, 72, {1, 9}};
constexpr double kSlowProductsPerSecond = 5e9;

// For the test of speed.
constexpr std::uint32_t kDims = 384;
constexpr std::uint64_t kFewestRows = 256;
constexpr std::uint64_t kMostRows = std::uint64_t{1} << 20;
constexpr std::uint64_t kGrowth = 8;
constexpr double kLongSearchSeconds = 0.003;  // The corpus stops growing once a query takes this long.
constexpr std::size_t kBatch = 256;
constexpr std::size_t kCheckedQueries = 2;

struct Check {
  const TestJob* job;
  std::string schedule;
  Sketch sketch = Sketch::kAuto;
  std::string kernel;  // The scan that must run, without the instruction set that a CPU adds to its name.
};

std::vector<Check> cpu_scan_checks() {
  std::vector<Check> checks{{&kSearchJob, "scan=rows", Sketch::kNone, "rows"},
                            {&kSearchJob, "scan=panels", Sketch::kNone, "panels"}};
  for (const kernels::Encoding sketch : kernels::kSketches)
    checks.push_back({&kSearchJob, "", info(sketch).option, fmt::format("sketch{}", info(sketch).name)});
  checks.push_back({&kHeadJob, "head=32", Sketch::kAuto, "head32"});
  checks.insert(checks.end(), {{&kHammingJob, "scan=rows", Sketch::kNone, "bitrows"},
                               {&kHammingJob, "scan=panels", Sketch::kNone, "bitpanels"},
                               {&kKMeansJob}});
  return checks;
}

std::vector<Check> gpu_scan_checks(const std::vector<backend::ScanDetails>& scans) {
  std::vector<Check> checks;
  for (const backend::ScanDetails& scan : scans) {
    const std::string schedule = "scan=" + scan.name;
    for (const kernels::Encoding encoding : scan.encodings) {
      checks.push_back({encoding == kernels::Encoding::kBits ? &kHammingJob : &kSearchJob, schedule,
                        info(encoding).option, fmt::format("{}-{}", scan.name, info(encoding).name)});
    }
    if (scan.assigns) checks.push_back({&kKMeansJob, schedule});
  }
  checks.push_back({&kHeadJob, "scan=plain,head=32", Sketch::kAuto, "plain-head32"});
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

// The median of up to five timings, after one warm-up. Slow work is timed only once.
template <typename Time>
double median_seconds(const Time& time) {
  time();
  std::vector<double> samples;
  for (const Stopwatch watch; samples.empty() || (samples.size() < 5 && watch.seconds() < 0.2);)
    samples.push_back(time());
  std::ranges::sort(samples);
  return samples[samples.size() / 2];
}

double time_search(Searcher& searcher, std::span<const float> queries, Results& results) {
  return median_seconds([&] {
    const Stopwatch watch;
    searcher.search(queries, {}, results);
    return watch.seconds();
  });
}

// Grows a corpus until one query takes kLongSearchSeconds, up to 768 MiB, so that it exceeds the device's
// caches.
Corpus largest_quick_corpus(const DeviceOptions& options, std::span<const float> query) {
  const Device device = find_devices(options.device, options.threads).front();
  const std::uint64_t room = std::min(device.backend->free_bytes(device.ordinal), available_memory_bytes());
  const std::uint64_t most_rows = std::min(kMostRows, room / 3 / (kDims * sizeof(std::uint16_t)));
  for (std::uint64_t rows = kFewestRows;; rows *= kGrowth) {
    Corpus corpus = random_corpus(DType::kF16, rows, kDims, 13);
    if (rows * kGrowth > most_rows) return corpus;
    Searcher searcher{corpus, {.device = options.device, .sketch = Sketch::kNone, .warn = options.warn}};
    Results results;
    if (time_search(searcher, query, results) > kLongSearchSeconds) return corpus;
  }
}

// A sample, with the reference's answers, which all devices share.
class ReferenceOutputs {
 public:
  explicit ReferenceOutputs(const TestSize& size) : sample{size} {}

  const std::string& answer_to(const TestJob& job) {
    if (!answers_.contains(&job)) answers_[&job] = job.run(sample, reference_options()).bytes;
    return answers_[&job];
  }

  const TestData sample;

 private:
  std::map<const TestJob*, std::string> answers_;
};

// Runs the checks on one device, and prints a line for each.
class DeviceTest {
 public:
  explicit DeviceTest(DeviceInfo info) : info_{std::move(info)} {}

  bool run(ReferenceOutputs& full, ReferenceOutputs& small) {
    const Stopwatch watch;
    std::vector<Check> checks;
    attempt({{"check", "start"}}, [&](Json& line) { checks = describe(line); });
    if (failed_ == 0) {
      for (const std::span jobs : {search_jobs(), array_jobs()}) {
        for (const TestJob& job : jobs) {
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
  // Runs one check and prints its line. work(line) adds fields, and throws if the check fails. A warning also
  // fails it, because falling back to another scan only warns.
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

  // Adds the device's description to `line`, and returns the checks for its scans.
  std::vector<Check> describe(Json& line) const {
    line.update({{"version", version()},
                 {"system", system_name()},
                 {"description", info_.description},
                 {"memory_bytes", info_.memory_bytes}});
    if (!info_.problem.empty()) throw device_error(info_.problem, info_.hint);
    const Device device = find_devices(info_.name, 0).front();
    if (device.is_cpu()) return cpu_scan_checks();
    const backend::GpuDetails gpu = device.backend->gpu_details(device.ordinal);
    line.update(
        {{"architecture", gpu.architecture}, {"integrated", gpu.is_integrated}, {"runtime", gpu.runtime}});
    for (const backend::ScanDetails& scan : gpu.scans) line["scans"].push_back(scan.name);
    return gpu_scan_checks(gpu.scans);
  }

  // Times one query and a batch, without and with a sketch, beside the time that it takes just to read the
  // rows. Returns the multiply-adds a second of the last batch.
  double time(Json& line) {
    const std::vector<float> values = random_queries(DType::kF32, kBatch, kDims, 14);
    const auto queries = [&](std::size_t count) { return std::span{values}.first(count * kDims); };
    DeviceOptions device = options();
    const Corpus corpus = largest_quick_corpus(device, queries(1));
    const auto corpus_values = static_cast<double>(corpus.rows() * kDims);
    Results expected;
    Searcher{corpus, reference_options()}.search(queries(kCheckedQueries), {}, expected);

    const std::size_t batch = corpus.rows() > kGrowth * kGrowth * kFewestRows ? kBatch : 8;
    double read_seconds = 0;
    double seconds = 0;
    for (const Sketch sketch : {Sketch::kNone, Sketch::k8Bits}) {
      device.sketch = sketch;
      Searcher searcher{corpus, device};
      if (sketch == Sketch::kNone) {
        read_seconds = median_seconds(searcher.impl().engine->benchmarks().time_read_control);
        const Json read{{"ms", rounded(read_seconds * 1e3)},
                        {"gb_per_s", rounded(2 * corpus_values / read_seconds / 1e9)}};
        line.update({{"rows", corpus.rows()}, {"dims", kDims}, {"read_control", read}});
      }
      for (const std::size_t count : {std::size_t{1}, batch}) {
        Results results;
        seconds = time_search(searcher, queries(count), results);
        const std::string kernel = searcher.stats().kernel;
        line["searches"].push_back({{"queries", count},
                                    {"kernel", kernel},
                                    {"ms", rounded(seconds * 1e3)},
                                    {"times_read_control", rounded(seconds / read_seconds)}});
        for (std::size_t query = 0; query < std::min(count, kCheckedQueries); ++query) {
          if (std::ranges::equal(results.hits(query), expected.hits(query))) continue;
          problems_.push_back(fmt::format("the hits of {} are not the CPU's", kernel));
          break;
        }
      }
    }
    return corpus_values * static_cast<double>(batch) / seconds;
  }

  void compare(const Check& check, ReferenceOutputs& reference) {
    Json fields{{"check", check.job->name}, {"rows", reference.sample.size.rows}};
    if (!check.schedule.empty()) fields["schedule"] = check.schedule;
    attempt(fields, [&](Json& line) {
      DeviceOptions device = options();
      device.schedule = check.schedule;
      device.sketch = check.sketch;
      const JobOutput answer = check.job->run(reference.sample, device);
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
  std::vector<std::string> problems_;  // Those of the check that is running.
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
  ReferenceOutputs full{kFullSample};
  ReferenceOutputs small{kSmallSample};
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
