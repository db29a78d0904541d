// The reader for binary matrices. It maps rows in place if it can, and otherwise converts a chunk at a time.
#include "formats/binary/array_reader.h"

#include <fmt/format.h>

#include <algorithm>
#include <limits>
#include <numeric>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/thread_pool.h"
#include "formats/documents.h"

namespace hrxdb {
namespace {

// Each chunk of a column-major array costs one read per column, so it should hold many rows.
constexpr std::size_t kColumnMajorChunkBytes = std::size_t{16} << 20;
constexpr std::size_t kRowsPerCheck = 1 << 14;
// ArrayLayout::columns is allocated before the header is checked against the file's size, so it
// needs a limit.
constexpr std::uint32_t kMaxColumnMajorDims = 1U << 24;

class ArrayReader final : public Reader {
 public:
  ArrayReader(Payload payload, ArrayLayout layout, SharedIds ids, std::vector<NextItem> fields)
      : payload_{std::move(payload)},
        layout_{std::move(layout)},
        ids_{std::move(ids)},
        fields_{std::move(fields)},
        prefix_bytes_{layout_.length_prefix ? sizeof(std::uint32_t) : 0},
        stride_bytes_{prefix_bytes_ + layout_.dims * layout_.type.bytes} {
    if (layout_.rows != 0 || layout_.dims != 0) check_dims(payload_.name, layout_.dims, layout_.max_dims);
    if (!layout_.columns.empty()) payload_.map_stream();
    if (!payload_.stream) {
      check_size(payload_.part.size());
      if (!layout_.rows) layout_.rows = payload_.part.size() / stride_bytes_;
    }
  }

  std::optional<MappedRows> map() override {
    if (payload_.stream || !layout_.type.is_native() || !layout_.columns.empty()) return std::nullopt;
    if (!fields_.empty()) return std::nullopt;  // Only next() can deliver them.
    RowBlock values = view(payload_.part.data(), layout_.rows.value_or(0));
    values.file = payload_.file.get();
    if (layout_.length_prefix) {
      Parallel{}.for_each_slice(values.rows, kRowsPerCheck, [&](Slice rows, unsigned) {
        check_prefixes(values.slice(rows.begin, rows.size()), rows.begin);
      });
    }
    const std::pair owners{payload_.file, ids_.owner};
    return MappedRows{values, ids_.view, std::make_shared<decltype(owners)>(owners)};
  }

  std::optional<RowChunk> next() override {
    RowChunk chunk{.values = payload_.stream ? take_from_stream() : take_from_file(), .first_row = next_row_};
    if (chunk.values.rows == 0) return std::nullopt;
    check_prefixes(chunk.values, next_row_);
    if (!layout_.type.is_native()) convert(chunk);
    chunk_ids_.clear();
    for (std::size_t i = 0; i < chunk.values.rows && !ids_.view.empty(); ++i) {
      chunk_ids_.set(i, ids_.view[next_row_ + i]);
    }
    chunk.ids = chunk_ids_.view();
    kept_.clear();
    for (std::size_t i = 0; i < chunk.values.rows && !fields_.empty(); ++i) {
      for (const NextItem& field : fields_) kept_.push_back(field ? field() : Datum{});
    }
    chunk.kept = fields_.empty() ? nullptr : &kept_;
    next_row_ += chunk.values.rows;
    return chunk;
  }

 private:
  // The block already has the type that convert() will produce, even though its bytes may not.
  RowBlock view(const void* data, std::uint64_t rows) const {
    const std::byte* values = rows == 0 ? nullptr : static_cast<const std::byte*>(data) + prefix_bytes_;
    return {values, rows, static_cast<std::uint32_t>(layout_.dims), layout_.type.dtype(), stride_bytes_};
  }

  [[nodiscard]] std::size_t rows_wanted(std::size_t chunk_bytes) const {
    const std::uint64_t left = layout_.rows.value_or(UINT64_MAX) - next_row_;
    return left == 0 ? 0 : std::clamp<std::uint64_t>(chunk_bytes / stride_bytes_, 1, left);
  }

  // Waits for one row only: the rest of the chunk is whatever has arrived.
  RowBlock take_from_stream() {
    Input& input = *payload_.stream;
    const std::size_t wanted = rows_wanted(kChunkBytes);
    if (wanted == 0 || input.peek(stride_bytes_).size() < stride_bytes_) {
      check_size(next_row_ * stride_bytes_ + input.skip(UINT64_MAX));
      return {};
    }
    while (input.buffered().size() < wanted * stride_bytes_ && input.fill(Wait::kNo)) {
    }
    const std::string_view arrived = input.buffered();
    const std::size_t rows = std::min(wanted, arrived.size() / stride_bytes_);
    input.consume(rows * stride_bytes_);
    return view(arrived.data(), rows);
  }

