// Corpus::from_memory: makes a corpus from the caller's values, ids and columns.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <cstring>
#include <deque>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/printing.h"
#include "formats/documents.h"
#include "store/corpus_impl.h"
#include "store/file_columns.h"
#include "store/lengths.h"

namespace hrxdb {
namespace {

// Everything that the segment points to.
struct MemoryBuffers {
  std::shared_ptr<const void> callers;
  std::vector<std::byte> values;
  IdList ids;
  std::deque<BuiltColumn> columns;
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
  if (given.padded_length == 0) return;
  if (!given.lengths.empty()) throw usage_error("the corpus has both lengths and a padded length");
  if (given.padded_length > kMaxVectors)
    throw usage_error("the corpus: row 0 " + too_many_vectors_problem(given.padded_length));
  if (given.rows % given.padded_length != 0) {
    throw usage_error(fmt::format("the corpus has {} vectors, which is no multiple of the padded length, {}",
                                  given.rows, given.padded_length));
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

ColumnType type_of(const MemoryColumn& column) {
  std::optional<ColumnType> common;
  for (std::uint64_t row = 0; row < column.values.size(); ++row) {
    const Value& value = column.values[row];
    if (value.index() == 0 || (std::holds_alternative<double>(value) && std::isnan(std::get<double>(value))))
      continue;
    const auto type = static_cast<ColumnType>(value.index() - 1);  // Value lists them in the same order.
    if (common.value_or(type) != type) {
      throw usage_error(fmt::format("column {} changes its type in row {}", excerpt(column.name), row));
    }
    common = type;
  }
  return common.value_or(ColumnType::kString);
}

}  // namespace

Corpus Corpus::from_memory(const MemoryRows& rows) {
  check_shape(rows);
  const auto buffers = std::make_shared<MemoryBuffers>();
  const std::uint64_t count =
      !rows.lengths.empty() ? rows.lengths.size() : rows.rows / std::max(rows.padded_length, 1U);
  if (!rows.ids.empty()) expect_one_for_each_row(rows.ids.size(), "ids", count);
  for (std::uint64_t row = 0; row < rows.ids.size(); ++row) buffers->ids.set(row, rows.ids[row]);
  const auto columns = std::make_shared<FileColumns>();
  for (const MemoryColumn& column : rows.columns) {
    expect_one_for_each_row(column.values.size(), "values in column " + excerpt(column.name), count);
    BuiltColumn& built = buffers->columns.emplace_back(column.name, type_of(column));
    for (const Value& value : column.values) built.add(value);
    columns->stored.push_back(built.finish());
  }
  auto impl = std::make_shared<Impl>(
      Impl{.dims = rows.dims, .name = "the corpus", .skip_bad = rows.skip_bad, .origins = {{}}});
  Segment segment{.values = place_values(rows, *buffers),
                  .name = impl->name,
                  .owner = buffers,
                  .columns = columns,
                  .are_bad_rows_settled = rows.skip_bad};
  if (rows.padded_length != 0)
    set_document_ranges(segment, unpadded_ranges(segment.values, rows.padded_length));
  impl->append(std::move(segment));
  if (!rows.lengths.empty()) group_by_lengths(*impl, rows.lengths, impl->name);
  refuse_empty_documents(*impl);
  // The ids and columns come last, as they belong to the documents if there are any.
  if (count != 0) {
    impl->segments.front().ids = buffers->ids.view();
    impl->segments.front().columns = columns;
    impl->has_ids = impl->segments.front().has_ids();
  }
  return Corpus{std::move(impl)};
}

Corpus Corpus::from_memory(const void* values, DType dtype, std::uint64_t rows, std::uint32_t dims,
                           std::shared_ptr<const void> owner) {
  return from_memory(
      {.values = values, .dtype = dtype, .rows = rows, .dims = dims, .owner = std::move(owner)});
}

}  // namespace hrxdb
