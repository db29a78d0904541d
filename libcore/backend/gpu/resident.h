// A corpus on one GPU, shared by all its searchers there.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <vector>

#include "backend/byte_rows.h"
#include "backend/engine.h"
#include "backend/gpu/borrowed_rows.h"
#include "backend/gpu/device_sketch.h"
#include "backend/gpu/resources.h"
#include "backend/gpu/sizes.h"
#include "backend/gpu/upload.h"

namespace hrxdb::gpu {

class Resident final : public backend::Resident, public std::enable_shared_from_this<Resident> {
 public:
  Resident(backend::Source source, backend::Form form, int ordinal, const DeviceOptions& options);
  // Adopts FP16 rows that are on the device already.
  Resident(const Rows& rows, std::shared_ptr<const void> owner, int ordinal);

  std::unique_ptr<backend::Engine> make_engine(const DeviceOptions& options) override;

  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] const Rows& rows() const { return rows_; }
  [[nodiscard]] std::uint32_t tiles() const { return kernels::ceil_div(rows_.count, kTileRows); }

  // If so, the values end with the last row. Otherwise zeros fill the last tile, as they do for the norms.
  [[nodiscard]] bool is_borrowed() const { return !upload_; }
  // Nearly all that it holds of the device's memory. It never waits.
  [[nodiscard]] std::uint64_t bytes() const {
    return image_.bytes() + wide_.bytes() + norms_.bytes() + sketch_bytes_;
  }

  // Waits until at least `wanted` leading tiles are uploaded and measured, and returns how many are.
  std::uint32_t wait_for_tiles(std::uint32_t wanted);

  [[nodiscard]] bool has_arrived() { return !upload_ || upload_->wait_for(0) == rows_.count; }

  // The rows as FP16, or their packed bits.
  [[nodiscard]] Image full_image() const;
  // Builds the sketch of 4 or 8 bits if need be, after the upload. Null if there is no room for it, or if
  // the sketches would then take more than the budget.
  const DeviceSketch* sketch(unsigned bits, std::uint64_t budget_bytes);
  [[nodiscard]] bool has_sketch(unsigned bits) const;

  [[nodiscard]] backend::Census census();
  void report(SearchStats& stats) const;

 private:
  Rows allocate_rows(backend::Form form);
  Rows with_norms(Rows rows);
  void pad_last_tile();
  [[nodiscard]] std::vector<float> find_axis() const;

  const backend::Source source_;  // Only its owner, if the rows are adopted.
  const int ordinal_;
  const Stream stream_;
  const BorrowedRows borrowed_;
  DeviceBuffer image_;  // Only the last tile, if the rows are borrowed.
  std::byte* last_tile_ = nullptr;
  DeviceBuffer wide_;
  DeviceBuffer norms_;
  DeviceBuffer device_odd_rows_;
  const Rows rows_;

  mutable std::mutex mutex_;
  std::uint32_t measured_tiles_ = 0;
  OddRows odd_rows_;
  std::optional<DeviceSketch> sketches_[2];  // Of 4 and of 8 bits.
  std::atomic<std::uint64_t> sketch_bytes_ = 0;
  double sketch_seconds_ = 0;

  std::optional<Upload> upload_;  // Last, so that it stops before the memory goes.
};

}  // namespace hrxdb::gpu
