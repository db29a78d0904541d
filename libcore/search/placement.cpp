// Uses several devices as replicas if each can hold all the rows, and otherwise as shards.
#include "search/placement.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "base/allowance.h"
#include "base/errors.h"
#include "kernels/cpu/primitives.h"
#include "search/device.h"
#include "search/engines/decoding.h"
#include "store/row_groups.h"

namespace hrxdb {
namespace {

using engines::EnginePtr;

constexpr double kGpuStartSeconds = 0.5;
constexpr double kUploadBytesPerSecond = 20e9;
constexpr double kTypicalQueryVectors = 32;  // Under MaxSim.

// A device that is named n times gets 1/n of its free memory for each mention.
std::vector<engines::Budget> budgets_of(const backend::Source& source, const std::vector<Device>& devices,
                                        const DeviceOptions& options) {
  std::vector<engines::Budget> budgets;
  budgets.reserve(devices.size());
  for (const Device& device : devices) {
    budgets.emplace_back(source, device, options, std::ranges::count(devices, device.name, &Device::name));
  }
  return budgets;
}

// Each device gets rows in proportion to its memory.
std::vector<engines::Shard> shard(const backend::Source& source, RowRange rows,
                                  const std::vector<Device>& devices,
                                  const std::vector<engines::Budget>& budgets, const DeviceOptions& options) {
  double total = 0;
  for (const engines::Budget& budget : budgets) total += static_cast<double>(budget.bytes);
  std::vector<engines::Shard> shards;
  double sum = 0;
  for (std::size_t i = 0, begin = rows.begin; i < devices.size(); ++i) {
    sum += static_cast<double>(budgets[i].bytes);
    const auto share = static_cast<std::uint64_t>(static_cast<double>(rows.size()) * sum / total);
    const std::uint64_t end = i + 1 < devices.size() ? kernels::round_up<std::uint64_t>(
                                                           rows.begin + share, kernels::cpu::kCodeGroupRows)
                                                     : rows.end;
    const RowRange own = rows & RowRange{std::exchange(begin, end), end};
    if (!own.empty()) {
      shards.emplace_back(own, engines::within_budget(source.slice(own), devices[i], budgets[i], options));
    }
  }
  return shards;
}

EnginePtr make_engine(const backend::Source& source, RowRange rows, const std::vector<Device>& devices,
                      const DeviceOptions& options) {
  if (rows.empty()) return engines::in_shards(source, {}, options);
  const backend::Source own = rows.size() == source.rows ? source : source.slice(rows);
  const std::vector<engines::Budget> budgets = budgets_of(own, devices, options);
  const auto fits = [&](const engines::Budget& budget) { return budget.holds(own.rows); };
  if (devices.size() > 1 && !std::ranges::all_of(budgets, fits)) {
    return engines::in_shards(source, shard(source, rows, devices, budgets, options), options);
  }

  std::vector<engines::Replica> replicas;
  replicas.reserve(devices.size());
  for (std::size_t i = 0; i < devices.size(); ++i) {
    replicas.push_back(
        {engines::within_budget(own, devices[i], budgets[i], options), devices[i].speed.products_per_second});
  }
  EnginePtr engine =
      replicas.size() == 1 ? std::move(replicas[0].engine) : engines::in_replicas(own, std::move(replicas));
  return engines::at_rows(source, rows, std::move(engine), options);
}

std::string names_of(const std::vector<Device>& devices) {
  std::string names;
  for (const Device& device : devices) names += (names.empty() ? "" : ",") + device.name;
  return names;
}

// Like place_on(), for a corpus of which some rows may not be decoded yet.
Placement place_tables(const std::string& names, const Corpus& corpus, RowRange rows,
                       const DeviceOptions& options) {
  const std::vector<Device> devices = find_devices(names, options.threads);
  const auto make = [devices](const backend::Source& source, const DeviceOptions& own) {
    return make_engine(source, {0, source.rows}, devices, own);
  };
  EnginePtr engine =
      engines::decoding(corpus, rows, std::ranges::all_of(devices, &Device::is_cpu), make, options);
  return {names_of(devices), engines::at_rows(lazy_source_of(corpus), rows, std::move(engine), options)};
}

Device device_for_numbers(const DeviceOptions& options) {
  return first_device(options.device == "auto" ? "cpu" : options.device, options);
}

}  // namespace

Placement place_on(const std::string& names, const backend::Source& source, RowRange rows,
                   const DeviceOptions& options) {
  const std::vector<Device> devices = find_devices(names, options.threads);
  Placement placement{names_of(devices)};
  if (source.rows > 0)
    placement.engine = make_engine(source, rows & RowRange{0, source.rows}, devices, options);
  return placement;
}

std::optional<Placement> place_subset(const Corpus& corpus, const RowSet& left_out, DeviceOptions options) {
  const backend::Source source = source_of(corpus);
  const RowSet kept = left_out.complement(source.rows);
  const std::uint64_t count = kept.count();
  const std::uint64_t bytes = count * (source.row_bytes() + sizeof(std::uint64_t));
  const bool has_budget = options.memory_bytes != 0;
  if (count == 0 || count > source.rows / 4 ||
      bytes > (has_budget ? options.memory_bytes : available_memory_bytes()) / 4)
    return std::nullopt;
  if (has_budget) options.memory_bytes -= bytes;

  Parallel parallel{options.threads};
  std::vector<std::uint64_t> rows(count);
  kernels::cpu::compact(parallel, kernels::positions<std::uint64_t>(source.rows), kept.bitmap()->data(),
                        rows.data());
  const backend::Source copy = source.copy(rows, parallel, has_budget);
  Placement placement =
      with_cpu_fallback(options, repays_gpu(corpus, options, {0, count}),
                        [&](const std::string& names) { return place_on(names, copy, {}, options); });
  placement.engine =
      engines::of_subset(source, std::move(rows), std::move(placement.engine), options.threads);
  return placement;
}

Device first_device(const std::string& names, const DeviceOptions& options) {
  const std::vector<Device> devices = find_devices(names, options.threads);
  if (devices.size() > 1)
    warn(options.warn, "this work takes one device, so of " + names + " it uses only the first");
  return devices.front();
}

std::vector<std::unique_ptr<CellWorker>> place_cell_workers(const Corpus& corpus,
                                                            const backend::JoinRule& rule,
                                                            const DeviceOptions& options) {
  return with_cpu_fallback(options, repays_gpu(corpus, options), [&](const std::string& names) {
    const backend::Source source = source_of(corpus);
    const std::vector<Device> devices = find_devices(names, options.threads);
    const std::vector<engines::Budget> budgets = budgets_of(source, devices, options);
    std::vector<std::unique_ptr<CellWorker>> workers;
    workers.reserve(devices.size());
    for (std::size_t i = 0; i < devices.size(); ++i)
      workers.push_back(make_cell_worker(source, rule, devices[i], budgets[i].bytes, true, options));
    return workers;
  });
}

backend::Source source_of(const Corpus& corpus) {
  corpus.impl().refuse_documents();
  decode(row_groups(corpus.impl()));
  return lazy_source_of(corpus);
}

backend::Source lazy_source_of(const Corpus& corpus) {
  // Every copy of a Corpus gives the same owner address, so they all share the rows loaded on a device.
  backend::Source source{
      {}, corpus.rows(), corpus.dims(), {std::make_shared<const Corpus>(corpus), &corpus.impl()}};
  for (const Segment& segment : corpus.impl().segments) {
    source.segments.push_back(segment.values);
    source.sketches.push_back(segment.sketches);
    if (corpus.has_documents()) source.documents.push_back(segment.documents);
  }
  return source;
}

SelectorPlacement place_selector(const DeviceOptions& options) {
  const Device device = device_for_numbers(options);
  return {device.name, device.backend->make_selector(device.ordinal, options)};
}

PrimitivesPlacement place_primitives(const DeviceOptions& options) {
  const Device device = device_for_numbers(options);
  return {device.name, device.backend->make_primitives(device.ordinal, options)};
}

std::shared_ptr<backend::Resident> loaded_rows(const Corpus& corpus, const std::string& device) {
  return find_devices(device, 1).front().loaded(lazy_source_of(corpus));
}

std::string chip_of(const std::string& device) {
  const Device first = find_devices(device, 1).front();
  return first.backend->chip(first.ordinal);
}

bool repays_gpu(const Corpus& corpus, const DeviceOptions& options, RowRange rows) {
  const RowRange own = rows & RowRange{0, corpus.rows()};
  const auto count = static_cast<double>(
      corpus.has_documents() ? lazy_source_of(corpus).slice(own).stored_vectors() : own.size());
  const double queries =
      static_cast<double>(options.expected_queries) * (corpus.has_documents() ? kTypicalQueryVectors : 1);
  const auto seconds = [&](Speed speed) { return speed.pass_seconds(count, corpus.dims(), queries); };
  const double bytes = count * corpus.dims() * static_cast<double>(value_bytes(corpus.dtype()));
  const double gpu_seconds = kGpuStartSeconds + bytes / kUploadBytesPerSecond + seconds(Speed::of_gpu());
  return options.expected_queries > 1 && gpu_seconds < seconds(Speed::of_cpu(options.threads));
}

Placement place(const Corpus& corpus, const DeviceOptions& options) {
  decode(row_groups(corpus.impl()), options.threads, options.memory_bytes);
  return place(corpus, {}, options);
}

Device choose_device(const Corpus& corpus, const DeviceOptions& options) {
  return with_cpu_fallback(options, repays_gpu(corpus, options),
                           [&](const std::string& names) { return first_device(names, options); });
}

Placement place(const Corpus& corpus, RowRange rows, const DeviceOptions& options) {
  const RowRange own = rows & RowRange{0, corpus.rows()};
  return with_cpu_fallback(options, repays_gpu(corpus, options, rows), [&](const std::string& names) {
    if (corpus.impl().has_tables && !own.empty()) return place_tables(names, corpus, own, options);
    return place_on(names, lazy_source_of(corpus), rows, options);
  });
}

}  // namespace hrxdb
