// Builds record batches from a table's cells, and passes them to Arrow's writer for the format.
#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/builder.h>
#include <arrow/csv/writer.h>
#include <arrow/io/interfaces.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/byte_size.h>
#include <fmt/core.h>

#include <algorithm>
#include <exception>

#include "base/errors.h"
#include "base/module.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/tables/arrow_table.h"
#include "formats/tables/table_writer.h"

namespace hrxdb {

class BatchWriter::CallbackStream final : public arrow::io::OutputStream {
 public:
  explicit CallbackStream(WriteBytes callback) : write{std::move(callback)} {}

  using OutputStream::Write;
  arrow::Status Write(const void* data, std::int64_t bytes) override {
    try {
      if (write && !failure) write({static_cast<const char*>(data), static_cast<std::size_t>(bytes)});
    } catch (...) {
      failure = std::current_exception();  // Arrow is not made for exceptions, so it gets no word of this.
    }
    offset_ += bytes;
    return arrow::Status::OK();
  }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override { return offset_; }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

  WriteBytes write;
  std::exception_ptr failure;

 private:
  std::int64_t offset_ = 0;
};

FormatWriter FormatWriter::of(const std::shared_ptr<arrow::ipc::RecordBatchWriter>& writer) {
  return {[writer](const arrow::RecordBatch& batch) { return writer->WriteRecordBatch(batch); },
          [writer] { return writer->Close(); }};
}

BatchWriter::BatchWriter(const std::function<FormatWriter(const OutputStream&)>& open,
                         const WriteBytes& write, std::string name)
    : name_{std::move(name)}, stream_{std::make_shared<CallbackStream>(write)}, writer_{open(stream_)} {}

// The destructor of Parquet's writer would add a footer.
BatchWriter::~BatchWriter() { stream_->write = nullptr; }

void BatchWriter::write(const arrow::RecordBatch& batch) {
  check(writer_.write(batch), name_);
  if (stream_->failure) std::rethrow_exception(stream_->failure);
}

void BatchWriter::finish() {
  check(writer_.close(), name_);
  if (stream_->failure) std::rethrow_exception(stream_->failure);
}

namespace {

using ArrayPtr = std::shared_ptr<arrow::Array>;
using TypePtr = std::shared_ptr<arrow::DataType>;

// The type that holds the values of all the column's sources.
TypePtr common_type(const OutputColumn& column) {
  const auto field_of = [](const TableSource& source) {
    return arrow::field("", static_cast<const ArrowFile&>(*source.table).plain_type_of(source.field));
  };
  auto common = field_of(column.sources.front());
  const TableSource* model = &column.sources.front();
  for (const TableSource& source : column.sources) {
    const auto own = field_of(source);
    const auto merged = common->MergeWith(own, arrow::Field::MergeOptions::Permissive());
    if (!merged.ok()) {
      throw data_error(
          fmt::format("column {} is {} in {}, but {} in {}", excerpt(source.table->fields[source.field].name),
                      common->type()->ToString(), model->table->name, own->type()->ToString(),
                      source.table->name),
          "give it one type in all the files, or leave it out");
    }
    if (!(*merged)->type()->Equals(common->type())) model = &source;
    common = *merged;
  }
  return common->type();
}

// Starts the message for a value that does not survive its conversion to the common type.
std::string conversion(const OutputColumn& column, const TypePtr& from, const TypePtr& to) {
  const auto own = std::ranges::find_if(column.sources, [&](const TableSource& source) {
    return static_cast<const ArrowFile&>(*source.table).plain_type_of(source.field)->Equals(from);
  });
  const TableSource& source = own != column.sources.end() ? *own : column.sources.front();
  return fmt::format("column {} is {} in {}, but the other files need {}",
                     excerpt(source.table->fields[source.field].name), from->ToString(), source.table->name,
                     to->ToString());
}

TypePtr type_of(const OutputColumn& column) {
  if (!column.sources.empty()) return common_type(column);
  switch (column.type) {
    case CellType::kBoolean: return arrow::boolean();
    case CellType::kInteger: return arrow::int64();
    case CellType::kFloat: return arrow::float64();
    case CellType::kText: return arrow::utf8();
    case CellType::kScore: return arrow::float32();
    case CellType::kTexts: return arrow::list(arrow::utf8());
    case CellType::kVector: break;
  }
  const TypePtr item = column.dtype == DType::kU8   ? arrow::uint8()
                       : column.dtype == DType::kI8 ? arrow::int8()
                                                    : arrow::float32();
  return arrow::fixed_size_list(item, static_cast<std::int32_t>(column.dims));
}

class ArrowTableWriter final : public TableWriter {
 public:
  ArrowTableWriter(TableFormat format, std::span<const OutputColumn> columns, const WriteBytes& write,
                   const std::string& name)
      : name_{name},
        columns_{columns.begin(), columns.end()},
        schema_{schema_of(columns)},
        writer_{[&](const OutputStream& stream) { return open(format, stream); }, write, name} {}

