// The reader that turns Arrow record batches into chunks of rows, for Parquet and Arrow files alike.
#include <arrow/array.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/half.h"
#include "formats/binary/value_type.h"
#include "formats/chunk_builder.h"
#include "formats/documents.h"
#include "formats/tables/arrow_module.h"
#include "formats/text/numbers.h"
#include "kernels/contract/bits.h"

namespace hrxdb {
namespace {

class BatchReader final : public Reader {
 public:
  BatchReader(NextBatch next, TableColumns columns, const ReadRequest& request, std::string name,
              std::shared_ptr<const MappedFile> file)
      : file_{std::move(file)},
        next_batch_{std::move(next)},
        columns_{std::move(columns)},
        name_{std::move(name)},
        request_{request},
        builder_{name_, request, request.options.documents} {
    facts = columns_.facts;
  }

  std::optional<RowChunk> next() override {
    if (file_) file_->release_pages();
    // A chunk ends with its batch, since the next one may not have been written yet.
    while (has_row()) {
      add_row();
      for (const auto& field : kept_) builder_.keep(field ? datums_.at(*field, row_) : Datum{});
      for (std::size_t i = 0; i < named_.size(); ++i)
        builder_.keep(columns_.named[i].name, datums_.at(*named_[i], row_));
      ++row_;
      if (builder_.full() || (row_ == batch_->num_rows() && builder_.dims() != 0)) break;
    }
    std::optional<RowChunk> chunk = builder_.take();
    if (chunk) chunk->first_row += columns_.first_row;
    if (chunk && chunk->values.dims != 0) narrow(*chunk);
    return chunk;
  }

 private:
  bool has_row() {
    while (!ended_ && (!batch_ || row_ == batch_->num_rows())) {
      batch_ = nullptr;  // Free the old batch first, so that two are never held at once.
      vector_.clear();
      kept_.clear();
      named_.clear();
      ids_ = sparse_indices_ = nullptr;
      batch_ = next_batch_();
      row_ = 0;
      ended_ = !batch_;
      if (batch_) take_columns();
    }
    if (ended_ && columns_.is_id_range && std::cmp_not_equal(columns_.range.size, builder_.rows())) {
      throw data_error(name_ + ": the data frame's index does not have one label for each row",
                       "to do without ids, give `id_field` none");
    }
    return !ended_;
  }

  void take_columns() {
    check(batch_->Validate(), name_);
    const auto field = [&](const ArrowPath& path) {
      return path.empty() ? nullptr : follow_path(batch_->column(path.front()), path, name_);
    };
    std::ranges::transform(columns_.vector, std::back_inserter(vector_), field);
    std::ranges::transform(columns_.kept, std::back_inserter(kept_), field);
    std::ranges::transform(columns_.named, std::back_inserter(named_), field, &ArrowField::path);
    sparse_indices_ = field(columns_.sparse_indices);
    ids_ = field(columns_.id);
    if (!vector_.empty()) dtype_ = vector_dtype(*vector_.front()->type(), request_);
  }

  std::string id() {
    if (columns_.is_id_range) return std::to_string(columns_.range.at(builder_.rows()));
    if (!ids_) return {};
    const Datum datum = datums_.at(*ids_, row_);
    return arrow::is_floating(ids_->type_id()) ? id_text(datum, name_) : std::string{datum.text};
  }

  void add_row() {
    values_.assign(vector_.empty() ? 1 : 0, 0);  // A list of ids has no vector, so it gets a dummy value.
    std::string problem;
    for (std::size_t i = 0; i < vector_.size() && problem.empty(); ++i) {
      problem = append_from(storage_of(*vector_[i]));
    }
    builder_.add(values_, problem, id(), 0, std::exchange(vector_count_, 1));
  }

  // append_from() and append() add to values_. They return why the row is bad, or "".
  std::string append_from(const arrow::Array& column) {
    if (column.IsNull(row_) || column.type_id() == arrow::Type::NA) {
      return vector_.size() == 1 ? "is null" : "holds a null";
    }
    if (sparse_indices_ && sparse_indices_->IsValid(row_)) return kSparseProblem;
    if (holds_bytes(*column.type())) {
      return parse_packed_vector(bytes_at(column, row_), request_.options.dtype, values_);
    }
    if (holds_text(*column.type()))
      return parse_vector_text(bytes_at(column, row_), request_.options.dtype, values_);
    const ItemRange list = items_at(column, row_);
    if (!is_list(*list.items->type()))
      return columns_.tensor_length != 0 ? append_tensor(list) : append(list);
    if (request_.options.documents) return append_document(list);
    // A model's output for one text often keeps its batch axis, as in [[0.1, 0.2]].
    if (list.count != 1) return several_vectors_problem(list.count);
    return list.items->IsNull(list.first) ? "is null" : append(items_at(*list.items, list.first));
  }

