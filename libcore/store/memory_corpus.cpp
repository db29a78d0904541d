// Corpus::from_memory: makes a corpus from the caller's values, ids and columns.
#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <deque>
#include <unordered_map>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/printing.h"
#include "store/corpus_impl.h"
#include "store/stored_column.h"

namespace hrxdb {
namespace {

struct ColumnBuffers {
  std::vector<std::byte> values;
  std::vector<std::uint64_t> valid;
  IdList strings;
};

// Everything that the segment points to.
struct MemoryBuffers {
  std::shared_ptr<const void> callers;
  std::vector<std::byte> values;
  IdList ids;
  std::deque<ColumnBuffers> columns;
};

void check_shape(const MemoryRows& given) {
  if (given.dims == 0 || given.dims > kMaxDims) {
    throw usage_error(
        fmt::format("the corpus: rows have {} values, but 1 to {} are expected", given.dims, kMaxDims));
  }
  if (given.values == nullptr && given.rows != 0) {
    throw usage_error("the corpus has rows, but its values are a null pointer");
  }
  if (value_bytes(given.dtype) == 0 || given.rows > PTRDIFF_MAX / (given.dims * value_bytes(given.dtype))) {
    throw usage_error(fmt::format("the corpus: no memory holds {} rows of {} values of type number {}",
                                  given.rows, given.dims, static_cast<int>(given.dtype)));
  }
}

void expect_one_for_each_row(std::size_t count, const std::string& what, std::uint64_t rows) {
  if (count != rows) throw usage_error(fmt::format("the corpus has {} rows, but {} {}", rows, count, what));
}

// Uses the values in place if a scan can read them there, and otherwise copies them.
RowBlock place_values(const MemoryRows& given, MemoryBuffers& buffers) {
  const auto* const first = static_cast<const std::byte*>(given.values);
  const auto width = static_cast<std::int64_t>(value_bytes(given.dtype));
  const std::int64_t value_stride = given.value_stride.value_or(width);
  const std::int64_t row_stride = given.row_stride.value_or(given.dims * value_stride);
  if (given.dtype != DType::kF64 && value_stride == width && row_stride >= given.dims * width) {
    buffers.callers = given.owner;
    return {first, given.rows, given.dims, given.dtype, static_cast<std::size_t>(row_stride)};
  }
  const DType dtype = given.dtype == DType::kF64 ? DType::kF32 : given.dtype;
  buffers.values.resize(given.rows * given.dims * value_bytes(dtype));
  std::byte* out = buffers.values.data();
  for (std::int64_t row = 0; std::cmp_less(row, given.rows); ++row) {
    for (std::int64_t i = 0; i < given.dims; ++i, out += value_bytes(dtype)) {
      const std::byte* value = first + row * row_stride + i * value_stride;
      const float rounded = given.dtype == DType::kF64 ? static_cast<float>(load<double>(value)) : 0;
      std::memcpy(out, given.dtype == DType::kF64 ? static_cast<const void*>(&rounded) : value,
                  value_bytes(dtype));
    }
  }
  return {buffers.values.data(), given.rows, given.dims, dtype, given.dims * value_bytes(dtype)};
}

// Lays a column out as an .hrx file does. NaN counts as null there too.
StoredColumn store_column(const MemoryColumn& given, ColumnBuffers& buffers) {
  StoredColumn column{.name = given.name, .rows = given.values.size()};
  buffers.valid.resize((column.rows + 63) / 64);
  std::unordered_map<std::string_view, std::uint32_t> codes;
  for (std::uint64_t row = 0; row < column.rows; ++row) {
    const Value& value = given.values[row];
    if (value.index() == 0 ||
        (std::holds_alternative<double>(value) && std::isnan(std::get<double>(value)))) {
      ++column.nulls;
      continue;
    }
    const auto type = static_cast<ColumnType>(value.index() - 1);  // Value lists them in the same order.
    if (column.nulls < row && type != column.type) {
      throw usage_error(fmt::format("column {} changes its type in row {}", excerpt(given.name), row));
    }
    column.type = type;
    buffers.values.resize(column.rows * StoredColumn::bytes_of(type));
    buffers.valid[row / 64] |= std::uint64_t{1} << (row % 64);
    const auto put = [&](auto stored) {
      std::memcpy(&buffers.values[row * sizeof stored], &stored, sizeof stored);
    };
    if (const auto* text = std::get_if<std::string_view>(&value)) {
      const auto [entry, is_new] = codes.emplace(*text, codes.size());
      if (is_new) buffers.strings.push_back(*text);
      put(entry->second);
    } else {
      std::visit(put, value);
    }
  }
  buffers.values.resize(column.rows * StoredColumn::bytes_of(column.type));
  column.values = buffers.values.data();
  if (column.nulls > 0) column.valid = buffers.valid;
  column.strings = buffers.strings.view();
  return column;
}

}  // namespace

Corpus Corpus::from_memory(const MemoryRows& rows) {
  check_shape(rows);
  const auto buffers = std::make_shared<MemoryBuffers>();
  if (!rows.ids.empty()) expect_one_for_each_row(rows.ids.size(), "ids", rows.rows);
  for (std::uint64_t row = 0; row < rows.ids.size(); ++row) buffers->ids.set(row, rows.ids[row]);
  const auto columns = std::make_shared<std::vector<StoredColumn>>();
  for (const MemoryColumn& column : rows.columns) {
    expect_one_for_each_row(column.values.size(), "values in column " + excerpt(column.name), rows.rows);
    columns->push_back(store_column(column, buffers->columns.emplace_back()));
  }
  auto impl = std::make_shared<Impl>(
      Impl{.dims = rows.dims, .name = "the corpus", .skip_bad = rows.skip_bad, .origins = {{}}});
  impl->append({.values = place_values(rows, *buffers),
                .name = impl->name,
                .owner = buffers,
                .ids = buffers->ids.view(),
                .columns = columns,
                .are_bad_rows_settled = rows.skip_bad});
  return Corpus{std::move(impl)};
}

Corpus Corpus::from_memory(const void* values, DType dtype, std::uint64_t rows, std::uint32_t dims,
                           std::shared_ptr<const void> owner) {
  return from_memory(
      {.values = values, .dtype = dtype, .rows = rows, .dims = dims, .owner = std::move(owner)});
}

}  // namespace hrxdb
