// Reads search results from binary matrices of queries x k. It cannot use the vector readers, because FP32
// cannot hold large row numbers.
#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "formats/binary/array_reader.h"
#include "formats/binary/npy.h"
#include "formats/tables/modules.h"
#include "records/results/readers.h"

namespace hrxdb {
namespace {

constexpr ValueType kI32{NumberKind::kSigned, 4};
constexpr ValueType kF32{NumberKind::kFloat, 4};
constexpr std::size_t kWordBytes = 4;

class Matrix {
 public:
  enum class Order : std::uint8_t { kRows, kRowsWithLengths, kColumns };

  Matrix(ShapedArray array, Order order) : array_{std::move(array)}, order_{order} {
    if (array_.shape.size() == 1) array_.shape.push_back(1);
    if (array_.shape.size() != 2 || (width() == 0 && height() > 0)) {
      throw data_error(name() + ": the array is not a matrix of queries x k");
    }
    array_.payload.map_stream();
    const std::uint64_t found = array_.payload.part.size();
    const std::uint64_t expected = saturating_multiply(height(), stride_bytes());
    if (found != expected) {
      throw data_error(fmt::format("{}: found {} bytes of values, but expected {} for {} queries x {}",
                                   name(), found, expected, height(), width()),
                       "results are read as jsonl, tsv, trec, npy, ivecs, ibin, bigann or HDF5");
    }
  }

  [[nodiscard]] const std::string& name() const { return array_.payload.name; }
  [[nodiscard]] const ValueType& type() const { return array_.type; }
  [[nodiscard]] std::uint64_t height() const { return array_.shape[0]; }
  [[nodiscard]] std::uint64_t width() const { return array_.shape[1]; }

  [[nodiscard]] const std::byte* at(std::uint64_t query, std::uint64_t rank) const {
    const std::byte* values = array_.payload.part.data();
    if (order_ == Order::kColumns) return values + (rank * height() + query) * type().bytes;
    values += query * stride_bytes();
    if (order_ == Order::kRowsWithLengths && load<std::uint32_t>(values) != width()) {
      throw data_error(fmt::format("{}: query {} has {} columns, but query 0 has {}", name(), query,
                                   load<std::uint32_t>(values), width()));
    }
    return values + prefix_bytes() + rank * type().bytes;
  }

 private:
  [[nodiscard]] std::size_t prefix_bytes() const {
    return order_ == Order::kRowsWithLengths ? kWordBytes : 0;
  }
  [[nodiscard]] std::uint64_t stride_bytes() const {
    return saturating_add(prefix_bytes(), saturating_multiply(width(), type().bytes));
  }