  RowBlock take_from_file() {
    const std::size_t rows = rows_wanted(layout_.columns.empty() ? kChunkBytes : kColumnMajorChunkBytes);
    raw_.resize(rows * stride_bytes_);
    if (layout_.columns.empty()) {
      payload_.file->copy(payload_.part.subspan(next_row_ * stride_bytes_, raw_.size()), raw_.data());
    } else if (rows > 0) {
      transpose(rows);
    }
    return view(raw_.data(), rows);
  }

  void transpose(std::size_t rows) {
    const std::size_t width = layout_.type.bytes;
    std::vector<std::byte> column(rows * width);
    for (std::size_t i = 0; i < layout_.dims; ++i) {
      const std::uint64_t first = layout_.columns[i] * layout_.rows.value_or(0) + next_row_;
      payload_.file->copy(payload_.part.subspan(first * width, column.size()), column.data());
      for (std::size_t row = 0; row < rows; ++row) {
        std::copy_n(&column[row * width], width, &raw_[row * stride_bytes_ + i * width]);
      }
    }
  }

  void convert(RowChunk& chunk) {
    RowBlock& values = chunk.values;
    converted_.resize((values.rows * values.row_bytes() + sizeof(float) - 1) / sizeof(float));
    auto* const destination = reinterpret_cast<std::byte*>(converted_.data());
    bad_.clear();
    for (std::size_t i = 0; i < values.rows; ++i) {
      if (layout_.type.convert(values.row(i), values.dims, destination + i * values.row_bytes())) continue;
      std::fill_n(&converted_[i * values.dims], values.dims, std::numeric_limits<float>::quiet_NaN());
      bad_.push_back({i, std::string{kInexactInteger}});
    }
    values.data = destination;
    values.stride_bytes = values.row_bytes();
    chunk.bad = bad_;
  }

  void check_prefixes(const RowBlock& values, std::uint64_t first_row) const {
    for (std::uint64_t i = 0; i < values.rows && layout_.length_prefix; ++i) {
      const auto length = load<std::uint32_t>(values.row(i) - prefix_bytes_);
      if (length == values.dims) continue;
      throw data_error(fmt::format("{}: row {} gives its length as {}, but row 0 has {} values",
                                   payload_.name, first_row + i, length, values.dims),
                       layout_.size_hint);
    }
  }

  void check_size(std::uint64_t bytes) const {
    const std::uint64_t rows =
        layout_.rows ? *layout_.rows : bytes / stride_bytes_ + (bytes % stride_bytes_ == 0 ? 0 : 1);
    const std::uint64_t expected = saturating_multiply(rows, stride_bytes_);
    if (bytes == expected) return;
    if (bytes > expected && !layout_.surplus_hint.empty()) {
      throw data_error(fmt::format("{}: {} bytes follow the array of {} x {} values", payload_.name,
                                   bytes - expected, rows, layout_.dims),
                       layout_.surplus_hint);
    }
    throw data_error(
        fmt::format("{}: found {} bytes, but expected {} for {} x {} {} values", payload_.name,
                    payload_.header_bytes + bytes, saturating_add(payload_.header_bytes, expected), rows,
                    layout_.dims, layout_.type.name()),
        layout_.size_hint.empty() && bytes < expected ? "the file was cut short; copy it again"
                                                      : layout_.size_hint);
  }

