// Opens Parquet files, reads their row groups, and sets up their writer.
#include <arrow/array.h>
#include <arrow/buffer.h>
#include <arrow/io/interfaces.h>
#include <arrow/scalar.h>
#include <arrow/util/byte_size.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/arrow/writer.h>
#include <parquet/column_reader.h>
#include <parquet/statistics.h>

#include <algorithm>
#include <array>
#include <deque>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/module.h"
#include "formats/tables/arrow_parquet_copy.h"
#include "formats/tables/arrow_table.h"
#include "formats/tables/modules.h"
#include "io/input.h"

namespace hrxdb {
namespace {

using Footer = std::shared_ptr<parquet::FileMetaData>;

constexpr double kBatchBytes = 1 << 20;
constexpr std::int64_t kWrittenGroupBytes = 64 << 20;

// Runs a call into the Parquet library, parts of which throw where Arrow would return a status.
template <typename Call>
auto guarded(const std::string& name, const Call& call) {
  try {
    return call();
  } catch (const parquet::ParquetException& error) {
    throw data_error(name + ": " + error.what());
  }
}

// Reads with pread, so that the file's pages do not join the resident set.
class FileSource final : public arrow::io::RandomAccessFile {
 public:
  explicit FileSource(const MappedFile& file) : file_{file} {}

  arrow::Result<std::int64_t> Read(std::int64_t bytes, void* out) override {
    const std::span part = rest(bytes);
    file_.copy(part, out);
    if (!file_.is_open()) file_.release_pages();
    offset_ += part.size();
    return std::ssize(part);
  }
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t bytes) override {
    ARROW_ASSIGN_OR_RAISE(std::shared_ptr<arrow::Buffer> buffer,
                          arrow::AllocateBuffer(std::ssize(rest(bytes))));
    ARROW_RETURN_NOT_OK(Read(bytes, buffer->mutable_data()));
    return buffer;
  }
  arrow::Status Seek(std::int64_t offset) override {
    offset_ = std::min<std::uint64_t>(offset, file_.bytes().size());
    return arrow::Status::OK();
  }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override {
    return static_cast<std::int64_t>(offset_);
  }
  arrow::Result<std::int64_t> GetSize() override { return std::ssize(file_.bytes()); }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

 private:
  [[nodiscard]] std::span<const std::byte> rest(std::uint64_t most) const {
    return file_.bytes().subspan(offset_, std::min(most, file_.bytes().size() - offset_));
  }

  const MappedFile& file_;
  std::uint64_t offset_ = 0;
};

parquet::ReaderProperties reader_properties() {
  parquet::ReaderProperties properties;
  properties.set_page_checksum_verification(true);
  properties.enable_buffered_stream();  // Otherwise a group's whole column is read at once.
  return properties;
}

// Keeps the footers of the files that were used last. Those of thousands of files would take too much memory.
void remember(const Footer& footer) {
  constexpr std::size_t kMostFooters = 64;
  static std::mutex mutex;
  static auto* const recent = new std::deque<Footer>;  // Never destroyed, as threads may outlast main().
  const std::scoped_lock lock{mutex};
  recent->push_back(footer);
  if (recent->size() > kMostFooters) recent->pop_front();
}

// Parquet stores a nested column as one physical column for each leaf of its type.
void collect_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) collect_leaves(child, leaves);
}

std::vector<int> leaves_of(const parquet::arrow::FileReader& reader, const ArrowPath& path) {
  const parquet::arrow::SchemaField* field = &reader.manifest().schema_fields.at(path[0]);
  for (const int member : std::span{path}.subspan(1)) field = &field->children.at(member);
  std::vector<int> leaves;
  collect_leaves(*field, leaves);
  return leaves;
}

// A reader holds one page, both compressed and not. Most writers make pages of 1 MB, but DuckDB's have 100
// MB.
std::uint64_t cursor_bytes(const parquet::ColumnChunkMetaData& chunk) {
  constexpr std::int64_t kLargestPageBytes = 100 << 20;
  std::int64_t pages = 0;
  for (const parquet::PageEncodingStats& stats : chunk.encoding_stats()) pages += stats.count;
  return 2 * std::clamp<std::int64_t>(chunk.total_uncompressed_size() / std::max<std::int64_t>(pages, 1), 0,
                                      kLargestPageBytes);
}