  std::uint64_t write(std::span<const ColumnBatch> columns) override {
    arrow::ArrayVector arrays;
    for (std::size_t i = 0; i < columns.size(); ++i) {
      const TypePtr& type = schema_->field(static_cast<int>(i))->type();
      arrays.push_back(columns_[i].sources.empty() ? cast(build(columns_[i], columns[i].values), type, name_)
                                                   : pass_on(columns_[i], columns[i], type));
    }
    const auto batch = arrow::RecordBatch::Make(schema_, arrays.front()->length(), arrays);
    writer_.write(*batch);
    return arrow::util::TotalBufferSize(*batch);
  }

  void finish() override { writer_.finish(); }

 private:
  static std::shared_ptr<arrow::Schema> schema_of(std::span<const OutputColumn> columns) {
    arrow::FieldVector fields;
    for (const OutputColumn& column : columns) fields.push_back(arrow::field(column.name, type_of(column)));
    return arrow::schema(fields);
  }

  [[nodiscard]] FormatWriter open(TableFormat format, const OutputStream& stream) const {
    if (format == TableFormat::kParquet) return open_parquet_writer(*schema_, stream, name_);
    return FormatWriter::of(checked(format == TableFormat::kCsv ? arrow::csv::MakeCSVWriter(stream, schema_)
                                                                : arrow::ipc::MakeFileWriter(stream, schema_),
                                    name_));
  }

  [[nodiscard]] ArrayPtr pass_on(const OutputColumn& heading, const ColumnBatch& column,
                                 const TypePtr& type) const {
    if (column.parts.empty()) return checked(arrow::MakeArrayOfNull(type, std::ssize(column.places)), name_);
    arrow::ArrayVector parts;
    for (const auto& part : column.parts) {
      const ArrayPtr& array = static_cast<const ArrowCells&>(*part).array;
      parts.push_back(
          array->type()->Equals(type) ? array : cast(array, type, conversion(heading, array->type(), type)));
    }
    return take(checked(arrow::Concatenate(parts), name_), column.places, name_);
  }

  // Calls append(cell) for each value that is not null.
  template <typename Cell, typename Append>
  ArrayPtr fill(arrow::ArrayBuilder& builder, std::span<const Value> values, const Append& append) const {
    check(builder.Reserve(std::ssize(values)), name_);
    for (const Value& value : values) {
      const arrow::Status status = value.index() == 0 ? builder.AppendNull() : append(std::get<Cell>(value));
      if (!status.ok()) check(status, name_);
    }
    return checked(builder.Finish(), name_);
  }

  template <typename Builder, typename Cell>
  [[nodiscard]] ArrayPtr build_plain(std::span<const Value> values) const {
    Builder builder;
    return fill<Cell>(builder, values, [&](Cell cell) { return builder.Append(cell); });
  }

  [[nodiscard]] ArrayPtr build_texts(std::span<const Value> values) const {
    const auto items = std::make_shared<arrow::StringBuilder>();
    arrow::ListBuilder lists{arrow::default_memory_pool(), items};
    return fill<std::string_view>(lists, values, [&](std::string_view list) {
      ARROW_RETURN_NOT_OK(lists.Append());
      std::vector<std::string_view> texts = split(list, '\0');
      texts.pop_back();
      for (const std::string_view text : texts) ARROW_RETURN_NOT_OK(items->Append(text));
      return arrow::Status::OK();
    });
  }

  [[nodiscard]] ArrayPtr build_vectors(std::span<const Value> values, std::uint32_t dims) const {
    const auto items = std::make_shared<arrow::FloatBuilder>();
    arrow::FixedSizeListBuilder lists{arrow::default_memory_pool(), items, static_cast<std::int32_t>(dims)};
    std::vector<float> aligned(dims);
    return fill<std::string_view>(lists, values, [&](std::string_view bytes) {
      ARROW_RETURN_NOT_OK(lists.Append());
      bytes.copy(reinterpret_cast<char*>(aligned.data()), dims * sizeof(float));
      return items->AppendValues(aligned);
    });
  }

  // Scores come out as FP64 and vectors as FP32, for the caller to cast.
  [[nodiscard]] ArrayPtr build(const OutputColumn& column, std::span<const Value> values) const {
    switch (column.type) {
      case CellType::kBoolean: return build_plain<arrow::BooleanBuilder, bool>(values);
      case CellType::kInteger: return build_plain<arrow::Int64Builder, std::int64_t>(values);
      case CellType::kText: return build_plain<arrow::StringBuilder, std::string_view>(values);
      case CellType::kTexts: return build_texts(values);
      case CellType::kVector: return build_vectors(values, column.dims);
      default: return build_plain<arrow::DoubleBuilder, double>(values);
    }
  }

  std::string name_;
  std::vector<OutputColumn> columns_;
  std::shared_ptr<arrow::Schema> schema_;
  BatchWriter writer_;
};

std::unique_ptr<TableWriter> open_writer(TableFormat format, std::span<const OutputColumn> columns,
                                         const WriteBytes& write, const std::string& name) {
  return std::make_unique<ArrowTableWriter>(format, columns, write, name);
}

}  // namespace

HRXDB_MODULE_ENTRY decltype(&open_table_writer) hrxdb_table_writer_v1() { return open_writer; }

}  // namespace hrxdb