  Payload payload_;
  ArrayLayout layout_;
  SharedIds ids_;
  std::vector<NextItem> fields_;
  std::size_t prefix_bytes_;
  std::size_t stride_bytes_;
  std::uint64_t next_row_ = 0;
  std::vector<std::byte> raw_;
  std::vector<float> converted_;
  std::vector<BadRow> bad_;
  IdList chunk_ids_;
  DatumList kept_;
};

// In column-major order the first axis varies fastest, but within a flattened row the last one does.
std::vector<std::uint32_t> column_order(std::span<const std::uint64_t> axes) {
  std::vector<std::uint32_t> columns{0};
  for (const std::uint64_t length : axes) {
    std::vector<std::uint32_t> longer;
    for (const std::uint32_t column : columns) {
      for (std::uint64_t i = 0; i < length; ++i) {
        longer.push_back(static_cast<std::uint32_t>(column + i * columns.size()));
      }
    }
    columns = std::move(longer);
  }
  return columns;
}

// The layout of a 3-D array in which each matrix is a document.
ArrayLayout documents_layout(ValueType type, std::span<const std::uint64_t> axes, bool column_major,
                             const std::string& name) {
  check_dims(name, axes[2]);
  if (axes[1] == 0 || axes[1] > kMaxVectors) {
    throw file_error(name, "row 0 {}", axes[1] == 0 ? kNoVectorsProblem : too_many_vectors_problem(axes[1]));
  }
  ArrayLayout layout{.type = type,
                     .rows = axes[0],
                     .dims = axes[1] * axes[2],
                     .max_dims = column_major ? kMaxColumnMajorDims : UINT32_MAX,
                     .vector_dims = static_cast<std::uint32_t>(axes[2])};
  check_dims(name, layout.dims, layout.max_dims);
  if (column_major) layout.columns = column_order(axes.subspan(1));
  return layout;
}

}  // namespace

Payload Payload::rest_of(std::unique_ptr<Input> input) {
  Payload payload{.name = input->name(), .header_bytes = input->offset(), .file = input->mapping()};
  if (payload.file) {
    payload.part = payload.file->bytes().subspan(std::min(input->offset(), payload.file->bytes().size()));
  } else {
    payload.stream = std::move(input);
  }
  return payload;
}

Payload Payload::part_of(std::shared_ptr<const MappedFile> file, std::span<const std::byte> part) {
  std::string name = file->path();
  return {.name = std::move(name), .file = std::move(file), .part = part};
}

void Payload::map_stream() {
  if (!stream) return;
  file = std::exchange(stream, nullptr)->map_rest();
  part = file->bytes();
}

std::uint64_t count_values(std::span<const std::uint64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), std::uint64_t{1}, saturating_multiply);
}

ArrayLayout ArrayLayout::from_shape(ValueType type, std::span<const std::uint64_t> shape, bool column_major,
                                    const std::string& name, const ReadRequest& request) {
  if (request.options.documents && shape.size() == 3)
    return documents_layout(type, shape, column_major, name);
  // A leading axis of length 1 is a batch axis, and is dropped unless the whole array is meant to be one row.
  auto axes = shape;
  while (axes.size() > 2 && axes.front() == 1 && count_values(axes) != request.options.dims) {
    axes = axes.subspan(1);
  }
  const auto row_axes = axes.size() > 1 ? axes.subspan(1) : axes;
  ArrayLayout layout{
      .type = type, .rows = axes.size() > 1 ? axes.front() : 1, .dims = count_values(row_axes)};
  if (axes.size() == 1 && layout.dims == 0) layout.rows = 0;
  if (layout.rows == 0 && layout.dims == 0) return layout;

  const bool holds_matrices =
      std::ranges::count_if(row_axes, [](std::uint64_t length) { return length > 1; }) > 1;
  if (holds_matrices && layout.dims != request.options.dims) {
    throw data_error(
        fmt::format("{}: the array has the shape ({}), so each row is a matrix and not one vector", name,
                    fmt::join(shape, ", ")),
        request.role == Role::kQueries
            ? ""
            : fmt::format("to flatten each into one, give `dims` {}{}", layout.dims,
                          shape.size() == 3 ? fmt::format("; {}", kDocumentsHint) : ""));
  }
  layout.max_dims = column_major ? std::min(request.max_dims, kMaxColumnMajorDims) : request.max_dims;
  check_dims(name, layout.dims, layout.max_dims);
  if (column_major && layout.dims > 1 && axes.size() > 1) layout.columns = column_order(row_axes);
  return layout;
}

SharedIds SharedIds::of(IdList ids) {
  auto owner = std::make_shared<const IdList>(std::move(ids));
  return {owner->view(), owner};
}

std::unique_ptr<Reader> read_array(Payload payload, ArrayLayout layout, SharedIds ids,
                                   std::vector<NextItem> fields) {
  const std::uint32_t vector_dims = layout.vector_dims;
  std::unique_ptr<Reader> reader =
      std::make_unique<ArrayReader>(std::move(payload), std::move(layout), std::move(ids), std::move(fields));
  return vector_dims != 0 ? read_padded_documents(std::move(reader), vector_dims) : std::move(reader);
}

std::string_view take_header(Input& input, std::uint64_t bytes, std::uint64_t limit, const char* what) {
  if (bytes > limit) {
    throw file_error(input.name(), "the {} has {} bytes, but the limit is {}", what, bytes, limit);
  }
  const std::uint64_t end = input.offset() + bytes;
  const std::string_view header = input.take(bytes);
  if (header.size() == bytes) return header;
  throw file_error(input.name(), "found {} bytes, but expected at least {} for the {}", input.offset(), end,
                   what);
}

void check_dims(const std::string& name, std::uint64_t dims, std::uint32_t max_dims) {
  if (dims >= 1 && dims <= max_dims) return;
  throw file_error(name, "rows have {} values, but 1 to {} are expected", dims, max_dims);
}

}  // namespace hrxdb
