// The CPU back end, which is always present. It searches the rows where they lie, and keeps only sketches.
#pragma once

#include <memory>
#include <utility>

#include "backend/backend.h"
#include "backend/cpu/sketches.h"

namespace hrxdb::backend::cpu {

// Each make_ function is defined in the file of the thing that it makes.
class CpuBackend final : public Backend {
 public:
  int device_count() override;
  DeviceInfo device(int ordinal) override;
  std::string chip(int ordinal) override;
  std::uint64_t free_bytes(int ordinal) override;
  Footprint footprint(const Source& source, const DeviceOptions& options) override;
  std::shared_ptr<Resident> load(Source source, int ordinal, const DeviceOptions& options) override;
  std::unique_ptr<Selector> make_selector(int ordinal, const DeviceOptions& options) override;
  std::unique_ptr<Primitives> make_primitives(int ordinal, const DeviceOptions& options) override;
  std::unique_ptr<Assigner> make_assigner(Source source, std::shared_ptr<Resident> loaded, Metric metric,
                                          int ordinal, const DeviceOptions& options) override;
  std::unique_ptr<Joiner> make_joiner(const JoinRule& rule, std::shared_ptr<Resident> members, int ordinal,
                                      const DeviceOptions& options) override;
  std::unique_ptr<ListScanner> make_list_scanner(const InvertedLists& lists, const IndexedRows& corpus,
                                                 int ordinal, const DeviceOptions& options) override;
};

struct CpuResident final : Resident, std::enable_shared_from_this<CpuResident> {
  explicit CpuResident(Source rows, Encoding read_as = Encoding::kValues)
      : source{std::move(rows)}, encoding{read_as} {}

  std::unique_ptr<Engine> make_engine(const DeviceOptions& options) override;

  const Source source;
  const Encoding encoding;  // kValues or kBits.
  Sketches sketches{source};
};

std::unique_ptr<ListScanner> make_flat_scanner(const InvertedLists& lists, const Source& corpus,
                                               const DeviceOptions& options);

// The engine for a resident of packed bits. It takes only Metric::kHamming.
std::unique_ptr<Engine> make_bit_engine(std::shared_ptr<CpuResident> resident, const DeviceOptions& options);

// The engine for a resident of documents. It takes only Metric::kMaxSim.
std::unique_ptr<Engine> make_document_engine(std::shared_ptr<CpuResident> resident,
                                             const DeviceOptions& options);

}  // namespace hrxdb::backend::cpu
