// Opens Arrow files (Feather) and Arrow streams, and saves tables from memory as the latter.
#include <arrow/buffer.h>
#include <arrow/buffer_builder.h>
#include <arrow/c/bridge.h>
#include <arrow/io/interfaces.h>
#include <arrow/io/memory.h>
#include <arrow/ipc/reader.h>
#include <arrow/ipc/writer.h>

#include <algorithm>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/module.h"
#include "formats/tables/arrow_spill.h"
#include "formats/tables/arrow_table.h"
#include "formats/tables/modules.h"
#include "io/input.h"

namespace hrxdb {
namespace {

constexpr std::string_view kFileMagic = "ARROW1";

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

struct IpcBatches {
  std::shared_ptr<arrow::Schema> schema;
  std::optional<std::int64_t> rows;  // Only the file format states them.
  NextBatch next;
};

// Without any `columns`, all are read.
arrow::ipc::IpcReadOptions read_options(const std::vector<int>& columns) {
  auto options = arrow::ipc::IpcReadOptions::Defaults();
  options.use_threads = false;
  options.memory_pool = &SpillingPool::instance();
  options.included_fields = columns;
  return options;
}

// `file` is the mapping that the source reads, or null for a pipe.
IpcBatches open_stream(const std::shared_ptr<arrow::io::InputStream>& source,
                       const std::shared_ptr<const MappedFile>& file, const std::string& name,
                       const std::vector<int>& columns = {}) {
  const auto stream = checked(arrow::ipc::RecordBatchStreamReader::Open(source, read_options(columns)), name);
  const auto next = [source, stream, name, file] {
    SpillingPool::instance().set_source(file);
    auto batch = checked(stream->Next(), name);
    if (!batch && checked(source->Read(1), name)->size() != 0) throw joined_files_error(name);
    return batch;
  };
  return {stream->schema(), std::nullopt, next};
}

// Arrow's file format ends with an index of its batches, and its stream format has none.
IpcBatches open_mapped(const std::shared_ptr<const MappedFile>& file, const std::vector<int>& columns = {}) {
  const std::string& name = file->path();
  if (!as_chars(file->bytes()).starts_with(kFileMagic))
    return open_stream(as_arrow_file(*file), file, name, columns);
  const auto reader =
      checked(arrow::ipc::RecordBatchFileReader::Open(as_arrow_file(*file), read_options(columns)), name);
  const auto next = [reader, file, index = 0]() mutable {
    SpillingPool::instance().set_source(file);
    return index < reader->num_record_batches() ? checked(reader->ReadRecordBatch(index++), file->path())
                                                : nullptr;
  };
  return {reader->schema(), checked(reader->CountRows(), name), next};
}

// A stream can be read only from its start, so the whole file counts as one row group.
class IpcFile final : public ArrowFile {
 public:
  explicit IpcFile(std::shared_ptr<const MappedFile> file) : ArrowFile{std::move(file)} {
    const IpcBatches all = open_mapped(file_);
    schema_ = all.schema;
    std::uint64_t rows = all.rows.value_or(0);
    if (!all.rows) {
      for (const NextBatch next = open_mapped(file_, {0}).next; const auto batch = next();
           file_->release_pages()) {
        rows = saturating_add(rows, batch->num_rows());
      }
    }
    constexpr std::uint64_t kCursorBytes = 32 << 20;  // The SpillingPool keeps larger batches out of memory.
    if (rows > 0) groups.push_back({{0, rows}, kCursorBytes, kCursorBytes});
  }

 private:
  [[nodiscard]] NextBatch read(std::size_t /*group*/, const std::vector<int>& columns) const override {
    return [this, next = open_mapped(file_, columns).next] {
      auto batch = next();
      if (batch) check(batch->Validate(), name);
      return batch;
    };
  }

  [[nodiscard]] FormatWriter open_copy(const std::shared_ptr<arrow::Schema>& schema,
                                       const OutputStream& stream) const override {
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.emit_dictionary_deltas = true;
    const bool is_file = as_chars(file_->bytes()).starts_with(kFileMagic);
    return FormatWriter::of(checked(is_file ? arrow::ipc::MakeFileWriter(stream, schema, options)
                                            : arrow::ipc::MakeStreamWriter(stream, schema, options),
                                    name));
  }
};

void expect_arrow(Input& input) {
  if (input.peek(1).empty() || input.starts_with("FEA1"))
    throw not_this_format(input, "Arrow or Feather version 2");
}

// A stream from a pipe needs no copy. The first batch is read to choose the columns, and is then handed to
// the reader along with the rest.
std::unique_ptr<Reader> open_arrow(std::unique_ptr<Input> input, const ReadRequest& request) {
  expect_arrow(*input);
  const std::string name = input->name();
  const auto file = input->mapping() || input->starts_with(kFileMagic) ? input->map_rest() : nullptr;
  const IpcBatches batches =
      file ? open_mapped(file) : open_stream(std::make_shared<StreamFromInput>(std::move(input)), file, name);

  std::shared_ptr<arrow::RecordBatch> first = batches.next();
  while (first && first->num_rows() == 0) first = batches.next();
  TableColumns columns;
  if (first) {
    check(first->Validate(), name);
    const auto sample = [&](int column) { return first->column(column); };
    columns = choose_columns({name, batches.schema, batches.rows, sample}, request).columns;
  }
  auto again = [rest = batches.next, has_rows = first != nullptr, first = std::move(first)]() mutable {
    return first || !has_rows ? std::exchange(first, nullptr) : rest();
  };
  return read_batches(std::move(again), std::move(columns), request, name, file);
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table of formats sets the signature.
std::shared_ptr<const TableFile> open_table(std::unique_ptr<Input> input, const ReadRequest& request) {
  expect_arrow(*input);
  auto file = std::make_shared<IpcFile>(input->map_rest());
  file->describe(request);
  return file;
}

void save_stream(ArrowArrayStream& stream, const WriteBytes& write, const std::string& name) {
  const auto table = checked(arrow::ImportRecordBatchReader(&stream), name);
  const auto open = [&](const OutputStream& out) {
    auto options = arrow::ipc::IpcWriteOptions::Defaults();
    options.allow_64bit = true;
    return FormatWriter::of(checked(arrow::ipc::MakeStreamWriter(out, table->schema(), options), name));
  };
  BatchWriter writer{open, write, name};
  while (const auto batch = checked(table->Next(), name)) writer.write(*batch);
  writer.finish();
}

}  // namespace

HRXDB_MODULE_ENTRY decltype(&save_arrow_stream) hrxdb_stream_saver_v1() { return save_stream; }
HRXDB_MODULE_ENTRY OpenReader hrxdb_arrow_reader_v1() { return open_arrow; }
HRXDB_MODULE_ENTRY OpenTable hrxdb_arrow_table_v1() { return open_table; }

}  // namespace hrxdb