// The quick way to read lists of numbers, which builds no Arrow arrays. It works for as long as every row has
// the right length and no nulls. At the first that has not, a general cursor takes over.
template <typename Physical, typename Stored>
class ListCursor final : public VectorCursor {
 public:
  using OpenGeneral = std::function<std::unique_ptr<VectorCursor>()>;

  ListCursor(std::unique_ptr<parquet::ParquetFileReader> file, int group, int leaf, const TableFile& table,
             OpenGeneral open_general)
      : file_{std::move(file)},
        column_{std::static_pointer_cast<parquet::TypedColumnReader<Physical>>(
            file_->RowGroup(group)->Column(leaf))},
        table_{table},
        open_general_{std::move(open_general)} {}

  void read(std::uint64_t rows, std::byte* out) override {
    if (rows == 0) return;
    if (!general_ &&
        guarded(table_.name, [&] { return read_regular(rows, reinterpret_cast<Stored*>(out)); })) {
      rows_read_ += rows;
      return;
    }
    if (!general_) general_ = open_general_();
    while (rows_read_ > 0) {
      const std::uint64_t count = std::min(rows, rows_read_);
      general_->read(count, out);
      rows_read_ -= count;
    }
    general_->read(rows, out);
  }

 private:
  using Raw = typename Physical::c_type;
  static constexpr std::int64_t kStepValues = 8192;

  static Stored convert(const Raw& value) {
    if constexpr (std::is_same_v<Raw, parquet::FixedLenByteArray>) {
      return load<Stored>(value.ptr);
    } else {
      return static_cast<Stored>(value);
    }
  }

  // Only the level after a row's last value shows that the row has ended, so one value is always read ahead.
  bool read_regular(std::uint64_t rows, Stored* out) {
    if (!has_ahead_ && !read_values(0, 1, &ahead_)) return false;
    *out = ahead_;
    const auto count = static_cast<std::int64_t>(rows * table_.shape.dims);
    return read_values(1, count, out + 1) &&
           (!(has_ahead_ = column_->HasNext()) || read_values(0, 1, &ahead_));
  }

  // Reads the values from `first` to `end` - 1, counted from the start of a row.
  bool read_values(std::int64_t first, std::int64_t end, Stored* out) {
    const std::int64_t dims = table_.shape.dims;
    while (first < end) {
      Raw* raw = raw_.data();
      if constexpr (std::is_same_v<Raw, Stored>) raw = out;
      std::int64_t values = 0;
      const std::int64_t levels = column_->ReadBatch(std::min(end - first, kStepValues), defined_.data(),
                                                     repeated_.data(), raw, &values);
      if (levels == 0 || values != levels) return false;
      if constexpr (!std::is_same_v<Raw, Stored>) std::transform(raw, raw + values, out, convert);

      // The repetition level is 0 for the first value of a row, and 1 for the others.
      std::int16_t others = 0;
      for (std::int64_t i = 0; i < levels; ++i) others = static_cast<std::int16_t>(others + repeated_[i]);
      std::int64_t starts = 0;
      for (std::int64_t i = (dims - first % dims) % dims; i < levels; i += dims, ++starts) {
        if (repeated_[i] != 0) return false;
      }
      if (starts + others != levels) return false;
      first += levels;
      out += levels;
    }
    return true;
  }

  std::unique_ptr<parquet::ParquetFileReader> file_;
  std::shared_ptr<parquet::TypedColumnReader<Physical>> column_;
  const TableFile& table_;
  OpenGeneral open_general_;
  std::unique_ptr<VectorCursor> general_;
  std::uint64_t rows_read_ = 0;  // Those that the general cursor has yet to pass over.
  bool has_ahead_ = false;
  Stored ahead_{};
  std::array<std::int16_t, kStepValues> defined_{};
  std::array<std::int16_t, kStepValues> repeated_{};
  std::array<Raw, kStepValues> raw_{};
};

