// Checks, converts and packs files of vectors into one .hrx file, in memory that grows only with the ids.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hrxdb/column.h"
#include "hrxdb/corpus.h"

namespace hrxdb {

// What becomes of rows that share an id. Those that remain keep their order.
enum class Duplicates : std::uint8_t { kKeep, kFirst, kLast, kError };

struct ColumnSource {
  std::string name;
  std::string source;
};

// An .hrx file passes on its own columns unasked, but for any that one of `files` replaces. The other inputs
// fill those from the same fields, where they have them.
struct ColumnOptions {
  std::vector<ColumnSource> fields;  // Of the inputs.
  std::vector<ColumnSource> files;   // With a value for each row read.
  std::vector<std::string> strings;  // The columns that are strings, whatever they look like.
};

struct IngestSummary;

struct IngestOptions {
  ReadOptions read;
  // FP16 or FP32. Unset, it is the narrowest type that keeps every value.
  std::optional<DType> store;
  bool normalize = false;
  bool no_sketch = false;
  Duplicates duplicates = Duplicates::kKeep;
  std::vector<std::string> excluded_id_paths;
  std::vector<std::string> excluded_row_paths;  // Rows are numbered across the inputs, as they are read.
  ColumnOptions columns;
  std::function<void(std::uint64_t rows)> on_rows_read;
  // Called when the file is whole, but has not appeared. If it throws, the file never does.
  std::function<void(const IngestSummary& summary)> before_commit;
};

struct ColumnSummary {
  std::string name;
  ColumnType type = ColumnType::kString;
};

struct IngestSummary {
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;
  DType dtype = DType::kF16;
  bool has_ids = false;
  std::uint64_t file_bytes = 0;
  std::uint64_t bad_rows = 0;       // Stored as NaN.
  std::uint64_t duplicate_ids = 0;  // Rows read whose id an earlier row had.
  double max_rounding_error = 0;    // As a share of the row's length.
  std::uint64_t dropped_rows = 0;   // As duplicates, or by a list.
  std::vector<ColumnSummary> columns;
};

// Whether a regular file of this name starts as an .hrx file does.
bool is_hrx_file(const std::string& path);

// `output` is replaced only once all is well, so it may be one of the inputs. While another ingest is
// replacing the same file, this one waits.
IngestSummary ingest(const std::vector<std::string>& inputs, const std::string& output,
                     const IngestOptions& options);

}  // namespace hrxdb
