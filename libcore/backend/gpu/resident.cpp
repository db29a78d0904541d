#include "backend/gpu/resident.h"

#include <algorithm>
#include <utility>

#include "backend/gpu/engine.h"
#include "backend/gpu/tuning.h"

namespace hrxdb::gpu {

Resident::Resident(backend::Source source, backend::Form form, int ordinal, const DeviceOptions& options)
    : source_{std::move(source)},
      ordinal_{ordinal},
      stream_{ordinal},
      borrowed_{source_, ordinal, Tuning::parse(options.schedule).in_place},
      rows_{allocate_rows(form)} {
  const Image image = full_image();
  const std::size_t tile_bytes = std::size_t{kTileRows} * image.row_bytes;
  const std::size_t bytes_before = (tiles() - 1) * tile_bytes;
  const std::size_t bytes_in_last = source_.rows * image.row_bytes - bytes_before;
  if (borrowed_.halves() != nullptr) {
    last_tile_ = image_.hold(tile_bytes);
    stream_.upload(last_tile_, source_.segments[0].data + bytes_before, bytes_in_last);
  } else {
    last_tile_ = image.rows + bytes_before;
    upload_.emplace(source_, rows_, ordinal, options.threads, Tuning::parse(options.schedule).chunk_rows);
  }
  stream_.fill_with_zeros(last_tile_ + bytes_in_last, tile_bytes - bytes_in_last);
}

Rows Resident::allocate_rows(backend::Form form) {
  Rows rows = rows_shape(source_, form);
  const auto padded_rows = kernels::round_up<std::size_t>(rows.count, kTileRows);
  if (form == backend::Form::kBits) {
    rows.packed = image_.hold(padded_rows * rows.pitch);
    return rows;
  }
  rows.halves = borrowed_.halves();
  if (rows.halves == nullptr) rows.halves = image_.hold<std::uint16_t>(padded_rows * rows.pitch);
  if (needs_fp32(source_)) rows.wide = wide_.hold<float>(source_.rows * rows.pitch);
  rows.squares = norms_.hold<double>(rows.count);
  return rows;
}

std::unique_ptr<backend::Engine> Resident::make_engine(const DeviceOptions& options) {
  return gpu::make_engine(shared_from_this(), options);
}

std::uint32_t Resident::wait_for_tiles(std::uint32_t wanted) {
  const std::lock_guard lock{mutex_};
  if (measured_tiles_ >= wanted) return measured_tiles_;

  const std::uint32_t arrived =
      upload_ ? upload_->wait_for(std::min(wanted * kTileRows, rows_.count)) : rows_.count;
  const std::uint32_t whole_tiles = arrived == rows_.count ? tiles() : arrived / kTileRows;
  const Queue queue = stream_.enter();
  auto* odd_rows = device_odd_rows_.hold<OddRows>(1);
  stream_.upload(odd_rows, &odd_rows_, 1);
  if (rows_.packed == nullptr) {
    measure_rows(queue, rows_, {measured_tiles_ * kTileRows, std::min(whole_tiles * kTileRows, rows_.count)},
                 odd_rows);
  }
  stream_.download(&odd_rows_, odd_rows, 1);
  stream_.finish();
  return measured_tiles_ = whole_tiles;
}

Image Resident::full_image() const {
  Image image = image_shape(rows_, rows_.packed != nullptr ? 1 : 16);
  image.rows = rows_.packed != nullptr ? rows_.packed : reinterpret_cast<std::byte*>(rows_.halves);
  image.tail = last_tile_;
  image.tail_row = (tiles() - 1) * kTileRows;
  return image;
}

bool Resident::has_sketch(unsigned bits) const {
  const std::lock_guard lock{mutex_};
  return sketches_[bits / 8].has_value();
}

const DeviceSketch* Resident::sketch(unsigned bits, std::uint64_t budget_bytes) {
  wait_for_tiles(tiles());
  const std::lock_guard lock{mutex_};
  std::optional<DeviceSketch>& sketch = sketches_[bits / 8];
  if (sketch) return &*sketch;

  const Stopwatch stopwatch;
  static_cast<void>(stream_.enter());
  const std::uint64_t needed = rows_.count * sketch_row_bytes(rows_, bits);
  const std::uint64_t taken = sketches_[1 - bits / 8] ? rows_.count * sketch_row_bytes(rows_, 12 - bits) : 0;
  // A quarter of the free memory is left for workspaces.
  if (taken + needed > budget_bytes || needed > free_device_bytes() / 4 * 3) return nullptr;

  DeviceSketch made{source_, rows_, bits, stream_};
  made.encode(rows_, 0, stream_);
  sketch_seconds_ += stopwatch.seconds();
  return &sketch.emplace(std::move(made));
}

backend::Census Resident::census() {
  wait_for_tiles(tiles());
  return {odd_rows_.bad, odd_rows_.bad != 0 ? odd_rows_.first_bad : 0, odd_rows_.zero};
}

void Resident::report(SearchStats& stats) const {
  const backend::Form form = rows_.packed != nullptr ? backend::Form::kBits : backend::Form::kNumbers;
  const std::uint64_t vectors = upload_ ? source_.rows * RowBytes{source_, form}.vector : 0;
  stats.seconds["upload"] = upload_ ? upload_->seconds() : 0;
  stats.bytes["vectors"] = vectors;
  stats.bytes["padding"] = image_.bytes() + wide_.bytes() - vectors;
  stats.bytes["norms"] = norms_.bytes();

  const std::lock_guard lock{mutex_};
  stats.seconds["sketch"] = sketch_seconds_;
  stats.bytes["sketch"] = 0;
  for (const auto& sketch : sketches_) stats.bytes["sketch"] += sketch ? sketch->bytes() : 0;
}

}  // namespace hrxdb::gpu