  ShapedArray array_;
  Order order_;
};

struct Matrices {
  Matrix first;
  std::optional<Matrix> second;  // The scores, in a file that holds both.
};

Matrices read_npy(std::unique_ptr<Input> input) {
  NpyHeader header = NpyHeader::read(*input);
  const auto type = header.value_type();
  if (!type) {
    throw data_error(fmt::format("{}: the array's type is {}, not a number", input->name(), header.descr));
  }
  return {{{Payload::rest_of(std::move(input)), *type, std::move(header.shape)},
           header.fortran_order ? Matrix::Order::kColumns : Matrix::Order::kRows}};
}

Matrices read_hdf5(Input& input) {
  const auto file = input.map_rest();
  auto neighbors = read_hdf5_array(file, "neighbors");
  if (!neighbors) {
    throw data_error(input.name() + ": there is no data set called neighbors, as in ann-benchmarks");
  }
  Matrices matrices{{std::move(*neighbors), Matrix::Order::kRows}};
  if (auto distances = read_hdf5_array(file, "distances")) {
    matrices.second.emplace(std::move(*distances), Matrix::Order::kRows);
  }
  return matrices;
}

// Reads a file laid out like .fbin, like .fbin followed by a matrix of scores, or like .fvecs. Its suffix and
// size tell which.
Matrices read_headerless(Input& input, ValueType type) {
  const auto file = input.map_rest();
  const std::span<const std::byte> bytes = file->bytes();
  if (bytes.size() < 2 * kWordBytes) {
    throw data_error(fmt::format("{}: found {} bytes, too few for a matrix", input.name(), bytes.size()));
  }
  const std::uint64_t first = load<std::uint32_t>(bytes.data());
  const std::uint64_t second = load<std::uint32_t>(&bytes[kWordBytes]);
  const std::span<const std::byte> body = bytes.subspan(2 * kWordBytes);
  const std::uint64_t matrix_bytes = saturating_multiply(first * second, kWordBytes);
  const bool has_two = type.is_integer() && saturating_multiply(matrix_bytes, 2) == body.size();

  const std::string suffix = input.suffix();
  const bool fits_header = has_two || matrix_bytes == body.size();
  if (suffix.ends_with("vecs") || !(fits_header || suffix.ends_with("bin") || suffix == ".bigann")) {
    const std::uint64_t row_bytes = (first + 1) * kWordBytes;
    return {{{Payload::part_of(file, bytes), type, {(bytes.size() + row_bytes - 1) / row_bytes, first}},
             Matrix::Order::kRowsWithLengths}};
  }
  const auto matrix = [&](std::span<const std::byte> part, ValueType values) {
    return Matrix{{Payload::part_of(file, part), values, {first, second}}, Matrix::Order::kRows};
  };
  if (!has_two) return {matrix(body, type)};
  return {matrix(body.first(matrix_bytes), type), matrix(body.subspan(matrix_bytes), kF32)};
}

// `type` is for the formats that do not state one.
Matrices read_matrices(std::unique_ptr<Input> input, ValueType type) {
  if (input->starts_with(kNpyMagic)) return read_npy(std::move(input));
  return input->starts_with("\x89HDF") ? read_hdf5(*input) : read_headerless(*input, type);
}

class MatrixReader final : public ResultReader {
 public:
  MatrixReader(Matrix rows, std::optional<Matrix> scores)
      : ResultReader{{.name = rows.name(), .columns = rows.width()}},
        rows_{std::move(rows)},
        scores_{std::move(scores)} {
    if (!rows_.type().is_integer()) throw wrong_type(rows_, "row numbers");
    if (!scores_) return;
    if (scores_->type().dtype() != DType::kF32) throw wrong_type(*scores_, "scores of 32 or 64 bits");
    if (scores_->height() != rows_.height() || scores_->width() != rows_.width()) {
      throw data_error(fmt::format("{}: there are {} x {} scores, but {} has {} x {} rows", scores_->name(),
                                   scores_->height(), scores_->width(), name(), rows_.height(),
                                   rows_.width()));
    }
  }

  bool next(ResultList& list) override {
    if (query_ == rows_.height()) return false;
    list.clear();
    list.query = query_++;
    for (std::uint64_t rank = 0; rank < rows_.width(); ++rank) {
      const std::int64_t row = rows_.type().integer(rows_.at(list.query, rank));
      if (row < 0) continue;  // Padding in a short list.
      float score = NAN;
      if (scores_) {
        scores_->type().convert(scores_->at(list.query, rank), 1, reinterpret_cast<std::byte*>(&score));
      }
      list.best.hits.push_back({static_cast<std::uint64_t>(row), score});
    }
    return true;
  }

 private:
  static Error wrong_type(const Matrix& matrix, std::string_view expected) {
    return data_error(fmt::format("{}: the values are {}, but {} are expected", matrix.name(),
                                  matrix.type().name(), expected));
  }

  Matrix rows_;
  std::optional<Matrix> scores_;
  std::uint64_t query_ = 0;
};

}  // namespace

std::unique_ptr<ResultReader> read_matrix_results(std::unique_ptr<Input> input,
                                                  std::unique_ptr<Input> scores) {
  Matrices matrices = read_matrices(std::move(input), kI32);
  if (scores) matrices.second = read_matrices(std::move(scores), kF32).first;
  return std::make_unique<MatrixReader>(std::move(matrices.first), std::move(matrices.second));
}

}  // namespace hrxdb
