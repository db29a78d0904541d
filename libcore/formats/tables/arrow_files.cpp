// The entry points of the arrow module. They open Parquet files, Arrow files (Feather) and Arrow streams.
// Arrow's own thread pools are never used, so that `threads` limits the whole process.
#include <arrow/buffer.h>
#include <arrow/buffer_builder.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <parquet/arrow/reader.h>
#include <parquet/arrow/schema.h>
#include <parquet/properties.h>

#include <algorithm>
#include <map>
#include <numeric>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/module.h"
#include "formats/tables/arrow_module.h"
#include "formats/tables/arrow_spill.h"
#include "formats/tables/modules.h"
#include "io/input.h"

namespace hrxdb {
namespace {

constexpr std::int64_t kParquetBatchRows = 256;

std::shared_ptr<arrow::io::RandomAccessFile> as_arrow_file(const MappedFile& file) {
  return std::make_shared<arrow::io::BufferReader>(std::make_shared<arrow::Buffer>(as_chars(file.bytes())));
}

class StreamFromInput final : public arrow::io::InputStream {
 public:
  explicit StreamFromInput(std::unique_ptr<Input> input) : input_{std::move(input)} {}

  arrow::Result<std::int64_t> Read(std::int64_t bytes, void* out) override {
    return static_cast<std::int64_t>(input_->take(bytes).copy(static_cast<char*>(out), bytes));
  }
  // The size is whatever the stream claims, so memory is allocated only as the bytes arrive.
  arrow::Result<std::shared_ptr<arrow::Buffer>> Read(std::int64_t bytes) override {
    arrow::BufferBuilder buffer{&SpillingPool::instance()};
    while (buffer.length() < bytes && !input_->peek(1).empty()) {
      const auto part =
          input_->take(std::min<std::size_t>(bytes - buffer.length(), input_->buffered().size()));
      ARROW_RETURN_NOT_OK(buffer.Append(part.data(), std::ssize(part)));
    }
    return buffer.Finish(/*shrink_to_fit=*/false);
  }
  [[nodiscard]] arrow::Result<std::int64_t> Tell() const override {
    return static_cast<std::int64_t>(input_->offset());
  }
  arrow::Status Close() override { return arrow::Status::OK(); }
  [[nodiscard]] bool closed() const override { return false; }

