// Writes and finds the sections of an .hrx file that hold its columns. hrxdb(5) specifies them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/hrx/hrx_writer.h"
#include "formats/reader.h"
#include "store/stored_column.h"

namespace hrxdb {

// A header has room for 255 sections, and a column takes up to four.
inline constexpr std::size_t kMaxStoredColumns = 50;

// Adds columns to an .hrx file after all its rows have been written.
class ColumnWriter {
 public:
  explicit ColumnWriter(hrx::Writer& writer) : writer_{writer} {}

  // Writes one column. Calls next() once for each row, and expects a null or a value of `type`. Neither
  // `name` nor `source` may contain a newline.
  void write(const std::string& name, const std::string& source, ColumnType type,
             const std::function<Value()>& next);
  void finish();

 private:
  hrx::Writer& writer_;
  std::size_t count_ = 0;
  std::string list_;
  std::string sources_;
};

// The columns that the file holds. They are valid as long as its mapped rows.
std::vector<StoredColumn> find_columns(const Reader& reader, const RowBlock& vectors,
                                       const std::string& name);

}  // namespace hrxdb
