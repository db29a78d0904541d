#include "backend/gpu/resident.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "backend/gpu/engine.h"
#include "backend/gpu/tuning.h"
#include "base/axis.h"
#include "base/errors.h"

namespace hrxdb::gpu {
namespace {

bool fits_fp16(const RowBlock& segment) {
  return segment.dtype == DType::kF16 || value_bytes(segment.dtype) == 1;
}

}  // namespace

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
  constexpr const char* kHint = "use --device cpu, or search the files a few at a time";
  if (source_.rows > kMaxRows) {
    throw device_error(fmt::format("{}:{}: the corpus has {} rows, but a GPU holds at most {}", kBackendName,
                                   ordinal_, source_.rows, kMaxRows),
                       kHint);
  }
  const bool packed = form == backend::Form::kBits;
  const bool wide = !std::ranges::all_of(source_.segments, fits_fp16);
  const std::uint32_t pitch =
      kernels::round_up<std::uint32_t>(source_.dims, kChunkBytes / (packed ? 1 : sizeof(std::uint16_t)));
  const auto padded_rows = kernels::round_up<std::size_t>(source_.rows, kTileRows);
  std::uint16_t* const borrowed = borrowed_.halves();
  const std::size_t row_bytes =
      borrowed != nullptr ? 0 : pitch * (sizeof(std::uint16_t) + (wide ? sizeof(float) : 0));
  const std::size_t needed = padded_rows * ((packed ? pitch : row_bytes + sizeof(double)) + sizeof(RowTerms));
  if (const std::size_t free = free_device_bytes(); needed > free) {
    throw device_error(fmt::format("{}:{}: the corpus needs {} bytes, but {} are free", kBackendName,
                                   ordinal_, needed, free),
                       kHint);
  }

  if (packed) {
    return {.count = static_cast<std::uint32_t>(source_.rows),
            .dims = source_.dims,
            .pitch = pitch,
            .packed = image_.hold(padded_rows * pitch),
            .tiered = !source_.later_tiers.empty()};
  }
  return {.halves = borrowed != nullptr ? borrowed : image_.hold<std::uint16_t>(padded_rows * pitch),
          .wide = wide ? wide_.hold<float>(source_.rows * pitch) : nullptr,
          .squares = norms_.hold<double>(source_.rows),
          .count = static_cast<std::uint32_t>(source_.rows),
          .dims = source_.dims,
          .pitch = pitch};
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
  return sketches_[bits / 8].image.has_value();
}

std::optional<Image> Resident::sketch(unsigned bits) {
  wait_for_tiles(tiles());
  const std::lock_guard lock{mutex_};
  StoredSketch& stored = sketches_[bits / 8];
  if (stored.image) return stored.image;

  const Stopwatch stopwatch;
  const Queue queue = stream_.enter();
  Image image = image_shape(rows_, bits);
  const std::size_t padded_rows = std::size_t{tiles()} * kTileRows;
  // A quarter of the free memory is left for workspaces.
  const std::size_t needed = padded_rows * (image.row_bytes + sizeof(kernels::SketchRow) + sizeof(RowTerms));
  if (needed > free_device_bytes() / 4 * 3) return std::nullopt;

  if (axis_ == nullptr) {
    auto* axis = axis_memory_.hold<float>(rows_.dims);
    const std::vector<float> values = find_axis(source_.segments, rows_.dims);
    stream_.upload(axis, values.data(), values.size());
    stream_.finish();
    axis_ = axis;
  }
  image.rows = stored.codes.hold(padded_rows * image.row_bytes);
  image.sketch_rows = stored.rows.hold<kernels::SketchRow>(rows_.count);
  stream_.fill_with_zeros(image.rows + source_.rows * image.row_bytes,
                          (padded_rows - source_.rows) * image.row_bytes);
  DeviceBuffer scratch;
  encode_rows(queue, rows_, image,
              {axis_, scratch.hold<float>(sketching_scratch_floats(queue.processors, rows_.dims))});
  stream_.finish();
  sketch_seconds_ += stopwatch.seconds();
  return stored.image = image;
}

backend::Census Resident::census() {
  wait_for_tiles(tiles());
  return {odd_rows_.bad, odd_rows_.bad != 0 ? odd_rows_.first_bad : 0, odd_rows_.zero};
}

void Resident::report(SearchStats& stats) const {
  const std::size_t value_size = rows_.packed != nullptr ? 1
                                 : rows_.wide != nullptr ? sizeof(float) + sizeof(std::uint16_t)
                                                         : sizeof(std::uint16_t);
  const std::uint64_t vectors = upload_ ? source_.rows * source_.dims * value_size : 0;
  stats.seconds["upload"] = upload_ ? upload_->seconds() : 0;
  stats.bytes["vectors"] = vectors;
  stats.bytes["padding"] = image_.bytes() + wide_.bytes() - vectors;
  stats.bytes["norms"] = norms_.bytes();

  const std::lock_guard lock{mutex_};
  stats.seconds["sketch"] = sketch_seconds_;
  stats.bytes["sketch"] = 0;
  for (const StoredSketch& stored : sketches_)
    stats.bytes["sketch"] += stored.codes.bytes() + stored.rows.bytes();
}

}  // namespace hrxdb::gpu
