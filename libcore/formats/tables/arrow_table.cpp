// Reads the vectors or one column of a row group, and copies some of a file's rows, in either format.
#include "formats/tables/arrow_table.h"

#include <arrow/array.h>
#include <arrow/array/concatenate.h>
#include <arrow/buffer.h>
#include <arrow/builder.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>
#include <arrow/util/byte_size.h>

#include <algorithm>
#include <numeric>

#include "base/bytes.h"
#include "base/digest.h"
#include "base/errors.h"
#include "io/spill_buffer.h"

namespace hrxdb {
namespace {

// A column that is read this often is likely to be read many more times, as by a job with many batches.
constexpr unsigned kReadsBeforeSaving = 3;
constexpr std::int64_t kCopyBatchBytes = 8 << 20;
constexpr std::size_t kDigestBytes = 4096;

Error too_few_rows(const std::string& name) {
  return file_error(name, "the file has fewer rows than it says");
}

std::shared_ptr<arrow::Array> labels_of(const RangeIndex& index, std::span<const std::int64_t> rows,
                                        const std::string& name) {
  arrow::Int64Builder labels;
  for (const std::int64_t row : rows) check(labels.Append(index.at(row)), name);
  return checked(labels.Finish(), name);
}

// Returns the columns to read, and renumbers the paths as the batches will have them.
std::vector<int> project(TableColumns& columns) {
  std::vector<ArrowPath*> paths{&columns.sparse_indices, &columns.id};
  for (ArrowPath& path : columns.vector) paths.push_back(&path);
  for (ArrowPath& path : columns.kept) paths.push_back(&path);
  for (ArrowField& field : columns.named) paths.push_back(&field.path);
  std::erase_if(paths, [](const ArrowPath* path) { return path->empty(); });
  std::ranges::sort(paths, {}, [](const ArrowPath* path) { return path->front(); });
  std::vector<int> read;
  for (ArrowPath* path : paths) {
    if (read.empty() || read.back() != path->front()) read.push_back(path->front());
    path->front() = static_cast<int>(read.size()) - 1;
  }
  return read;
}

// Takes vectors of any type from a Reader.
class ChunkCursor final : public VectorCursor {
 public:
  ChunkCursor(std::unique_ptr<Reader> reader, const std::string& name, bool skip_bad)
      : reader_{std::move(reader)}, name_{name}, skip_bad_{skip_bad} {}

  void read(std::uint64_t rows, std::byte* out) override {
    while (rows > 0) {
      if (left_.rows == 0) {
        const auto chunk = reader_->next();
        if (!chunk) throw too_few_rows(name_);
        if (!skip_bad_) chunk->refuse_bad_rows(name_);
        left_ = chunk->values;
      }
      const std::uint64_t count = std::min(rows, left_.rows);
      out = std::copy_n(left_.data, count * left_.row_bytes(), out);
      left_ = left_.slice(count, left_.rows - count);
      rows -= count;
    }
  }

 private:
  std::unique_ptr<Reader> reader_;
  const std::string& name_;
  bool skip_bad_;
  RowBlock left_;
};

}  // namespace

void ArrowCells::for_each(const DatumVisitor& visit) const {
  // Printing a whole array of dates is many times quicker than printing them one by one.
  std::shared_ptr<arrow::Array> values = array;
  const std::string type = array->type()->ToString();
  bool has_zone = false;
  if (array->type_id() == arrow::Type::TIMESTAMP) {
    const auto& stamps = static_cast<const arrow::TimestampType&>(*array->type());
    has_zone = !stamps.timezone().empty();
    values = cast(checked(array->View(arrow::timestamp(stamps.unit())), type), arrow::large_utf8(), type);
  } else if (array->type_id() == arrow::Type::DATE32) {
    values = cast(array, arrow::large_utf8(), type);
  }
  DatumReader reader;
  std::string in_utc;
  for (std::int64_t row = 0; row < values->length(); ++row) {
    Datum datum = reader.at(*values, row);
    if (has_zone && datum.kind != DatumKind::kNull) datum.text = in_utc.assign(datum.text) += 'Z';
    visit(datum);
  }
}

// A decoded copy of one column of one group, in which any row can be found at once.
class ArrowFile::SavedColumn {
 public:
  SavedColumn(const NextArray& next, const std::shared_ptr<arrow::DataType>& type, const std::string& name) {
    const auto schema = arrow::schema({arrow::field("", type)});
    BatchWriter writer{[&](const OutputStream& stream) {
                         return FormatWriter::of(checked(arrow::ipc::MakeStreamWriter(stream, schema), name));
                       },
                       [this](std::string_view bytes) { bytes_.write(bytes); }, name};
    while (const auto array = next())
      writer.write(*arrow::RecordBatch::Make(schema, array->length(), {array}));
    writer.finish();

    auto options = arrow::ipc::IpcReadOptions::Defaults();
    options.use_threads = false;
    const auto saved =
        std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(as_chars(bytes_.finish())));
    const auto batches = checked(arrow::ipc::RecordBatchStreamReader::Open(saved, options), name);
    while (const auto batch = checked(batches->Next(), name)) arrays_.push_back(batch->column(0));
  }

