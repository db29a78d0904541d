// Gathers the columns of all that ingest reads. A column's type is known only after its last row, so until
// then its values wait in a spill, as text.
#pragma once

#include <cstdint>
#include <deque>
#include <optional>
#include <string>
#include <vector>

#include "formats/column_file.h"
#include "formats/hrx/hrx_writer.h"
#include "formats/reader.h"
#include "io/spill_buffer.h"
#include "jobs/ingest/ingest.h"
#include "jobs/ingest/type_inference.h"
#include "store/stored_column.h"

namespace hrxdb {

class ColumnCollector {
 public:
  // Opens the files of columns.
  ColumnCollector(ColumnOptions options, WarningHandler on_warning);

  // Before any file is read: has the other inputs fill the columns of an .hrx input, where they have the
  // fields.
  void carry_on(const std::vector<StoredColumn>& stored);
  // For ReadRequest::keep.
  [[nodiscard]] const std::vector<KeptField>& fields() const { return fields_; }

  // For each input in turn. An .hrx file has no fields, and passes on its `stored` columns instead.
  void begin_file(const std::string& name, std::optional<std::vector<StoredColumn>> stored);
  void add(const Chunk& chunk);

  // Throws unless each column that was asked for has been found, whole. `input` is for messages.
  void finish(const std::string& input);
  // After finish(): throws if a row of the second file, put in the place of one of the first, would lack a
  // column.
  void refuse_loss(const std::string& old_file, const std::string& new_file) const;
  // `dropped` marks the rows read that the file does not have, and may be shorter.
  std::vector<ColumnSummary> write(hrx::Writer& writer, const std::vector<bool>& dropped);

 private:
  struct Pending {
    std::string name;
    std::optional<ColumnFile> file;        // If set, the only source.
    std::optional<std::size_t> field;      // Otherwise its place in fields(),
    const StoredColumn* stored = nullptr;  // or its column in the current input, if that is an .hrx file.

    std::uint64_t first_row = 0;  // The rows before came from files without the column.
    SpillBuffer data{std::size_t{1} << 20};
    bool is_in_file = false;
    std::vector<std::string> files_without;

    void add(const Datum& datum);
    // Calls read(next), where next() gives the datum of each row in turn that is not dropped.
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
  std::uint64_t rows_ = 0;
  std::vector<std::string> files_;  // Those with rows, so far.
  std::string file_;
  std::uint64_t file_start_ = 0;
  std::optional<std::vector<StoredColumn>> stored_;
  std::string text_;
};

}  // namespace hrxdb
