// A corpus of documents on one GPU, shared by all its searchers there.
#pragma once

#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/backend.h"
#include "backend/gpu/upload.h"
#include "kernels/gpu/documents.h"

namespace hrxdb::gpu {

class DocumentResident final : public backend::Resident,
                               public std::enable_shared_from_this<DocumentResident> {
 public:
  // What an average document of the source takes.
  static backend::Footprint footprint(const backend::Source& source);

  DocumentResident(const backend::Source& source, int ordinal, const DeviceOptions& options);

  std::unique_ptr<backend::Engine> make_engine(const DeviceOptions& options) override;

  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] std::uint64_t value_count() const { return vectors_.rows * vectors_.dims; }
  // Waits until they are uploaded and measured.
  const Documents& documents();
  [[nodiscard]] RowRun vectors_of(RowRun documents) const {
    return {starts_[documents.begin], starts_[documents.end]};
  }

  [[nodiscard]] backend::RowStats row_stats();
  void report(SearchStats& stats) const;

 private:
  const int ordinal_;
  const Stream stream_;
  backend::Source vectors_;  // Those of all the documents, without any padding between them.
  std::vector<std::uint32_t> starts_{0};
  DeviceBuffer halves_, wide_, device_starts_, longest_;
  Documents documents_;

  std::mutex mutex_;
  std::optional<DeviceRowStats> row_stats_;  // Set once the documents are measured.

  std::optional<Upload> upload_;  // Last, so that it stops before the memory goes.
};

}  // namespace hrxdb::gpu