  // Null past the last.
  [[nodiscard]] std::shared_ptr<arrow::Array> at(std::size_t index) const {
    if (index == 0 && bytes_.file() != nullptr) bytes_.file()->release_pages();
    return index < arrays_.size() ? arrays_[index] : nullptr;
  }

 private:
  SpillBuffer bytes_{32 << 10};  // There may be one for each of thousands of files.
  arrow::ArrayVector arrays_;
};

class ArrowFile::ColumnCursor final : public CellCursor {
 public:
  ColumnCursor(const ArrowFile& file, std::size_t field, std::size_t group)
      : file_{file},
        field_{field},
        group_{group},
        rows_{file.groups[group].rows.begin, file.groups[group].rows.begin} {}
  ~ColumnCursor() override { file_.file_->release_pages(); }

  std::shared_ptr<const Cells> next() override {
    if (rows_.end == file_.groups[group_].rows.end) return nullptr;
    if (!next_array_) next_array_ = file_.read_field(field_, group_);
    advance();
    return std::make_shared<ArrowCells>(array_);
  }

  std::shared_ptr<const Cells> take(std::span<const std::uint64_t> rows) override {
    if (!next_array_) next_array_ = file_.read_field_again(field_, group_);
    arrow::ArrayVector parts;
    std::vector<std::int64_t> places;
    for (auto row = rows.begin(); row != rows.end(); places.clear()) {
      while (*row >= rows_.end) advance();
      for (; row != rows.end() && *row < rows_.end; ++row)
        places.push_back(static_cast<std::int64_t>(*row - rows_.begin));
      parts.push_back(hrxdb::take(array_, places, file_.name));
    }
    return std::make_shared<ArrowCells>(checked(arrow::Concatenate(parts), file_.name));
  }

 private:
  void advance() {
    array_ = nullptr;  // Free the old batch first, so that two are never held at once.
    array_ = next_array_();
    if (!array_) throw too_few_rows(file_.name);
    const RowRange rest{rows_.end, file_.groups[group_].rows.end};
    if (std::cmp_greater(array_->length(), rest.size()))
      throw file_error(file_.name, "the file has more rows than it says");
    rows_ = {rest.begin, rest.begin + array_->length()};
  }

  const ArrowFile& file_;
  std::size_t field_;
  std::size_t group_;
  NextArray next_array_;
  std::shared_ptr<arrow::Array> array_;
  RowRange rows_;  // Those of array_.
};

ColumnChoice ArrowFile::choose(const ReadRequest& request) const {
  // Spark and Dask write empty shards, whose columns may have no types.
  if (groups.empty()) return {};
  const auto sample = [this](int column) -> std::shared_ptr<arrow::Array> {
    const NextBatch next = read(0, {column});
    auto batch = next();
    while (batch && batch->num_rows() == 0) batch = next();
    return batch ? batch->column(0) : nullptr;
  };
  return choose_columns({name, schema_, groups.back().rows.end, sample}, request);
}

std::unique_ptr<Reader> ArrowFile::read_all(const ReadRequest& request) const {
  return read_groups(0, groups.size(), choose(request).columns, request);
}

std::unique_ptr<Reader> ArrowFile::read_groups(std::size_t first, std::size_t end, TableColumns columns,
                                               const ReadRequest& request) const {
  if (first < end) columns.first_row = groups[first].rows.begin;
  auto next = [self = shared_from_this(), group = first, end, read = project(columns),
               batches = NextBatch{}]() mutable {
    auto batch = batches ? batches() : nullptr;
    while (!batch && group < end) batch = (batches = self->read(group++, read))();
    return batch;
  };
  return read_batches(std::move(next), std::move(columns), request, name, file_);
}

std::unique_ptr<Reader> ArrowFile::read_only_vectors(std::size_t first, std::size_t end) const {
  const TableColumns& all = choice_.columns;
  return read_groups(
      first, end,
      {.vector = all.vector, .sparse_indices = all.sparse_indices, .tensor_length = all.tensor_length},
      request_);
}

