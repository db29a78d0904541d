#pragma once

#include <memory>
#include <utility>

#include "backend/cpu/sketches.h"
#include "backend/engine.h"

namespace hrxdb::backend::cpu {

// The rows stay where they lie. Only their sketches are kept here.
class CpuResident final : public Resident, public std::enable_shared_from_this<CpuResident> {
 public:
  explicit CpuResident(Source source) : source_{std::move(source)} {}

  std::unique_ptr<Engine> make_engine(const DeviceOptions& options) override;

  [[nodiscard]] const Source& source() const { return source_; }
  [[nodiscard]] Sketches& sketches() { return sketches_; }

 private:
  Source source_;
  Sketches sketches_{source_};
};

}  // namespace hrxdb::backend::cpu
