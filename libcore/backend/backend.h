// What a kind of device offers. The CPU's implementation is linked in; each GPU's is a module.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "backend/engine.h"
#include "hrxdb/devices.h"

namespace hrxdb::backend {

class Primitives;
class Assigner;
class Selector;

class Backend {
 public:
  virtual ~Backend() = default;

  // Element i is ordinal i. With no device, one entry that gives the problem.
  [[nodiscard]] virtual std::vector<DeviceInfo> devices() = 0;
  // The model of one usable device, which is what a tuning holds for. Starts no other device.
  [[nodiscard]] virtual std::string chip(int ordinal) = 0;
  // Throws a device error if the device is unusable or too small. An upload goes on in the background.
  virtual std::shared_ptr<Resident> load(Source source, int ordinal, const DeviceOptions& options) = 0;
  // On a usable device.
  virtual std::unique_ptr<Selector> make_selector(int ordinal, const DeviceOptions& options) = 0;
  virtual std::unique_ptr<Primitives> make_primitives(int ordinal, const DeviceOptions& options) = 0;
  virtual std::unique_ptr<Assigner> make_assigner(Source source, Metric metric, int ordinal,
                                                  const DeviceOptions& options) = 0;
};

// A GPU module exports one function of this type and name. The back end lives as long as the process.
using ModuleEntry = Backend*();
inline constexpr const char* kModuleEntryName = "hrxdb_backend_v1";

}  // namespace hrxdb::backend