void ArrowFile::describe(const ReadRequest& request) {
  choice_ = choose(request);
  choice_.columns.named.clear();
  request_ = {.options = request.options};
  id_field = choice_.id_field;
  facts = choice_.columns.facts;
  for (const auto& [field_name, path, type, is_listed] : choice_.fields) {
    fields.push_back(
        {field_name, column_type(*type), type->id() == arrow::Type::NA, path.size() == 1, is_listed});
  }
  const std::span tail = file_->bytes().last(std::min(file_->bytes().size(), kDigestBytes));
  digest = Digest{file_->bytes().size()}.add_list(tail).value();
  shape.rows = groups.empty() ? 0 : groups.back().rows.end;

  if (const std::vector<ArrowPath>& vector = choice_.columns.vector; !vector.empty()) {
    shape.dtype =
        vector_dtype(*std::ranges::find(choice_.fields, vector[0], &ArrowField::path)->type, request_);
    inspect_vector();
    // With `skip_bad`, any row may have the wrong length, and the first good one decides.
    // The size of a column of documents says nothing of their width.
    if (request.options.skip_bad || request.options.documents) shape.dims = request.options.dims;
    if (shape.dims == 0) {
      const auto reader = read_only_vectors(0, groups.size());
      const auto chunk = reader->next();
      if (!chunk) throw too_few_rows(name);
      if (!request.options.skip_bad) chunk->refuse_bad_rows(name);
      shape.dims = chunk->values.dims;
    }
    request_.options.dims = shape.dims;
  }
  file_->release_pages();
}

std::unique_ptr<VectorCursor> ArrowFile::read_vectors(std::size_t group) const {
  return std::make_unique<ChunkCursor>(read_only_vectors(group, group + 1), name, request_.options.skip_bad);
}

std::unique_ptr<CellCursor> ArrowFile::read_column(std::size_t field, std::size_t group) const {
  return std::make_unique<ColumnCursor>(*this, field, group);
}

ArrowFile::NextArray ArrowFile::read_field(std::size_t field, std::size_t group) const {
  const ArrowPath& path = choice_.fields[field].path;
  if (path.empty()) {
    return [this, rows = groups[group].rows] {
      std::vector<std::int64_t> numbers(rows.size());
      std::iota(numbers.begin(), numbers.end(), rows.begin);
      return labels_of(choice_.columns.range, numbers, name);
    };
  }
  return [this, &path, next = read(group, {path[0]})]() -> std::shared_ptr<arrow::Array> {
    file_->release_pages();
    const auto batch = next();
    if (!batch) return nullptr;
    const auto array = follow_path(batch->column(0), path, name);
    return cast(cast(array, plain_type(array->type(), Dictionaries::kKept), name), plain_type(array->type()),
                name);
  };
}

ArrowFile::NextArray ArrowFile::read_field_again(std::size_t field, std::size_t group) const {
  std::unique_lock all{uses_mutex_};
  ColumnUse& use = uses_[{field, group}];
  all.unlock();
  const std::scoped_lock lock{use.mutex};
  if (!use.saved) {
    if (++use.reads <= kReadsBeforeSaving || choice_.fields[field].path.empty())
      return read_field(field, group);
    use.saved = std::make_shared<SavedColumn>(read_field(field, group), plain_type_of(field), name);
  }
  return [saved = use.saved, index = std::size_t{0}]() mutable { return saved->at(index++); };
}

void ArrowFile::copy_rows(const std::function<bool(std::uint64_t row)>& is_kept,
                          const WriteBytes& write) const {
  // Ids that only the metadata holds, as a range, would be lost with the first row that is left out.
  const bool adds_ids = choice_.columns.is_id_range;
  std::shared_ptr<arrow::Schema> schema = schema_;
  if (adds_ids) {
    const std::string& label = fields[id_field.value_or(0)].name;
    schema = checked(
        schema->AddField(schema->num_fields(), arrow::field(label.empty() ? "id" : label, arrow::int64())),
        name);
  }
  BatchWriter writer{[&](const OutputStream& stream) { return open_copy(schema, stream); }, write, name};

  std::int64_t next_row = 0;
  const auto copy = [&](const arrow::RecordBatch& batch) {
    std::vector<std::int64_t> places;
    std::vector<std::int64_t> rows;
    for (std::int64_t i = 0; i < batch.num_rows(); ++i, ++next_row) {
      if (!is_kept(next_row)) continue;
      places.push_back(i);
      rows.push_back(next_row);
    }
    if (places.empty()) return;
    arrow::ArrayVector arrays;
    for (const auto& array : batch.columns()) arrays.push_back(take(array, places, name));
    if (adds_ids) arrays.push_back(labels_of(choice_.columns.range, rows, name));
    writer.write(*arrow::RecordBatch::Make(schema, std::ssize(places), arrays));
    file_->release_pages();
  };

  std::vector<int> all(schema_->num_fields());
  std::iota(all.begin(), all.end(), 0);
  for (std::size_t group = 0; group < groups.size(); ++group) {
    const NextBatch next = read(group, all);
    while (const auto batch = next()) {
      check(batch->ValidateFull(), name);
      const std::int64_t step =
          batch->num_rows() / (arrow::util::TotalBufferSize(*batch) / kCopyBatchBytes + 1) + 1;
      for (std::int64_t first = 0; first < batch->num_rows(); first += step) copy(*batch->Slice(first, step));
    }
  }
  writer.finish();
}

}  // namespace hrxdb
