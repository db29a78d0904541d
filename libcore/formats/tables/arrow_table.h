// The part of a TableFile that Parquet and Arrow files share, and the writer that all outputs go through.
#pragma once

#include <arrow/io/type_fwd.h>
#include <arrow/ipc/type_fwd.h>

#include <map>
#include <mutex>

#include "formats/tables/arrow_module.h"
#include "formats/tables/table_file.h"

namespace hrxdb {

// Its array has a plain_type().
struct ArrowCells final : Cells {
  explicit ArrowCells(std::shared_ptr<arrow::Array> values) : array{std::move(values)} {}

  void for_each(const DatumVisitor& visit) const override;

  std::shared_ptr<arrow::Array> array;
};

// One of Arrow's writers, which have no common base.
struct FormatWriter {
  std::function<arrow::Status(const arrow::RecordBatch& batch)> write;
  std::function<arrow::Status()> close;

  static FormatWriter of(const std::shared_ptr<arrow::ipc::RecordBatchWriter>& writer);
};

using OutputStream = std::shared_ptr<arrow::io::OutputStream>;

FormatWriter open_parquet_writer(const arrow::Schema& schema, const OutputStream& stream,
                                 const std::string& name);

// Connects a FormatWriter to a WriteBytes, and rethrows what that throws.
class BatchWriter {
 public:
  BatchWriter(const std::function<FormatWriter(const OutputStream&)>& open, const WriteBytes& write,
              std::string name);
  ~BatchWriter();

  void write(const arrow::RecordBatch& batch);
  void finish();

 private:
  class CallbackStream;

  std::string name_;
  std::shared_ptr<CallbackStream> stream_;
  FormatWriter writer_;
};

class ArrowFile : public TableFile, public std::enable_shared_from_this<ArrowFile> {
 public:
  // Once the constructor has set the schema and the groups, call one of these. The first reads the file from
  // start to end, and the second completes the TableFile.
  [[nodiscard]] std::unique_ptr<Reader> read_all(const ReadRequest& request) const;
  void describe(const ReadRequest& request);

  [[nodiscard]] std::unique_ptr<VectorCursor> read_vectors(std::size_t group) const override;
  [[nodiscard]] std::unique_ptr<Reader> read_documents() const final {
    return read_only_vectors(0, groups.size());
  }
  [[nodiscard]] std::unique_ptr<CellCursor> read_column(std::size_t field, std::size_t group) const final;
  void copy_rows(const std::function<bool(std::uint64_t row)>& is_kept,
                 const WriteBytes& write) const override;

  [[nodiscard]] std::shared_ptr<arrow::DataType> plain_type_of(std::size_t field) const {
    return plain_type(choice_.fields[field].type);
  }

 protected:
  explicit ArrowFile(std::shared_ptr<const MappedFile> file) : file_{std::move(file)} {
    name = file_->path();
  }

  // Reads some columns of a group. Their numbers must rise.
  [[nodiscard]] virtual NextBatch read(std::size_t group, const std::vector<int>& columns) const = 0;
  // Opens a writer for a file like this one.
  [[nodiscard]] virtual FormatWriter open_copy(const std::shared_ptr<arrow::Schema>& schema,
                                               const OutputStream& stream) const = 0;
  // Called when the vector has been chosen. It may set shape.dims, if the file's description gives that away.
  virtual void inspect_vector() {}

  const std::shared_ptr<const MappedFile> file_;
  std::shared_ptr<arrow::Schema> schema_;
  ReadRequest request_;
  ColumnChoice choice_;

 private:
  class ColumnCursor;
  class SavedColumn;
  // Returns null at the end.
  using NextArray = std::function<std::shared_ptr<arrow::Array>()>;
  struct ColumnUse {
    std::mutex mutex;
    unsigned reads = 0;
    std::shared_ptr<const SavedColumn> saved;
  };

  [[nodiscard]] ColumnChoice choose(const ReadRequest& request) const;
  [[nodiscard]] std::unique_ptr<Reader> read_groups(std::size_t first, std::size_t end, TableColumns columns,
                                                    const ReadRequest& request) const;
  [[nodiscard]] std::unique_ptr<Reader> read_only_vectors(std::size_t first, std::size_t end) const;
  [[nodiscard]] NextArray read_field(std::size_t field, std::size_t group) const;
  [[nodiscard]] NextArray read_field_again(std::size_t field, std::size_t group) const;

  mutable std::mutex uses_mutex_;
  mutable std::map<std::pair<std::size_t, std::size_t>, ColumnUse> uses_;  // By field and group.
};

}  // namespace hrxdb
