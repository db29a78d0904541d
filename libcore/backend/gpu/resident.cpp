#include "backend/gpu/resident.h"

#include <algorithm>
#include <utility>

#include "backend/assigner.h"
#include "backend/gpu/engine.h"
#include "backend/gpu/tuning.h"
#include "base/axis.h"

namespace hrxdb::gpu {

Resident::Resident(backend::Source source, backend::Form form, int ordinal, const DeviceOptions& options)
    : source_{std::move(source)},
      ordinal_{ordinal},
      stream_{ordinal},
      borrowed_{source_, Tuning::parse(options.schedule).in_place},
      rows_{allocate_rows(form)} {
  if (borrowed_.halves() == nullptr) {
    upload_.emplace(source_, rows_, ordinal, options.threads, Tuning::parse(options.schedule).chunk_rows);
  }
  pad_last_tile();
}

Resident::Resident(const Rows& rows, std::shared_ptr<const void> owner, int ordinal)
    : source_{.owner = std::move(owner)}, ordinal_{ordinal}, stream_{ordinal}, rows_{with_norms(rows)} {
  pad_last_tile();
}

Rows Resident::allocate_rows(backend::Form form) {
  Rows rows = rows_shape(source_, form);
  if (form == backend::Form::kBits) {
    rows.packed = image_.hold(padded_rows(rows) * rows.pitch);
    return rows;
  }
  rows.halves = borrowed_.halves();
  if (rows.halves == nullptr) rows.halves = image_.hold<std::uint16_t>(padded_rows(rows) * rows.pitch);
  if (needs_fp32(source_)) rows.wide = wide_.hold<float>(padded_rows(rows) * rows.pitch);
  return with_norms(rows);
}

Rows Resident::with_norms(Rows rows) {
  rows.squares = norms_.hold<double>(padded_rows(rows));
  return rows;
}

void Resident::pad_last_tile() {
  const Image image = full_image();
  const std::size_t row_bytes = image.row_bytes;
  const std::size_t held = rows_.count - image.tail_row;
  std::byte* in_place = image.rows + image.tail_row * row_bytes;
  last_tile_ = is_borrowed() ? image_.hold(kTileRows * row_bytes) : in_place;
  if (is_borrowed()) stream_.copy(last_tile_, in_place, held * row_bytes);

  const std::size_t spare = kTileRows - held;
  stream_.fill_with_zeros(last_tile_ + held * row_bytes, spare * row_bytes);
  if (rows_.squares != nullptr) stream_.fill_with_zeros(rows_.squares + rows_.count, spare * sizeof(double));
  if (rows_.wide != nullptr) {
    stream_.fill_with_zeros(rows_.wide + std::size_t{rows_.count} * rows_.pitch,
                            spare * rows_.pitch * sizeof(float));
  }
}

// From the device's copy of the sample, which is the only one that adopted rows have.
std::vector<float> Resident::find_axis() const {
  std::vector<std::uint64_t> sample;
  for (std::uint64_t row = 0; row < rows_.count; row += axis_sample_stride(rows_.count))
    sample.push_back(row);
  std::vector<float> values(sample.size() * rows_.dims);
  DeviceBuffer sample_memory;
  DeviceBuffer values_memory;
  auto* wanted = sample_memory.hold<std::uint64_t>(sample.size());
  auto* gathered = values_memory.hold<float>(values.size());
  stream_.upload(wanted, sample.data(), sample.size());
  gather_rows(stream_.enter(), rows_, wanted, static_cast<std::uint32_t>(sample.size()), gathered);
  stream_.download(values.data(), gathered, values.size());
  stream_.finish();
  return hrxdb::find_axis(backend::source_of(values, rows_.dims).segments, rows_.dims);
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
  OddRows counted;  // Kept apart until it is whole, or a retry after a failure would count rows twice.
  stream_.download(&counted, odd_rows, 1);
  stream_.finish();
  odd_rows_ = counted;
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

  DeviceSketch made{find_axis(), rows_, bits, stream_};
  made.encode(rows_, 0, stream_);
  sketch_bytes_ += made.bytes();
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
  stats.bytes["sketch"] = sketch_bytes_;
}

}  // namespace hrxdb::gpu
