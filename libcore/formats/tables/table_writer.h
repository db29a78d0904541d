// Writes a table as Parquet, Arrow or CSV, a batch of lines at a time. The arrow module implements it.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "formats/tables/table_file.h"

namespace hrxdb {

enum class TableFormat : std::uint8_t { kCsv, kParquet, kArrow };

// A column's type, and thereby which alternative of Value its cells have.
enum class CellType : std::uint8_t {
  kBoolean,
  kInteger,
  kFloat,
  kText,    // Valid UTF-8.
  kScore,   // A double that FP32 holds.
  kTexts,   // A list: a string in which each item ends with a zero byte.
  kVector,  // A string that holds the bytes of FP32 values.
};

struct TableSource {
  const TableFile* table = nullptr;
  std::size_t field = 0;
};

struct OutputColumn {
  std::string name;
  CellType type = CellType::kText;
  // If there are any, the column passes their cells on, and has the type that holds them all.
  std::vector<TableSource> sources;
  // For kVector: its length, and the type to write. That is FP32, or an 8-bit type that holds the values.
  std::uint32_t dims = 0;
  DType dtype = DType::kF32;
};

// One column of a batch.
struct ColumnBatch {
  std::vector<Value> values;  // One for each line, unless the column has sources.
  // Otherwise each line has its place in the concatenated parts, or -1 for null.
  std::vector<std::shared_ptr<const Cells>> parts;
  std::vector<std::int64_t> places;
};

class TableWriter {
 public:
  // Without finish(), the table gets no ending, so that no reader takes it for a whole one.
  virtual ~TableWriter() = default;

  // Returns about how much memory the batch took.
  virtual std::uint64_t write(std::span<const ColumnBatch> columns) = 0;
  virtual void finish() = 0;
};

// Throws if a column's sources have types that conflict, or one that the format lacks. `name` is for
// messages.
std::unique_ptr<TableWriter> open_table_writer(TableFormat format, std::span<const OutputColumn> columns,
                                               const WriteBytes& write, const std::string& name);

}  // namespace hrxdb
