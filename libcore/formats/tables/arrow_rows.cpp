#include "formats/tables/arrow_rows.h"

#include <arrow/array.h>
#include <arrow/type.h>
#include <arrow/type_traits.h>
#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/half.h"
#include "formats/binary/value_type.h"
#include "formats/chunk_builder.h"
#include "formats/field_choice.h"
#include "formats/tables/arrow_values.h"
#include "kernels/contract/bits.h"

namespace hrxdb {
namespace {

using arrow::Type;

// The type of a vector column's values.
std::optional<ValueType> element_type(const arrow::DataType& column) {
  const arrow::DataType& type = plain(column);
  const bool is_list =
      type.id() == Type::LIST || type.id() == Type::LARGE_LIST || type.id() == Type::FIXED_SIZE_LIST;
  return is_list ? value_type(*type.field(0)->type()) : std::nullopt;
}

Field::Kind kind_of(const arrow::DataType& column) {
  const arrow::DataType& type = plain(column);
  if (element_type(type)) return Field::Kind::kVector;
  if (type.id() == Type::DICTIONARY) {
    const Field::Kind kind = kind_of(*static_cast<const arrow::DictionaryType&>(type).value_type());
    return kind == Field::Kind::kVector ? Field::Kind::kOther : kind;
  }
  if (arrow::is_integer(type.id())) return Field::Kind::kNumber;
  const bool is_text = arrow::is_base_binary_like(type.id()) || arrow::is_binary_view_like(type.id());
  return is_text ? Field::Kind::kText : Field::Kind::kOther;
}

// A data frame made from a matrix has columns of floats named 0, 1, 2 or the like: e1, e2, e3.
std::vector<int> numbered_columns(const arrow::Schema& schema) {
  std::vector<int> columns;
  std::string_view stem;
  for (int i = 0; i < schema.num_fields(); ++i) {
    const std::string_view name = schema.field(i)->name();
    const std::string_view start = name.substr(0, name.find_last_not_of("0123456789") + 1);
    if (start == name || !arrow::is_floating(schema.field(i)->type()->id())) continue;
    if (!columns.empty() && start != stem) return {};
    stem = start;
    columns.push_back(i);
  }
  // A shorter number is a smaller one.
  std::ranges::sort(
      columns, {}, [&](int i) { return std::pair{schema.field(i)->name().size(), schema.field(i)->name()}; });
  return columns.size() > 1 ? columns : std::vector<int>{};
}

// Consecutive numbers of one array.
struct Run {
  const arrow::Array* numbers;
  std::int64_t first;
  std::int64_t count;
};

template <typename List>
Run list_run(const arrow::Array& array, std::int64_t row) {
  const auto& list = static_cast<const List&>(array);
  return {list.values().get(), list.value_offset(row), list.value_length(row)};
}

Run run_at(const arrow::Array& array, std::int64_t row) {
  switch (array.type_id()) {
    case Type::LIST: return list_run<arrow::ListArray>(array, row);
    case Type::LARGE_LIST: return list_run<arrow::LargeListArray>(array, row);
    case Type::FIXED_SIZE_LIST: return list_run<arrow::FixedSizeListArray>(array, row);
    default: return {&array, row, 1};
  }
}

class BatchReader final : public Reader {
 public:
  BatchReader(NextBatch next, TableColumns columns, const ReadRequest& request, std::string name,
              std::shared_ptr<const MappedFile> file)
      : file_{std::move(file)},
        next_batch_{std::move(next)},
        columns_{std::move(columns)},
        name_{std::move(name)},
        goes_past_bad_rows_{request.options.skip_bad || request.role == Role::kQueries},
        builder_{name_, request.options} {}

  std::optional<Chunk> next() override {
    if (file_) file_->release_pages();
    // A chunk ends with its batch, since the next one may not have been written yet.
    while (has_row()) {
      add_row();
      for (const auto& field : kept_) builder_.keep(datum_at(*field, row_, text_));
      ++row_;
      if (builder_.full() || (row_ == batch_->num_rows() && builder_.dims() != 0)) break;
    }
    std::optional<Chunk> chunk = builder_.take();
    if (chunk && chunk->values.dims != 0) narrow(*chunk);
    return chunk;
  }

 private:
  bool has_row() {
    while (!ended_ && (!batch_ || row_ == batch_->num_rows())) {
      batch_ = nullptr;  // First, so that two are never held.
      vector_.clear();
      kept_.clear();
      batch_ = next_batch_();
      row_ = 0;
      ended_ = !batch_;
      if (batch_) take_columns();
    }
    return !ended_;
  }

  // Arrow trusts a file's offsets unless it is asked to check them.
  void take_columns() {
    check(batch_->Validate(), name_);
    const auto column = [&](int index) {
      check(batch_->column(index)->ValidateFull(), name_);
      return batch_->column(index).get();
    };
    for (const int index : columns_.vector) vector_.push_back(&plain(*column(index)));
    ids_ = columns_.id ? column(*columns_.id) : nullptr;
    for (const std::vector<int>& path : columns_.kept) {
      column(path.front());
      kept_.push_back(follow_path(*batch_, path, name_));
    }
    dtype_ = element_type(*vector_.front()->type()).value_or(ValueType{}).dtype();
  }

