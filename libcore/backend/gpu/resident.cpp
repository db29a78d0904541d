// Allocates a corpus's memory on a GPU, measures the rows as they arrive, and builds their sketches.
#include "backend/gpu/resident.h"

#include <algorithm>
#include <utility>

#include "backend/assigner.h"
#include "backend/gpu/scans.h"
#include "backend/gpu/sizes.h"
#include "base/axis.h"

namespace hrxdb::gpu {
namespace {

// A head is built this many rows at a time, which fills a large GPU and keeps their products in its cache.
constexpr std::uint32_t kProjectedRows = 1 << 15;

float* send(std::span<const float> values, DeviceBuffer& buffer, const Stream& stream) {
  auto* copy = buffer.hold<float>(values.size());
  stream.upload(copy, values.data(), values.size());
  stream.finish();
  return copy;
}

}  // namespace

DeviceSketch::DeviceSketch(std::span<const float> axis, const Rows& shape, Encoding encoding,
                           const Stream& stream)
    : encoded_{encoded_shape(shape, encoding)} {
  encoded_.rows = codes_.hold(padded_rows(shape) * encoded_.row_bytes);
  encoded_.sketch_rows = sketch_rows_.hold<kernels::SketchRow>(shape.count);
  stream.fill_with_zeros(encoded_.rows + std::size_t{shape.count} * encoded_.row_bytes,
                         (padded_rows(shape) - shape.count) * encoded_.row_bytes);
  basis_.axis = send(axis, axis_, stream);
}

DeviceSketch::DeviceSketch(const backend::HeadBasis& basis, const Rows& shape, Encoding head,
                           const Stream& stream)
    : DeviceSketch{basis.axes[head], shape, head, stream} {
  basis_.directions = send(basis.directions_of(head), directions_, stream);
}

void DeviceSketch::encode(const Rows& rows, std::uint64_t first_row, const Stream& stream) {
  const Queue queue = stream.enter();
  const bool is_head = basis_.directions != nullptr;
  const std::uint32_t step = is_head ? std::min(rows.count, kProjectedRows) : rows.count;
  DeviceBuffer scratch;
  DeviceBuffer heads;
  SketchBasis basis = basis_;
  basis.scratch = scratch.hold<float>(sketching_scratch_floats(queue.processors, encoded_.code_length));
  basis.heads = heads.hold<float>(is_head ? std::size_t{step} * encoded_.code_length : 0);
  for (std::uint32_t first = 0; first < rows.count; first += step) {
    encode_rows(queue, rows.slice(first, std::min(step, rows.count - first)),
                encoded_.from(first_row + first), basis);
  }
  stream.finish();
}

std::uint64_t kept_sketch_bytes(const Rows& rows, Encoding encoding) {
  return rows.count * sketch_row_bytes(rows, encoding) +
         std::uint64_t{info(encoding).head_length} * rows.dims * sizeof(float);
}

std::uint64_t head_building_bytes(const Rows& rows, Encoding encoding) {
  return std::uint64_t{info(encoding).head_length} * std::min(rows.count, kProjectedRows) * sizeof(float);
}

DeviceSketch sketch_in_windows(const backend::Source& source, Encoding encoding, const Stream& stream,
                               int ordinal, const DeviceOptions& options, std::uint64_t window_bytes,
                               backend::RowStats& found) {
  DeviceSketch sketch{find_axis(source.segments, source.dims), rows_shape(source), encoding, stream};
  const std::shared_ptr<void> recycling = recycle_blocks(ordinal);
  const std::uint64_t step = window_rows(source, std::min(window_bytes, kAmpleWorkspaceBytes));
  for (std::uint64_t first = 0; first < source.rows; first += step) {
    GpuResident window{source.slice({first, first + step}), Encoding::kValues, ordinal, options};
    found.add(window.row_stats(), first);
    sketch.encode(window.rows(), first, stream);
  }
  return sketch;
}

GpuResident::GpuResident(backend::Source source, Encoding encoding, int ordinal, const DeviceOptions& options,
                         std::vector<std::uint64_t> picked)
    : source_{std::move(source)},
      picked_{std::move(picked)},
      ordinal_{ordinal},
      stream_{ordinal},
      rows_{allocate_rows(encoding, GpuSchedule::parse(options.schedule).in_place)} {
  if (!registration_) {
    upload_.emplace(source_, picked_, rows_, ordinal, options);
  }
  pad_last_tile();
}

GpuResident::GpuResident(const Rows& rows, std::shared_ptr<const void> owner, int ordinal)
    : source_{.owner = std::move(owner)},
      ordinal_{ordinal},
      stream_{ordinal},
      rows_{with_norms(with_halves(rows))} {
  pad_last_tile();
}

// Lets the device read the host's rows where they lie, and returns their address there. It returns null
// unless they are one run of FP16 rows, laid out as on the device, and the runtime agrees.
//
// That saves a second copy on a GPU that shares the host's memory, but is never the default. It pins every
// page of the corpus, and AMD's runtime is far slower to pin a mapped file than to copy it.
std::uint16_t* GpuResident::borrow_rows() {
  const RowBlock& rows = source_.segments.front();
  const bool fits = source_.segments.size() == 1 && rows.dtype == DType::kF16 &&
                    rows.stride_bytes == rows.row_bytes() && rows.row_bytes() % kChunkBytes == 0 &&
                    reinterpret_cast<std::uintptr_t>(rows.data) % kChunkBytes == 0;
  if (!fits) return nullptr;

  rows.check();  // The device's own reads will verify no checksum.
  // A mapped file can only be registered for reading, which not every runtime offers.
  constexpr unsigned kReadOnly = 8;
  void* host = const_cast<std::byte*>(rows.data);
  const std::size_t bytes = rows.rows * rows.row_bytes();
  if (!succeeded(hipHostRegister(host, bytes, kReadOnly)) && !succeeded(hipHostRegister(host, bytes, 0)))
    return nullptr;
  registration_.reset(host);
  void* device = nullptr;
  if (succeeded(hipHostGetDevicePointer(&device, host, 0))) return static_cast<std::uint16_t*>(device);
  registration_.reset();
  return nullptr;
}

Rows GpuResident::allocate_rows(Encoding encoding, bool in_place) {
  Rows rows = rows_shape(source_, encoding);
  if (!picked_.empty()) rows.count = static_cast<std::uint32_t>(picked_.size());
  if (encoding == Encoding::kBits) {
    rows.packed = encoded_.hold(padded_rows(rows) * rows.pitch);
    return rows;
  }
  if (in_place && picked_.empty()) rows.halves = borrow_rows();
  if (needs_fp32(source_)) rows.wide = wide_.hold<float>(padded_rows(rows) * rows.pitch);
  return with_norms(with_halves(rows));
}

Rows GpuResident::with_halves(Rows rows) {
  if (rows.halves == nullptr) rows.halves = encoded_.hold<std::uint16_t>(padded_rows(rows) * rows.pitch);
  return rows;
}

Rows GpuResident::with_norms(Rows rows) {
  rows.squares = norms_.hold<double>(padded_rows(rows));
  return rows;
}

void GpuResident::pad_last_tile() {
  const EncodedRows encoded = full_encoding();
  const std::size_t row_bytes = encoded.row_bytes;
  const std::size_t held = rows_.count - encoded.tail_row;
  std::byte* in_place = encoded.rows + encoded.tail_row * row_bytes;
  const bool are_halves_borrowed = is_borrowed() && rows_.wide == nullptr;
  last_tile_ = are_halves_borrowed ? encoded_.hold(kTileRows * row_bytes) : in_place;
  if (are_halves_borrowed) stream_.copy(last_tile_, in_place, held * row_bytes);

  const std::size_t spare = kTileRows - held;
  stream_.fill_with_zeros(last_tile_ + held * row_bytes, spare * row_bytes);
  if (rows_.squares != nullptr) stream_.fill_with_zeros(rows_.squares + rows_.count, spare * sizeof(double));
  if (rows_.wide != nullptr && !is_borrowed()) {
    stream_.fill_with_zeros(rows_.wide + std::size_t{rows_.count} * rows_.pitch,
                            spare * rows_.pitch * sizeof(float));
  }
}

// Reads the device's copy, which is the only one that adopted rows have.
void GpuResident::gather(std::span<const std::uint64_t> wanted, std::span<float> values) const {
  const Queue queue = stream_.enter();
  DeviceBuffer rows_memory;
  DeviceBuffer values_memory;
  auto* rows = rows_memory.hold<std::uint64_t>(wanted.size());
  auto* gathered = values_memory.hold<float>(values.size());
  stream_.upload(rows, wanted.data(), wanted.size());
  gather_rows(queue, rows_, rows, static_cast<std::uint32_t>(wanted.size()), gathered);
  stream_.download(values.data(), gathered, values.size());
  stream_.finish();
}

std::shared_ptr<backend::Resident> GpuResident::copy_of(std::span<const std::uint64_t> rows) {
  wait_for_tiles(tiles());
  const std::lock_guard lock{mutex_};
  const Queue queue = stream_.enter();
  // The copy needs as much again for its sketches and its workspace.
  if (rows_.packed != nullptr || 2 * (bytes() - sketch_bytes_) > free_device_bytes()) return nullptr;

  Rows copied{.count = static_cast<std::uint32_t>(rows.size()), .dims = rows_.dims, .pitch = rows_.pitch};
  const auto memory = std::make_shared<DeviceBuffer>();
  const std::size_t values = rows.size() * rows_.pitch;
  void* const copy = rows_.wide != nullptr ? static_cast<void*>(copied.wide = memory->hold<float>(values))
                                           : (copied.halves = memory->hold<std::uint16_t>(values));
  DeviceBuffer wanted;
  copy_rows(queue, rows_, copy_to(wanted, stream_, rows), copied.count, copy);
  stream_.finish();
  const auto resident = std::make_shared<GpuResident>(copied, memory, ordinal_);
  resident->basis_ = basis_;
  return resident;
}

std::vector<float> GpuResident::find_axis() const {
  std::vector<std::uint64_t> sample;
  for (std::uint64_t row = 0; row < rows_.count; row += axis_sample_stride(rows_.count))
    sample.push_back(row);
  std::vector<float> values(sample.size() * rows_.dims);
  gather(sample, values);
  return hrxdb::find_axis(backend::source_of(values, rows_.dims).segments, rows_.dims);
}

const backend::HeadBasis* GpuResident::learn_basis(bool is_forced, const Parallel& parallel) {
  wait_for_tiles(tiles());
  const std::lock_guard lock{mutex_};
  const ScopedTimer timer{sketch_seconds_};
  const backend::RowSampler sampler{rows_.count, rows_.dims, std::bind_front(&GpuResident::gather, this)};
  if (!basis_ && (is_forced || has_structure(sampler, parallel)))
    basis_ = learn_head_basis(sampler, parallel);
  return basis_ ? &*basis_ : nullptr;
}

std::optional<kernels::HeadStats> GpuResident::head_stats(Encoding head) const {
  const std::lock_guard lock{mutex_};
  return basis_ && sketches_[head] ? std::optional{basis_->stats[head]} : std::nullopt;
}

std::uint32_t GpuResident::wait_for_tiles(std::uint32_t wanted) {
  const std::lock_guard lock{mutex_};
  if (measured_tiles_ >= wanted) return measured_tiles_;

  const std::uint32_t arrived =
      upload_ ? upload_->wait_for(std::min(wanted * kTileRows, rows_.count)) : rows_.count;
  const std::uint32_t whole_tiles = arrived == rows_.count ? tiles() : arrived / kTileRows;
  const Queue queue = stream_.enter();
  auto* unusual_rows = device_row_stats_.hold<DeviceRowStats>(1);
  stream_.upload(unusual_rows, &row_stats_, 1);
  if (rows_.packed == nullptr) {
    measure_rows(queue, rows_, {measured_tiles_ * kTileRows, std::min(whole_tiles * kTileRows, rows_.count)},
                 unusual_rows);
  }
  DeviceRowStats counted;  // Stored only on success, or a retry after a failure would count rows twice.
  stream_.download(&counted, unusual_rows, 1);
  stream_.finish();
  row_stats_ = counted;
  return measured_tiles_ = whole_tiles;
}

EncodedRows GpuResident::full_encoding() const {
  EncodedRows encoded = encoded_shape(rows_, rows_.encoding());
  encoded.rows = rows_.packed != nullptr ? rows_.packed : reinterpret_cast<std::byte*>(rows_.halves);
  encoded.tail = last_tile_;
  encoded.tail_row = (tiles() - 1) * kTileRows;
  return encoded;
}

bool GpuResident::has_sketch(Encoding encoding) const {
  const std::lock_guard lock{mutex_};
  return sketches_[encoding].has_value();
}

const DeviceSketch* GpuResident::sketch(Encoding encoding, std::uint64_t budget_bytes) {
  wait_for_tiles(tiles());
  const std::lock_guard lock{mutex_};
  std::optional<DeviceSketch>& sketch = sketches_[encoding];
  if (sketch) return &*sketch;

  const Stopwatch stopwatch;
  static_cast<void>(stream_.enter());
  const std::uint64_t needed = kept_sketch_bytes(rows_, encoding) + head_building_bytes(rows_, encoding);
  std::uint64_t taken = 0;
  for (const kernels::EncodingInfo& other : kernels::kEncodings)
    taken += sketches_[other.encoding] ? kept_sketch_bytes(rows_, other.encoding) : 0;
  // A quarter of the free memory is left for workspaces.
  if (taken + needed > budget_bytes || needed > free_device_bytes() / 4 * 3) return nullptr;

  DeviceSketch made = basis_ && info(encoding).is_head()
                          ? DeviceSketch{*basis_, rows_, encoding, stream_}
                          : DeviceSketch{find_axis(), rows_, encoding, stream_};
  made.encode(rows_, 0, stream_);
  sketch_bytes_ += made.bytes();
  sketch_seconds_ += stopwatch.seconds();
  return &sketch.emplace(std::move(made));
}

backend::RowStats GpuResident::row_stats() {
  wait_for_tiles(tiles());
  return {row_stats_.bad, row_stats_.bad != 0 ? row_stats_.first_bad : 0, row_stats_.zero};
}

void GpuResident::report(SearchStats& stats) const {
  const std::uint64_t vectors = upload_ ? rows_.count * RowBytes{source_, rows_.encoding()}.vector : 0;
  stats.seconds["upload"] = upload_ ? upload_->seconds() : 0;
  stats.bytes["vectors"] = vectors;
  stats.bytes["padding"] = encoded_.bytes() + wide_.bytes() - vectors;
  stats.bytes["norms"] = norms_.bytes();

  const std::lock_guard lock{mutex_};
  stats.seconds["sketch"] = sketch_seconds_;
  stats.bytes["sketch"] = sketch_bytes_;
}

}  // namespace hrxdb::gpu
