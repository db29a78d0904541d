// Looks up a device by name, such as "cuda:1", and loads its back end.
#pragma once

#include <array>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace hrxdb {

// The modules that "gpu" and "auto" try, in this order. Any other module loads only when it is named.
inline constexpr std::array kGpuBackends{"cuda", "hip"};

// A rough cost model of a device, with round figures for a server CPU and a data-centre GPU. Precision
// matters little, because near a break-even point either choice will do.
struct Speed {
  static Speed of_cpu(unsigned threads);
  static Speed of_gpu();

  // The time that it takes to scan `rows` rows once for a batch of `queries` queries.
  [[nodiscard]] double pass_seconds(double rows, double dims, double queries) const;

  double load_seconds = 0;  // The fixed cost of making an engine.
  double bytes_per_second = 0;
  double products_per_second = 0;
};

struct Device {
  static Device cpu(unsigned threads);

  [[nodiscard]] bool is_cpu() const { return name == "cpu"; }
  // Loads the rows on this device, or shares the copy that another engine already has there.
  [[nodiscard]] std::shared_ptr<backend::Resident> load(const backend::Source& source,
                                                        const DeviceOptions& options) const;
  // That copy, or null.
  [[nodiscard]] std::shared_ptr<backend::Resident> loaded(const backend::Source& source) const;
  [[nodiscard]] bool holds(const backend::Source& source) const { return loaded(source) != nullptr; }

  std::string name;  // In the syntax of DeviceOptions::device.
  backend::Backend* backend = nullptr;
  int ordinal = 0;
  Speed speed;
};

// Takes a comma-separated list of cpu, gpu, cuda[:N] and hip[:N]. An unknown name is a usage error, and a
// device that cannot be used is a device error.
std::vector<Device> find_devices(const std::string& names, unsigned threads);

// Describes every device of one back end. That starts each GPU, which takes a quarter of a second. If there
// is none, one entry says why.
std::vector<DeviceInfo> devices_of(const std::string& backend_name);

}  // namespace hrxdb