FormatWriter open_writer(const arrow::Schema& schema, const OutputStream& stream,
                         parquet::Compression::type codec, bool has_int96, const std::string& name) {
  // A dictionary of a vector's values would only cost time.
  parquet::WriterProperties::Builder encoding;
  encoding.compression(codec)->disable_dictionary();
  for (const auto& field : schema.fields()) {
    if (has_single_values(*field->type())) encoding.enable_dictionary(field->name());
  }
  parquet::ArrowWriterProperties::Builder types;
  types.store_schema()->set_use_threads(false);
  if (has_int96) types.enable_deprecated_int96_timestamps();
  const std::shared_ptr writer = guarded(name, [&] {
    return checked(parquet::arrow::FileWriter::Open(schema, arrow::default_memory_pool(), stream,
                                                    encoding.build(), types.build()),
                   name);
  });
  const auto write = [writer, bytes = std::int64_t{0}](const arrow::RecordBatch& batch) mutable {
    BEGIN_PARQUET_CATCH_EXCEPTIONS
    if (bytes >= kWrittenGroupBytes) ARROW_RETURN_NOT_OK(writer->NewBufferedRowGroup());
    bytes = (bytes >= kWrittenGroupBytes ? 0 : bytes) + arrow::util::TotalBufferSize(batch);
    return writer->WriteRecordBatch(batch);
    END_PARQUET_CATCH_EXCEPTIONS
  };
  return {write, [writer] { return writer->Close(); }};
}

class ParquetFile final : public ArrowFile {
 public:
  explicit ParquetFile(Input& input) : ArrowFile{map(input)} {
    opened_ = open_reader();
    check(opened_->GetSchema(&schema_), name);
    const Footer footer = opened_->parquet_reader()->metadata();
    guarded(name, [&] { refuse_joined_files(*footer); });
    for (int number = 0; number < footer->num_row_groups(); ++number) {
      const std::int64_t rows = footer->RowGroup(number)->num_rows();
      if (rows <= 0) continue;
      const std::uint64_t first = groups.empty() ? 0 : groups.back().rows.end;
      groups.push_back({{first, saturating_add(first, rows)}});
      numbers_.push_back(number);
    }
  }

  // Call this when the file has been described.
  void forget_footer() { opened_.reset(); }

  [[nodiscard]] std::unique_ptr<VectorCursor> read_vectors(std::size_t group) const override {
    const auto general = [this, group] { return ArrowFile::read_vectors(group); };
    const auto quick = [&]<typename Cursor>(std::type_identity<Cursor>) -> std::unique_ptr<VectorCursor> {
      return guarded(name, [&] {
        return std::make_unique<Cursor>(open_file(), numbers_[group], list_leaf_, *this, general);
      });
    };
    switch (list_type_) {
      case parquet::Type::FLOAT: return quick(std::type_identity<ListCursor<parquet::FloatType, float>>{});
      case parquet::Type::DOUBLE: return quick(std::type_identity<ListCursor<parquet::DoubleType, float>>{});
      case parquet::Type::FIXED_LEN_BYTE_ARRAY:
        return quick(std::type_identity<ListCursor<parquet::FLBAType, std::uint16_t>>{});
      case parquet::Type::INT32:
        return quick(std::type_identity<ListCursor<parquet::Int32Type, std::uint8_t>>{});
      default: return general();
    }
  }

  [[nodiscard]] std::shared_ptr<const Cells> only_value(std::size_t field) const override {
    const ArrowPath& path = choice_.fields[field].path;
    // Statistics leave out NaN.
    if (!fields[field].is_column || fields[field].type == ColumnType::kJson ||
        fields[field].type == ColumnType::kFloat)
      return nullptr;
    const auto reader = open_reader();
    const int leaf = leaves_of(*reader, path).at(0);
    std::shared_ptr<arrow::Scalar> only;
    for (const int number : numbers_) {
      const auto stats = guarded(name, [&] {
        return reader->parquet_reader()->metadata()->RowGroup(number)->ColumnChunk(leaf)->statistics();
      });
      std::shared_ptr<arrow::Scalar> least;
      std::shared_ptr<arrow::Scalar> most;
      if (!stats || !stats->HasNullCount() || stats->null_count() != 0 || !stats->HasMinMax() ||
          !parquet::arrow::StatisticsAsScalars(*stats, &least, &most).ok() || !least->Equals(*most) ||
          (only && !only->Equals(*least))) {
        return nullptr;
      }
      only = least;
    }
    if (!only || column_type(*only->type) != fields[field].type) return nullptr;
    return std::make_shared<ArrowCells>(checked(arrow::MakeArrayFromScalar(*only, 1), name));
  }

