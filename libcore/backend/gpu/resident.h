// A corpus on one GPU, shared by all its searchers there.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <optional>
#include <span>
#include <vector>

#include "backend/byte_rows.h"
#include "backend/engine.h"
#include "backend/gpu/resources.h"
#include "backend/gpu/sizes.h"
#include "backend/gpu/upload.h"
#include "backend/head_basis.h"

namespace hrxdb::gpu {

// A sketch of a corpus in a GPU's memory.
class DeviceSketch {
 public:
  // Both make room for the codes: of whole rows, or of their heads.
  DeviceSketch(std::span<const float> axis, const Rows& shape, Encoding encoding, const Stream& stream);
  DeviceSketch(const backend::HeadBasis& basis, const Rows& shape, Encoding head, const Stream& stream);

  // Encodes `rows` into the sketch from `first_row` on, and waits. measure_rows() must have seen them.
  void encode(const Rows& rows, std::uint64_t first_row, const Stream& stream);

  [[nodiscard]] const EncodedRows& encoded() const { return encoded_; }
  [[nodiscard]] SketchBasis basis() const { return basis_; }
  [[nodiscard]] std::uint64_t bytes() const {
    return codes_.bytes() + sketch_rows_.bytes() + directions_.bytes();
  }

 private:
  DeviceBuffer codes_;
  DeviceBuffer sketch_rows_;
  DeviceBuffer axis_;
  DeviceBuffer directions_;
  EncodedRows encoded_;
  SketchBasis basis_;
};

// The memory of a DeviceSketch, and what a head needs besides while it is encoded.
std::uint64_t kept_sketch_bytes(const Rows& rows, Encoding encoding);
std::uint64_t head_building_bytes(const Rows& rows, Encoding encoding);

// Makes a sketch of rows that pass through the device in windows, of which each takes up to `window_bytes`.
DeviceSketch sketch_in_windows(const backend::Source& source, Encoding encoding, const Stream& stream,
                               int ordinal, const DeviceOptions& options, std::uint64_t window_bytes,
                               backend::RowStats& found);

class GpuResident final : public backend::Resident, public std::enable_shared_from_this<GpuResident> {
 public:
  // If any rows are `picked`, it holds only those.
  GpuResident(backend::Source source, Encoding encoding, int ordinal, const DeviceOptions& options,
              std::vector<std::uint64_t> picked = {});
  // Adopts FP16 or FP32 rows that are on the device already.
  GpuResident(const Rows& rows, std::shared_ptr<const void> owner, int ordinal);

  std::unique_ptr<backend::Engine> make_engine(const DeviceOptions& options) override;
  std::shared_ptr<backend::Resident> copy_of(std::span<const std::uint64_t> rows) override;

  [[nodiscard]] int ordinal() const { return ordinal_; }
  [[nodiscard]] const Rows& rows() const { return rows_; }
  [[nodiscard]] std::uint32_t tiles() const { return kernels::ceil_div(rows_.count, kTileRows); }

  // Whether the rows are adopted or read in place. If so, the values end with the last row. Otherwise zeros
  // fill the last tile, as they always do for the norms.
  [[nodiscard]] bool is_borrowed() const { return !upload_; }
  // Nearly all that it holds of the device's memory. It never waits.
  [[nodiscard]] std::uint64_t bytes() const {
    return encoded_.bytes() + wide_.bytes() + norms_.bytes() + sketch_bytes_;
  }

  // Waits until at least `wanted` leading tiles are uploaded and measured, and returns how many are.
  std::uint32_t wait_for_tiles(std::uint32_t wanted);

  [[nodiscard]] bool has_arrived() { return !upload_ || upload_->wait_for(0) == rows_.count; }

  // The rows as FP16, or their packed bits.
  [[nodiscard]] EncodedRows full_encoding() const;
  // Builds the sketch if need be, after the upload. Null if there is no room for it, or if
  // the sketches would then take more than the budget.
  const DeviceSketch* sketch(Encoding encoding, std::uint64_t budget_bytes);
  [[nodiscard]] bool has_sketch(Encoding encoding) const;
  [[nodiscard]] std::uint64_t sketch_bytes() const { return sketch_bytes_; }
  // Learns the basis for heads, which sketch() needs for those. Returns null if the rows have no structure,
  // unless `is_forced`.
  const backend::HeadBasis* learn_basis(bool is_forced, const Parallel& parallel);
  // Those of a head that has been built.
  [[nodiscard]] std::optional<kernels::HeadStats> head_stats(Encoding head) const;

  [[nodiscard]] backend::RowStats row_stats();
  void report(SearchStats& stats) const;

 private:
  std::uint16_t* borrow_rows();
  Rows allocate_rows(Encoding encoding, bool in_place);
  Rows with_halves(Rows rows);
  Rows with_norms(Rows rows);
  void pad_last_tile();
  void gather(std::span<const std::uint64_t> wanted, std::span<float> values) const;
  [[nodiscard]] std::vector<float> find_axis() const;

  const backend::Source source_;  // For adopted rows, only its `owner` is set.
  const std::vector<std::uint64_t> picked_;
  const int ordinal_;
  const Stream stream_;
  Owned<void*, hipHostUnregister> registration_;  // Of the host's rows, if the device reads them in place.
  DeviceBuffer encoded_;                          // Only the last tile, if FP16 rows are borrowed.
  std::byte* last_tile_ = nullptr;
  DeviceBuffer wide_;
  DeviceBuffer norms_;
  DeviceBuffer device_row_stats_;
  const Rows rows_;

  mutable std::mutex mutex_;
  std::uint32_t measured_tiles_ = 0;
  DeviceRowStats row_stats_;
  kernels::PerEncoding<std::optional<DeviceSketch>> sketches_;
  std::optional<backend::HeadBasis> basis_;
  std::atomic<std::uint64_t> sketch_bytes_ = 0;
  double sketch_seconds_ = 0;

  std::optional<Upload> upload_;  // Last, so that it stops before the memory goes.
};

// The values of what GpuBackend::load() has returned. They live as long as that.
inline GpuResident& values_of(backend::Resident& loaded, const DeviceOptions& options) {
  return static_cast<GpuResident&>(resident_for(loaded, Encoding::kValues, options));
}

}  // namespace hrxdb::gpu
