// Turns a device's name into a device that works.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "backend/backend.h"

namespace hrxdb {

// Round figures for a server CPU and a data-centre GPU. Near a break-even point either choice will do.
struct Speed {
  static Speed of_cpu(unsigned threads);
  static Speed of_gpu();

  // For one pass of so many queries over so many rows.
  [[nodiscard]] double pass_seconds(double rows, double dims, double queries) const;

  double load_seconds = 0;  // To make an engine, however few its rows.
  double bytes_per_second = 0;
  double products_per_second = 0;
};

struct Device {
  static Device cpu(unsigned threads);

  [[nodiscard]] bool is_cpu() const { return name == "cpu"; }
  // The rows on this device, loaded now unless another engine still has them there.
  [[nodiscard]] std::shared_ptr<backend::Resident> load(const backend::Source& source,
                                                        const DeviceOptions& options) const;
  [[nodiscard]] bool holds(const backend::Source& source) const;

  std::string name;  // As DeviceOptions::device takes it.
  backend::Backend* backend = nullptr;
  int ordinal = 0;
  Speed speed;
};

// Takes cpu, gpu, cuda[:N] or hip[:N], or several with commas between. A name that means nothing is a usage
// error, and a device that cannot be used is a device error.
std::vector<Device> find_devices(const std::string& names, unsigned threads);

}  // namespace hrxdb
