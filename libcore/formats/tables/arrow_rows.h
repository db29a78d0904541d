// From Arrow's record batches, whichever file they came out of, to rows.
#pragma once

#include <arrow/record_batch.h>
#include <arrow/result.h>

#include <functional>
#include <memory>
#include <string>
#include <utility>
#include <vector>

#include "base/mapped_file.h"
#include "formats/reader.h"

namespace hrxdb {

// The columns that are needed, by their numbers in the file's schema.
struct TableColumns {
  std::vector<int> vector;  // One column of lists, or a column for each value.
  std::optional<int> id;
  // For each kept field: its column, then its number in each struct on the way down.
  std::vector<std::vector<int>> kept;

  static TableColumns choose(const arrow::Schema& schema, const ReadRequest& request,
                             const std::string& name);
};

// Returns null at the end.
using NextBatch = std::function<std::shared_ptr<arrow::RecordBatch>()>;

// `file` is what the batches may point into, or null.
std::unique_ptr<Reader> read_batches(NextBatch next, TableColumns columns, const ReadRequest& request,
                                     std::string name, std::shared_ptr<const MappedFile> file);

// Throws Arrow's complaint about the file `name`, if it has one.
void check(const arrow::Status& status, const std::string& name);

template <typename Value>
Value checked(arrow::Result<Value> result, const std::string& name) {
  check(result.status(), name);
  return std::move(result).ValueUnsafe();
}

}  // namespace hrxdb