 private:
  std::unique_ptr<Input> input_;
};

// Parquet stores a nested column as one physical column for each leaf of its type.
void collect_leaves(const parquet::arrow::SchemaField& field, std::vector<int>& leaves) {
  if (field.is_leaf()) leaves.push_back(field.column_index);
  for (const auto& child : field.children) collect_leaves(child, leaves);
}

// Returns the leaves to read, and renumbers the columns as they will be in the batches.
std::vector<int> project(const parquet::arrow::FileReader& file, TableColumns& columns) {
  std::vector<int> leaves;
  std::map<int, int> places;
  const auto keep = [&](ArrowPath& path) {
    if (path.empty()) return;
    const auto [place, is_new] = places.try_emplace(path[0], places.size());
    if (is_new) collect_leaves(file.manifest().schema_fields.at(path[0]), leaves);
    path[0] = place->second;
  };
  std::ranges::for_each(columns.vector, keep);
  std::ranges::for_each(columns.kept, keep);
  keep(columns.sparse_indices);
  keep(columns.id);
  return leaves;
}

std::shared_ptr<arrow::RecordBatch> next_batch(arrow::RecordBatchReader& batches, const std::string& name) {
  try {
    return checked(batches.Next(), name);
  } catch (const parquet::ParquetException& error) {
    throw data_error(name + ": " + error.what());
  }
}

Error joined_files_error(const std::string& name) {
  return data_error(name + ": more data follows the table, as if several files were joined into one",
                    "keep the files apart, and name them all or their directory");
}

// If Parquet files were concatenated, the last one's footer would be used to read the first one's data.
void refuse_joined_files(const parquet::FileMetaData& footer, const MappedFile& file) {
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
  if (as_chars(file.bytes()).find("PAR1PAR1", end) != std::string_view::npos) {
    throw joined_files_error(file.path());
  }
}

// Reads the first batch to choose the columns, and then hands it to the reader along with the rest.
std::unique_ptr<Reader> read_arrow(const NextBatch& next, ArrowTable table, const ReadRequest& request,
                                   std::shared_ptr<const MappedFile> file) {
  std::shared_ptr<arrow::RecordBatch> first = next();
  while (first && first->num_rows() == 0) first = next();
  TableColumns columns;
  if (first) {
    check(first->Validate(), table.name);
    table.sample = [&](int column) { return first->column(column); };
    columns = TableColumns::choose(table, request);
  }
  auto again = [next, has_rows = first != nullptr, first = std::move(first)]() mutable {
    return first || !has_rows ? std::exchange(first, nullptr) : next();
  };
  return read_batches(std::move(again), std::move(columns), request, table.name, std::move(file));
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table sets the signature.
std::unique_ptr<Reader> open_parquet(std::unique_ptr<Input> input, const ReadRequest& request) {
  if (!input->starts_with("PAR")) throw not_this_format(*input, "a Parquet file");
  const std::string& name = input->name();
  const auto mapping = input->map_rest();

  parquet::ReaderProperties checks;
  checks.set_page_checksum_verification(true);
  parquet::ArrowReaderProperties batching;
  batching.set_batch_size(kParquetBatchRows);
  batching.set_use_threads(false);
  batching.set_pre_buffer(false);               // It would start Arrow's pool of I/O threads.
  batching.set_arrow_extensions_enabled(true);  // For UUIDs.
  parquet::arrow::FileReaderBuilder builder;
  check(builder.Open(as_arrow_file(*mapping), checks), name);
  const std::shared_ptr file = checked(builder.properties(batching)->Build(), name);

  const std::shared_ptr<parquet::FileMetaData> footer = file->parquet_reader()->metadata();
  // Spark and Dask write empty shards, whose columns may have no types.
  if (footer->num_rows() == 0) return read_batches([] { return nullptr; }, {}, request, name, mapping);
  refuse_joined_files(*footer, *mapping);

  std::vector<int> row_groups(file->num_row_groups());
  std::iota(row_groups.begin(), row_groups.end(), 0);
  ArrowTable table{.name = name, .rows = footer->num_rows()};
  check(file->GetSchema(&table.schema), name);
  table.sample = [&](int column) {
    std::vector<int> leaves;
    collect_leaves(file->manifest().schema_fields.at(column), leaves);
    const auto batch = next_batch(*checked(file->GetRecordBatchReader(row_groups, leaves), name), name);
    return batch ? batch->column(0) : nullptr;
  };
  TableColumns columns = TableColumns::choose(table, request);
  const std::shared_ptr batches =
      checked(file->GetRecordBatchReader(row_groups, project(*file, columns)), name);
  const auto next = [file, batches, name] { return next_batch(*batches, name); };
  return read_batches(next, std::move(columns), request, name, mapping);
}

// Arrow's file format ends with an index of its batches. Its stream format has none, so a pipe needs no copy.
std::unique_ptr<Reader> open_arrow(std::unique_ptr<Input> input, const ReadRequest& request) {
  const std::string name = input->name();
  const auto mapping = input->mapping();
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.memory_pool = &SpillingPool::instance();

  if (input->starts_with("ARROW1")) {
    const auto whole = input->map_rest();
    const auto file = checked(arrow::ipc::RecordBatchFileReader::Open(as_arrow_file(*whole), options), name);
    const auto next = [file, name, whole, index = std::make_shared<int>()] {
      SpillingPool::instance().set_source(whole);
      return *index < file->num_record_batches() ? checked(file->ReadRecordBatch((*index)++), name) : nullptr;
    };
    return read_arrow(next, {name, file->schema(), checked(file->CountRows(), name)}, request, whole);
  }
  if (input->peek(1).empty() || input->starts_with("FEA1")) {
    throw not_this_format(*input, "Arrow or Feather version 2");
  }
  std::shared_ptr<arrow::io::InputStream> source;
  if (mapping) {
    source = as_arrow_file(*mapping);
  } else {
    source = std::make_shared<StreamFromInput>(std::move(input));
  }
  const auto stream = checked(arrow::ipc::RecordBatchStreamReader::Open(source, options), name);
  const auto next = [source, stream, name, mapping] {
    SpillingPool::instance().set_source(mapping);
    auto batch = checked(stream->Next(), name);
    if (!batch && checked(source->Read(1), name)->size() != 0) throw joined_files_error(name);
    return batch;
  };
  return read_arrow(next, {name, stream->schema()}, request, mapping);
}

}  // namespace

HRXDB_MODULE_ENTRY OpenReader hrxdb_parquet_reader_v1() { return open_parquet; }
HRXDB_MODULE_ENTRY OpenReader hrxdb_arrow_reader_v1() { return open_arrow; }

}  // namespace hrxdb