  void copy_rows(const std::function<bool(std::uint64_t row)>& is_kept,
                 const WriteBytes& write) const override {
    if (choice_.columns.is_id_range) return ArrowFile::copy_rows(is_kept, write);  // It adds a column.
    const std::unique_ptr file = open_file();
    const Footer footer = file->metadata();
    parquet::WriterProperties::Builder encoding;
    encoding.compression(footer->RowGroup(numbers_.at(0))->ColumnChunk(0)->compression());
    for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
      const parquet::ColumnDescriptor& column = *footer->schema()->Column(leaf);
      if (column.max_repetition_level() > 0) encoding.disable_dictionary(column.path());
    }
    std::shared_ptr<parquet::ParquetFileWriter> copy;
    const auto open = [&](const OutputStream& stream) {
      const auto root = std::static_pointer_cast<parquet::schema::GroupNode>(footer->schema()->schema_root());
      copy = parquet::ParquetFileWriter::Open(stream, root, encoding.build(), footer->key_value_metadata());
      return FormatWriter{.close = [&] {
        copy->Close();
        return arrow::Status::OK();
      }};
    };
    guarded(name, [&] {
      BatchWriter writer{open, write, name};
      copy_parquet_rows(*file, is_kept, *copy);
      writer.finish();
    });
  }

 private:
  static std::shared_ptr<const MappedFile> map(Input& input) {
    if (!input.starts_with("PAR")) throw not_this_format(input, "a Parquet file");
    return input.map_rest();
  }

  [[nodiscard]] std::unique_ptr<parquet::ParquetFileReader> open_file() const {
    const std::scoped_lock lock{footer_mutex_};
    const Footer known = footer_.lock();
    auto file = guarded(name, [&] {
      return parquet::ParquetFileReader::Open(std::make_shared<FileSource>(*file_), reader_properties(),
                                              known);
    });
    if (!known) remember(file->metadata());
    footer_ = file->metadata();
    return file;
  }

  [[nodiscard]] std::shared_ptr<parquet::arrow::FileReader> open_reader() const {
    parquet::ArrowReaderProperties properties;
    properties.set_use_threads(false);
    properties.set_pre_buffer(false);               // It would start Arrow's pool of I/O threads.
    properties.set_arrow_extensions_enabled(true);  // For UUIDs.
    // As nanoseconds, a date such as 9999-12-31 would wrap around. Spark and DuckDB read microseconds too.
    properties.set_coerce_int96_timestamp_unit(arrow::TimeUnit::MICRO);
    parquet::arrow::FileReaderBuilder builder;
    check(builder.Open(std::make_shared<FileSource>(*file_), reader_properties(), open_file()->metadata()),
          name);
    return guarded(name, [&] { return checked(builder.properties(properties)->Build(), name); });
  }

  // If Parquet files were concatenated, the last one's footer would be used to read the first one's data.
  void refuse_joined_files(const parquet::FileMetaData& footer) const {
    std::int64_t end = 0;
    for (int group = 0; group < footer.num_row_groups(); ++group) {
      const auto chunks = footer.RowGroup(group);
      for (int column = 0; column < chunks->num_columns(); ++column) {
        const auto chunk = chunks->ColumnChunk(column);
        const std::int64_t start =
            chunk->has_dictionary_page() ? chunk->dictionary_page_offset() : chunk->data_page_offset();
        end = std::max<std::int64_t>(end, saturating_add(start, chunk->total_compressed_size()));
      }
    }
    if (footer.num_rows() > 0 && as_chars(file_->bytes()).find("PAR1PAR1", end) != std::string_view::npos)
      throw joined_files_error(name);
  }

  [[nodiscard]] NextBatch read(std::size_t group, const std::vector<int>& columns) const override {
    const std::shared_ptr reader = open_reader();
    std::vector<int> leaves;
    for (const int column : columns) collect_leaves(reader->manifest().schema_fields.at(column), leaves);
    const std::shared_ptr batches = guarded(name, [&] {
      const auto chunks = reader->parquet_reader()->metadata()->RowGroup(numbers_[group]);
      double bytes = 1;
      for (const int leaf : leaves) {
        const auto chunk = chunks->ColumnChunk(leaf);
        bytes += std::max({4.0 * static_cast<double>(chunk->num_values()),
                           static_cast<double>(chunk->total_uncompressed_size()), 0.0});
      }
      reader->set_batch_size(static_cast<std::int64_t>(
          std::clamp(kBatchBytes / bytes * static_cast<double>(chunks->num_rows()), 16.0, 8192.0)));
      return checked(reader->GetRecordBatchReader({numbers_[group]}, leaves), name);
    });
    return [this, reader, batches] { return guarded(name, [&] { return checked(batches->Next(), name); }); };
  }

  void inspect_vector() override {
    const TableColumns& columns = choice_.columns;
    const Footer footer = opened_->parquet_reader()->metadata();
    std::vector<int> leaves;
    for (const ArrowPath& path : columns.vector)
      std::ranges::copy(leaves_of(*opened_, path), std::back_inserter(leaves));
    std::ranges::sort(leaves);
    std::uint64_t values = 0;
    for (std::size_t group = 0; group < groups.size(); ++group) {
      const auto chunks = footer->RowGroup(numbers_[group]);
      for (int leaf = 0; leaf < chunks->num_columns(); ++leaf) {
        const auto chunk = guarded(name, [&] { return chunks->ColumnChunk(leaf); });
        if (std::ranges::binary_search(leaves, leaf)) {
          values += chunk->num_values();
          groups[group].vector_cursor_bytes += cursor_bytes(*chunk);
        } else {
          groups[group].cell_cursor_bytes = std::max(groups[group].cell_cursor_bytes, cursor_bytes(*chunk));
        }
      }
    }

    const parquet::ColumnDescriptor& first = *footer->schema()->Column(leaves.at(0));
    const bool is_list =
        leaves.size() == 1 && first.max_repetition_level() == 1 && columns.sparse_indices.empty();
    if ((is_list || leaves.size() > 1) && values % shape.rows == 0 && values / shape.rows <= kMaxDims) {
      shape.dims = static_cast<std::uint32_t>(values / shape.rows);
    }
    const parquet::Type::type type = first.physical_type();
    const bool fits = type == parquet::Type::FIXED_LEN_BYTE_ARRAY
                          ? shape.dtype == DType::kF16 && first.type_length() == 2
                      : type == parquet::Type::INT32 ? value_bytes(shape.dtype) == 1
                                                     : shape.dtype == DType::kF32;
    if (is_list && fits) std::tie(list_leaf_, list_type_) = std::pair{leaves[0], type};
  }

  [[nodiscard]] FormatWriter open_copy(const std::shared_ptr<arrow::Schema>& schema,
                                       const OutputStream& stream) const override {
    const Footer footer = open_file()->metadata();
    bool has_int96 = false;  // Spark writes its timestamps so, and reads no others of their precision.
    for (int leaf = 0; leaf < footer->num_columns(); ++leaf) {
      has_int96 = has_int96 || footer->schema()->Column(leaf)->physical_type() == parquet::Type::INT96;
    }
    return open_writer(*schema, stream, footer->RowGroup(numbers_.at(0))->ColumnChunk(0)->compression(),
                       has_int96, name);
  }

  mutable std::mutex footer_mutex_;
  mutable std::weak_ptr<parquet::FileMetaData> footer_;
  std::shared_ptr<parquet::arrow::FileReader> opened_;  // Only while the file is being opened.
  std::vector<int> numbers_;                            // The file's own number for each group.
  // The physical column of the vector, if a ListCursor can read it.
  int list_leaf_ = 0;
  parquet::Type::type list_type_ = parquet::Type::UNDEFINED;
};

// NOLINTBEGIN(performance-unnecessary-value-param): the table of formats sets the signatures.
std::unique_ptr<Reader> open_parquet(std::unique_ptr<Input> input, const ReadRequest& request) {
  return std::make_shared<ParquetFile>(*input)->read_all(request);
}

std::shared_ptr<const TableFile> open_parquet_table(std::unique_ptr<Input> input,
                                                    const ReadRequest& request) {
  auto file = std::make_shared<ParquetFile>(*input);
  file->describe(request);
  file->forget_footer();
  return file;
}
// NOLINTEND(performance-unnecessary-value-param)

}  // namespace

FormatWriter open_parquet_writer(const arrow::Schema& schema, const OutputStream& stream,
                                 const std::string& name) {
  return open_writer(schema, stream, parquet::Compression::SNAPPY, false, name);
}

HRXDB_MODULE_ENTRY OpenReader hrxdb_parquet_reader_v1() { return open_parquet; }
HRXDB_MODULE_ENTRY OpenTable hrxdb_parquet_table_v1() { return open_parquet_table; }

}  // namespace hrxdb
