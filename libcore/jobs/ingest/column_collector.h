// Collects the values of the columns during ingest. A column's type is known only after its last row, so
// until then its values are buffered as text.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "formats/column_file.h"
#include "formats/hrx/hrx_writer.h"
#include "formats/partition_keys.h"
#include "formats/reader.h"
#include "formats/type_inference.h"
#include "hrxdb/ingest.h"
#include "io/spill_buffer.h"
#include "store/stored_column.h"

namespace hrxdb {

class ColumnCollector {
 public:
  // Opens the files that hold columns. The field "*" stands for `all_fields`.
  ColumnCollector(ColumnOptions options, const std::vector<std::string>& all_fields,
                  WarningHandler on_warning);

  // Adopts the columns of an .hrx input, so that the other inputs fill them too if they have the fields. Call
  // it before reading any file.
  void adopt_columns(const std::vector<StoredColumn>& stored);
  // For ReadRequest::keep. A file need not have a field that is one of its partition keys.
  [[nodiscard]] std::vector<KeptField> fields_of(const std::string& name) const;

  // Call begin_file() for each input in turn, and add() for its chunks. An .hrx file has no fields, and
  // supplies its `stored` columns instead.
  void begin_file(const std::string& name, std::optional<std::vector<StoredColumn>> stored);
  void add(const RowChunk& chunk, Slice rows);
  // Passes over rows that a filter leaves out.
  void skip(std::uint64_t rows);

  // Throws if a requested column was not found or has the wrong length. `input` is for messages.
  void finish(const std::string& input);
  // Throws if replacing a row of `old_file` with one of `new_file` would lose a column's value. Call it after
  // finish().
  void refuse_loss(const std::string& old_file, const std::string& new_file) const;
  // `dropped` marks the input rows that are left out of the file. Rows past its end are kept.
  std::vector<ColumnSummary> write(hrx::Writer& writer, const std::vector<bool>& dropped);

 private:
  struct Pending {
    std::string name;
    std::optional<ColumnFile> file;        // If set, all values come from this file.
    std::optional<std::size_t> field;      // Otherwise, its index in fields_.
    const StoredColumn* stored = nullptr;  // Its column in the current input, if that is an .hrx file.

    std::uint64_t first_row = 0;  // Earlier rows came from files without the column.
    SpillBuffer data{std::size_t{1} << 20};
    bool is_in_file = false;
    std::vector<std::string> files_without;

    void add(const Datum& datum);
    // Calls read(next), where each call of next() returns the value of the next row that is not dropped.
    template <typename Read>
    void replay(const std::vector<bool>& dropped, const Read& read);
  };

  Pending& column_named(const std::string& name);
  void end_file();
  [[nodiscard]] ColumnType type_of(Pending& column, const std::vector<bool>& dropped) const;

  ColumnOptions options_;
  WarningHandler warn_;
  std::deque<Pending> columns_;
  std::vector<KeptField> fields_;
  std::vector<PartitionKey> keys_;  // Of the current input.
  bool needs_fields_ = false;       // Whether the current input must have any.
  std::uint64_t rows_ = 0;
  std::uint64_t skipped_rows_ = 0;
  std::vector<std::string> files_;  // The inputs so far that had rows.
  std::string file_;
  std::uint64_t file_start_ = 0;
  std::optional<std::vector<StoredColumn>> stored_;
  std::string text_;
};

}  // namespace hrxdb