  void add_row() {
    const std::string_view id = ids_ != nullptr ? datum_at(*ids_, row_, text_).text : "";
    values_.clear();
    for (const arrow::Array* column : vector_) {
      const bool is_null = vector_.size() == 1 && column->IsNull(row_);
      if (std::string fault = is_null ? "is null" : append(run_at(*column, row_)); !fault.empty()) {
        builder_.add_bad(std::move(fault), id);
        return;
      }
    }
    builder_.add(values_, id);
  }

  // Returns why the run spoils its row, or "".
  std::string append(const Run& run) {
    if (run.count > std::int64_t{kMaxDims}) {
      return fmt::format("has {} values, but the limit is {}", run.count, kMaxDims);
    }
    if (run.count == 0) return {};
    for (std::int64_t i = run.numbers->null_count() == 0 ? run.count : 0; i < run.count; ++i) {
      if (run.numbers->IsNull(run.first + i)) return "holds a null";
    }
    const ValueType type = value_type(*run.numbers->type()).value_or(ValueType{});
    const std::byte* source = address_of(*run.numbers, run.first);
    const auto count = static_cast<std::uint32_t>(run.count);
    values_.resize(values_.size() + count);
    float* destination = &values_[values_.size() - count];
    if (type.is_native()) {
      read_row({source, 1, count, type.dtype()}, 0, destination);
    } else if (!type.convert(source, count, reinterpret_cast<std::byte*>(destination))) {
      return std::string{kInexactInteger};
    }
    return {};
  }

  // Gives FP16 and 8-bit columns their type back. The latter has no NaN to stand for a bad row.
  void narrow(Chunk& chunk) {
    const DType dtype = value_bytes(dtype_) == 1 && goes_past_bad_rows_ ? DType::kF16 : dtype_;
    if (dtype == DType::kF32) return;
    if (dtype != DType::kF16) chunk.refuse_bad_rows(name_);
    RowBlock& block = chunk.values;
    const std::span values{reinterpret_cast<const float*>(block.data), block.rows * block.dims};
    narrowed_.resize(values.size());
    if (dtype == DType::kF16) {
      std::ranges::transform(values, narrowed_.begin(), float_to_half);
    } else {
      std::ranges::transform(values, reinterpret_cast<std::uint8_t*>(narrowed_.data()), kernels::byte_of);
    }
    block = {reinterpret_cast<const std::byte*>(narrowed_.data()), block.rows, block.dims, dtype,
             block.dims * value_bytes(dtype)};
  }

  std::shared_ptr<const MappedFile> file_;
  NextBatch next_batch_;
  TableColumns columns_;
  std::string name_;
  bool goes_past_bad_rows_;
  ChunkBuilder builder_;

  std::shared_ptr<arrow::RecordBatch> batch_;
  std::vector<const arrow::Array*> vector_;
  const arrow::Array* ids_ = nullptr;
  std::vector<std::shared_ptr<arrow::Array>> kept_;
  std::string text_;
  DType dtype_ = DType::kF32;
  std::int64_t row_ = 0;
  bool ended_ = false;
  std::vector<float> values_;
  std::vector<std::uint16_t> narrowed_;
};

}  // namespace

TableColumns TableColumns::choose(const arrow::Schema& schema, const ReadRequest& request,
                                  const std::string& name) {
  const auto holds_floats = [](const auto& field) {
    const auto type = element_type(*field->type());
    return type && !type->is_integer();
  };
  // Beside a vector of floats, a list of integers is tokens or labels.
  const bool has_floats = std::ranges::any_of(schema.fields(), holds_floats);
  std::vector<Field> fields;
  for (const auto& field : schema.fields()) {
    const bool outranked = has_floats && element_type(*field->type()) && !holds_floats(field);
    fields.push_back({field->name(), outranked ? Field::Kind::kOther : kind_of(*field->type())});
  }
  const auto unsuitable = [&](int index, const char* expected) {
    return data_error(fmt::format("{}: column '{}' is {}, but {} expected", name, schema.field(index)->name(),
                                  schema.field(index)->type()->ToString(), expected));
  };

  TableColumns columns;
  if (!has_floats && request.options.vector_field.empty()) columns.vector = numbered_columns(schema);
  if (columns.vector.empty()) {
    const auto index = static_cast<int>(require_vector_field(fields, request, name));
    if (!element_type(*schema.field(index)->type())) throw unsuitable(index, "a list of numbers is");
    columns.vector = {index};
  }
  if (const auto index = choose_id_field(fields, request, name)) {
    columns.id = static_cast<int>(*index);
    if (fields[*index].kind != Field::Kind::kText && fields[*index].kind != Field::Kind::kNumber) {
      if (request.options.ids_path.empty()) throw unsuitable(*columns.id, "for ids, strings or integers are");
      columns.id.reset();
    }
  }
  for (const std::string& field : request.keep) columns.kept.push_back(find_path(schema, field, name));
  return columns;
}

std::unique_ptr<Reader> read_batches(NextBatch next, TableColumns columns, const ReadRequest& request,
                                     std::string name, std::shared_ptr<const MappedFile> file) {
  return std::make_unique<BatchReader>(std::move(next), std::move(columns), request, std::move(name),
                                       std::move(file));
}

void check(const arrow::Status& status, const std::string& name) {
  const std::string& message = status.message();
  if (!status.ok()) throw data_error(fmt::format("{}: {}", name, message.substr(0, message.find('\n'))));
}

}  // namespace hrxdb