  std::string append_document(const ItemRange& vectors) {
    if (vectors.count > kMaxVectors) return too_many_vectors_problem(vectors.count);
    vector_count_ = vectors.count;
    for (std::int64_t i = 0; i < vectors.count; ++i) {
      if (vectors.items->IsNull(vectors.first + i)) return "holds a null";
      const ItemRange vector = items_at(*vectors.items, vectors.first + i);
      if (i > 0 && std::cmp_not_equal(vector.count, values_.size() / i))
        return mixed_widths_problem(i, vector.count, values_.size() / i);
      if (std::string problem = append(vector); !problem.empty()) return problem;
    }
    return {};
  }

  // A tensor of a fixed shape is one list, in which trailing vectors of zeros are padding.
  std::string append_tensor(const ItemRange& list) {
    const std::int64_t width = list.count / columns_.tensor_length;
    for (std::int64_t at = 0; at < list.count; at += width) {
      if (std::string problem = append({list.items, list.first + at, width}); !problem.empty())
        return problem;
    }
    while (!values_.empty() && values_.back() == 0) values_.pop_back();
    vector_count_ = (values_.size() + width - 1) / width;
    values_.resize(vector_count_ * width);
    return {};
  }

  std::string append(const ItemRange& list) {
    if (list.count > kMaxDims) return fmt::format("has {} values, but the limit is {}", list.count, kMaxDims);
    if (list.count == 0) return {};
    for (std::int64_t i = list.items->null_count() == 0 ? list.count : 0; i < list.count; ++i) {
      if (list.items->IsNull(list.first + i)) return "holds a null";
    }
    const ValueType type = value_type(*list.items->type()).value_or(ValueType{});
    const std::byte* source = address_of(*list.items, list.first);
    const auto count = static_cast<std::uint32_t>(list.count);
    values_.resize(values_.size() + count);
    float* destination = &values_[values_.size() - count];
    if (type.is_native()) {
      read_row({source, 1, count, type.dtype()}, 0, destination);
    } else if (!type.convert(source, count, reinterpret_cast<std::byte*>(destination))) {
      return std::string{kInexactInteger};
    }
    return {};
  }

  // Rows are built as FP32, and this converts FP16 and 8-bit columns back.
  void narrow(RowChunk& chunk) {
    if (dtype_ == DType::kF32) return;
    if (dtype_ != DType::kF16) chunk.refuse_bad_rows(name_);
    RowBlock& block = chunk.documents.empty() ? chunk.values : chunk.documents.vectors;
    const std::span values{reinterpret_cast<const float*>(block.data), block.rows * block.dims};
    narrowed_.resize(values.size());
    if (dtype_ == DType::kF16) {
      std::ranges::transform(values, narrowed_.begin(), float_to_half);
    } else {
      std::ranges::transform(values, reinterpret_cast<std::uint8_t*>(narrowed_.data()), kernels::byte_of);
    }
    block = {reinterpret_cast<const std::byte*>(narrowed_.data()), block.rows, block.dims, dtype_,
             block.dims * value_bytes(dtype_)};
    chunk.values.dtype = dtype_;
  }

  std::shared_ptr<const MappedFile> file_;
  NextBatch next_batch_;
  TableColumns columns_;
  std::string name_;
  ReadRequest request_;
  ChunkBuilder builder_;

  std::shared_ptr<arrow::RecordBatch> batch_;
  std::vector<std::shared_ptr<arrow::Array>> vector_;
  std::shared_ptr<arrow::Array> sparse_indices_;
  std::shared_ptr<arrow::Array> ids_;
  std::vector<std::shared_ptr<arrow::Array>> kept_;
  std::vector<std::shared_ptr<arrow::Array>> named_;
  DatumReader datums_;
  DType dtype_ = DType::kF32;
  std::int64_t row_ = 0;
  bool ended_ = false;
  std::vector<float> values_;
  std::size_t vector_count_ = 1;  // How many vectors values_ holds.
  std::vector<std::uint16_t> narrowed_;
};

}  // namespace

DType vector_dtype(const arrow::DataType& type, const ReadRequest& request) {
  const bool holds_bits = holds_bytes(type) && request.options.dtype == DType::kU8;
  const DType dtype = holds_bits ? DType::kU8 : element_type(type).value_or(ValueType{}).dtype();
  // Integers have no NaN to mark a bad row.
  const bool allows_bad_rows = request.options.skip_bad || request.role == Role::kQueries;
  return value_bytes(dtype) == 1 && allows_bad_rows ? DType::kF16 : dtype;
}

std::unique_ptr<Reader> read_batches(NextBatch next, TableColumns columns, const ReadRequest& request,
                                     std::string name, std::shared_ptr<const MappedFile> file) {
  return std::make_unique<BatchReader>(std::move(next), std::move(columns), request, std::move(name),
                                       std::move(file));
}

}  // namespace hrxdb
