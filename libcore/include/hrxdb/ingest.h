// Checks, converts and packs files of vectors into one .hrx file; see hrxdb-ingest(1). Memory use grows only
// with the ids.
#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "hrxdb/export.h"
#include "hrxdb/job.h"
#include "hrxdb/read_options.h"
#include "hrxdb/row_set.h"
#include "hrxdb/types.h"

namespace hrxdb {

// Which of the rows that share an id are stored: all, the first, the last, or none, as that is an error.
enum class Duplicates : std::uint8_t { kKeep, kFirst, kLast, kError };

struct ColumnSource {
  std::string name;
  std::string source;  // A field or a file.
};

// An .hrx input always brings its own columns, except one that `files` replaces. The other inputs fill those
// columns from the same fields, where they have them.
struct ColumnOptions {
  std::vector<ColumnSource> fields;  // Keys or columns of the inputs. The source "*" stands for all.
  std::vector<ColumnSource> files;   // Each has a value for every row that is read.
  std::vector<std::string> strings;  // The columns to store as strings, even if they look like numbers.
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
  std::uint64_t bad_rows = 0;       // They are stored as NaN.
  std::uint64_t duplicate_ids = 0;  // The rows read whose id an earlier row had.
  double max_rounding_error = 0;    // As a share of the row's length.
  std::uint64_t dropped_rows = 0;   // As duplicates, or because a filter excludes them.
  std::vector<ColumnSummary> columns;
};

struct IngestOptions {
  ReadOptions read;
  std::optional<DType> store;  // FP16 or FP32. By default, the narrowest type that keeps every value.
  bool normalize = false;
  bool no_sketch = false;
  Duplicates duplicates = Duplicates::kKeep;
  // Files that list rows to leave out. Rows are numbered across the inputs, as they are read.
  std::vector<std::string> excluded_id_paths;
  std::vector<std::string> excluded_row_paths;
  // As in a RowFilter. The conditions name the columns as the inputs do.
  std::vector<std::string> only_id_paths;
  std::vector<std::string> only_row_paths;
  std::vector<std::string> where;
  RowSet excluded;
  ColumnOptions columns;
  // Called when the file is whole but has not yet appeared. If it throws, the file never does.
  std::function<void(const IngestSummary& summary)> before_commit;
};

// `output` is replaced only at the end, so it may be one of the inputs. While another ingest is replacing the
// same file, this one waits.
HRXDB_API IngestSummary ingest(const std::vector<std::string>& inputs, const std::string& output,
                               const IngestOptions& options = {}, const JobControl& control = {});

}  // namespace hrxdb
