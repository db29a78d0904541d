// Builds the JSON of each report, with medians, percentiles and rates computed from the samples.
#include "bench/report.h"

#include <fmt/core.h>
#include <sys/utsname.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/names.h"
#include "base/row_block.h"
#include "hrxdb/devices.h"

namespace hrxdb::bench {
namespace {

using Json = nlohmann::ordered_json;

// Rounds to five significant digits, which is more than any of these figures deserves.
double tidy(double figure) { return std::stod(fmt::format("{:.5g}", figure)); }
double ms(double seconds) { return tidy(seconds * 1e3); }

Json list_ms(const Samples& samples) {
  Json list = Json::array();
  for (const double seconds : samples) list.push_back(ms(seconds));
  return list;
}

// The bytes read and the operations done by one search. A rate is reported for each that is not zero.
struct Work {
  double bytes = 0;
  double flops = 0;
};

Json describe(const Samples& samples, Work work) {
  const double seconds = median(samples);
  Json json{{"median_ms", ms(seconds)}, {"p95_ms", ms(percentile_95(samples))}};
  if (work.bytes > 0) json["gb_per_s"] = tidy(work.bytes / seconds / 1e9);
  if (work.flops > 0) json["tflop_per_s"] = tidy(work.flops / seconds / 1e12);
  json["samples_ms"] = list_ms(samples);
  return json;
}

Json describe(const Verdict& verdict) {
  Json json{{"queries", verdict.queries}, {"hits", verdict.hits}, {"wrong_queries", verdict.wrong_queries}};
  json["passed"] = verdict.queries > 0 ? Json(verdict.passed()) : Json();
  if (verdict.wrong_queries > 0) json["first_difference"] = verdict.first_difference;
  return json;
}

Json describe(const RoundingEffect& effect) {
  return {{"queries", effect.queries},
          {"recall", static_cast<double>(effect.kept_hits) / static_cast<double>(effect.hits)},
          {"same_lists", effect.same_lists},
          {"largest_score_change", tidy(effect.largest_score_change)},
          {"overflowing_rows", effect.overflowing_rows}};
}

Json describe_hardware(const std::string& device_name, unsigned threads) {
  // Listing the devices starts the GPU drivers, so it is done once.
  static const std::vector<DeviceInfo> devices = list_devices();
  Json json;
  for (const DeviceInfo& device : devices) {
    if (device.name != device_name) continue;
    json["device"] = device.description;
    json["device_memory_bytes"] = device.memory_bytes;
  }
  json["cpu"] = devices.front().description;
  json["threads"] = threads_for(threads);
  utsname system{};
  if (uname(&system) == 0) {
    json["system"] = fmt::format("{} {} {}", system.sysname, system.release, system.machine);
  }
  return json;
}

Json describe(const SavedFiles& files) {
  Json json{{"queries", files.queries}, {"hits", files.hits}};
  if (!files.rows.empty()) json["rows"] = files.rows;
  return json;
}

void add_setting(const Trial& trial, const Measurement& measurement, Json& json) {
  const Workload& workload = trial.workload;
  json["workload"] = workload.name;
  json["corpus"] = measurement.corpus_name;
  if (!measurement.like_name.empty()) json["like"] = measurement.like_name;
  if (measurement.clusters != 0) json["clusters"] = measurement.clusters;
  if (measurement.arrangement.any()) {
    json["order"] = measurement.arrangement.order;
    json["copies"] = measurement.arrangement.copies;
  }
  json["rows"] = workload.rows;
  json["dims"] = workload.dims;
  json["dtype"] = name_of(trial.corpus.dtype());
  json["queries"] = trial.queries.description();
  json["batch"] = workload.batch;
  json["k"] = std::min(workload.k, workload.rows);
  json["metric"] = name_of(workload.metric);
  json["exclude_first"] = workload.exclude_first;
  if (workload.exclude_best > 0) json["exclude_best"] = workload.exclude_best;
  if (workload.threshold_hits > 0) json["threshold_hits"] = workload.threshold_hits;
  if (workload.filter < 1) json["filter"] = workload.filter;
  if (workload.groups > 0) json["groups"] = workload.groups;
  json["seed"] = measurement.seed;
  json["warmups"] = workload.warmups;
  json["samples"] = workload.samples;
  json["device"] = measurement.timings.stats.device;
  json["sketch"] = name_of(measurement.device.sketch);
  json["schedule"] = measurement.device.schedule;
  if (!measurement.profile.empty()) json["profile"] = measurement.profile;
  if (measurement.best) json["best"] = *measurement.best;
}

void add_kernel(const Timings& timings, Json& json) {
  const auto& resources = timings.resources;
  json["kernel"] = timings.stats.kernel;
  json["registers"] = resources ? Json(resources->registers) : Json();
  json["shared_bytes"] = resources ? Json(resources->shared_bytes) : Json();
  json["spill_bytes"] = resources ? Json(resources->spill_bytes) : Json();
}

void add_times(const Trial& trial, const Timings& timings, Json& json) {
  const Workload& workload = trial.workload;
  const auto batch = static_cast<double>(workload.batch);
  const auto row_bytes = static_cast<double>(workload.dims * value_bytes(trial.corpus.dtype()));
  const auto eligible_rows = static_cast<double>(workload.rows - workload.exclude_first) * workload.filter;
  const double flops = workload.metric == Metric::kHamming ? 0 : 2 * eligible_rows * workload.dims * batch;
  const Work work{.bytes = eligible_rows * row_bytes, .flops = flops};
  if (workload.metric == Metric::kMaxSim) {
    json["search"] =
        describe(timings.search, {work.bytes * kDocumentVectors, flops * kDocumentVectors * kQueryVectors});
    return;
  }
  if (workload.is_job()) {
    // Matching scores each pair twice, once from each side.
    json["search"] = describe(timings.search, workload.matches ? Work{.flops = 2 * flops} : work);
    json[workload.matches ? "matches" : "winners"] = timings.winners;
    return;
  }

  json["read_control"] =
      describe(timings.read_control, {.bytes = static_cast<double>(workload.rows) * row_bytes});
  json["scan"] = describe(timings.scan, work);
  json["search"] = describe(timings.search, work);
  json["search"]["queries_per_s"] = tidy(batch / median(timings.search));
  json["search"]["warmups_ms"] = list_ms(timings.warmups);
  if (timings.one_by_one.empty()) return;

  Json& alone = json["one_by_one"] = describe(timings.one_by_one, {work.bytes, work.flops / batch});
  alone["batch_speedup"] = tidy(median(timings.one_by_one) * batch / median(timings.search));
  alone["check"] = describe(timings.against_batch);
}

void add_stats(const SearchStats& stats, double searches, Json& json) {
  json["rows_rescored_per_query"] =
      tidy(static_cast<double>(stats.rows_rescored) / static_cast<double>(stats.queries));
  json["phases_ms"] = Json::object();
  for (const auto& [phase, seconds] : stats.seconds) json["phases_ms"][phase] = ms(seconds / searches);
  json["workspace_bytes"] = stats.bytes.contains("workspace") ? stats.bytes.at("workspace") : 0;
  json["bytes"] = Json::object();
  for (const auto& [purpose, bytes] : stats.bytes) json["bytes"][purpose] = bytes;
}

// Adds the fields that end every report, and returns its line.
std::string finish_line(Json json, const Measurement& measurement) {
  json["hardware"] = describe_hardware(measurement.timings.stats.device, measurement.device.threads);
  json["version"] = version();
  return json.dump(-1, ' ', false, Json::error_handler_t::replace);
}

void complain_of_wrong_answers(cli::Tool& tool, const Workload& workload, const Timings& timings) {
  const auto complain_of = [&](const Verdict& verdict, std::string_view what) {
    if (verdict.wrong_queries == 0) return;
    tool.complain(fmt::format("{}: {} of {} {}: {}", workload.name, verdict.wrong_queries, verdict.queries,
                              what, verdict.first_difference));
  };
  complain_of(timings.against_reference, "checked answers differ from the reference");
  complain_of(timings.against_batch, "single answers differ from the batch's");
}

}  // namespace

std::string report(const Trial& trial, const Measurement& measurement) {
  const Timings& timings = measurement.timings;
  Json json;
  add_setting(trial, measurement, json);
  add_kernel(timings, json);
  add_times(trial, timings, json);
  if (!trial.workload.is_job()) add_stats(timings.stats, trial.workload.samples, json);
  json["check"] = describe(timings.against_reference);
  if (measurement.rounding) json["fp16_rounding"] = describe(*measurement.rounding);
  if (measurement.saved) json["saved"] = describe(*measurement.saved);
  return finish_line(std::move(json), measurement);
}

void publish(cli::Tool& tool, const Trial& trial, const Measurement& measurement) {
  cli::print_line(report(trial, measurement));
  complain_of_wrong_answers(tool, trial.workload, measurement.timings);
}

void publish_top_k(cli::Tool& tool, const Workload& workload, const Measurement& measurement) {
  const Timings& timings = measurement.timings;
  const Work work{.bytes = static_cast<double>(workload.batch * workload.rows * sizeof(float))};
  const Json json{{"workload", workload.name},
                  {"order", measurement.arrangement.order},
                  {"rows", workload.rows},
                  {"batch", workload.batch},
                  {"k", std::min(workload.k, workload.rows)},
                  {"seed", measurement.seed},
                  {"warmups", workload.warmups},
                  {"samples", workload.samples},
                  {"device", timings.stats.device},
                  {"schedule", measurement.device.schedule},
                  {"read_control", describe(timings.read_control, work)},
                  {"search", describe(timings.search, work)},
                  {"check", describe(timings.against_reference)}};
  cli::print_line(finish_line(json, measurement));
  complain_of_wrong_answers(tool, workload, timings);
}

void publish_primitive(cli::Tool& tool, const Workload& workload, const Measurement& measurement,
                       std::uint64_t wrong_values) {
  const Timings& timings = measurement.timings;
  const Json json{{"workload", workload.name},
                  {"rows", workload.rows},
                  {"seed", measurement.seed},
                  {"warmups", workload.warmups},
                  {"samples", workload.samples},
                  {"device", timings.stats.device},
                  {"search", describe(timings.search, {})},
                  {"check", {{"wrong_values", wrong_values}, {"passed", wrong_values == 0}}}};
  cli::print_line(finish_line(json, measurement));
  if (wrong_values != 0) {
    tool.complain(fmt::format("{}: {} values of the result are wrong", workload.name, wrong_values));
  }
}

}  // namespace hrxdb::bench
