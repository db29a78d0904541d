// A Parquet or Arrow file, of which any column can be read for any row group. The arrow module implements it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

// Some values of one column, in the type that the file gives them. A TableWriter takes them as they are.
class Cells {
 public:
  virtual ~Cells() = default;

  virtual void for_each(const DatumVisitor& visit) const = 0;
};

// Reads one column of one row group from start to end. Use only one of its methods.
class CellCursor {
 public:
  virtual ~CellCursor() = default;

  // The next few rows, or null at the end.
  virtual std::shared_ptr<const Cells> next() = 0;
  // The rows count from the start of the file. They must rise, within a call and from one call to the next.
  virtual std::shared_ptr<const Cells> take(std::span<const std::uint64_t> rows) = 0;
};

// Reads the vectors of one row group from start to end.
class VectorCursor {
 public:
  virtual ~VectorCursor() = default;

  // Writes the next rows in the type of TableFile::shape, with no gaps. A row that is null or has the wrong
  // length is an error, or with `skip_bad` is filled with NaN.
  virtual void read(std::uint64_t rows, std::byte* out) = 0;
};

struct TableField {
  std::string name;  // That of a struct's member has dots, as in "meta.year".
  ColumnType type = ColumnType::kString;
  bool is_all_null = false;  // Whether its type allows nothing else.
  bool is_column = false;    // False for a struct's member, and for an index that only the metadata holds.
  bool is_listed = false;    // Whether "*" stands for it, which leaves out the vector.
};

struct TableGroup {
  RowRange rows;  // In the file. Never empty.
  // About how much memory a VectorCursor takes, and the CellCursor of any other column.
  std::uint64_t vector_cursor_bytes = 0;
  std::uint64_t cell_cursor_bytes = 0;
};

using WriteBytes = std::function<void(std::string_view bytes)>;

// Any thread may call its methods. A cursor must not outlive it.
class TableFile {
 public:
  virtual ~TableFile() = default;

  [[nodiscard]] virtual std::unique_ptr<VectorCursor> read_vectors(std::size_t group) const = 0;
  // In place of that, for a file that was opened with ReadOptions::documents. It reads no ids or fields.
  [[nodiscard]] virtual std::unique_ptr<Reader> read_documents() const = 0;
  [[nodiscard]] virtual std::unique_ptr<CellCursor> read_column(std::size_t field,
                                                                std::size_t group) const = 0;
  // The value that every row has, if the file's statistics prove that there is one. Otherwise null.
  [[nodiscard]] virtual std::shared_ptr<const Cells> only_value(std::size_t /*field*/) const {
    return nullptr;
  }
  // Writes a file of the same format and schema that has only some of the rows.
  virtual void copy_rows(const std::function<bool(std::uint64_t row)>& is_kept,
                         const WriteBytes& write) const = 0;

  std::string name;
  RowBlock shape;  // Has no data.
  std::vector<TableGroup> groups;
  std::vector<TableField> fields;
  std::optional<std::size_t> id_field;
  FileFacts facts;
  std::uint64_t digest = 0;  // A hash of the file's size and of its last bytes, which describe the rest.
};

}  // namespace hrxdb
