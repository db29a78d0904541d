// Describes an Arrow schema for the choice of fields that all formats share.
#pragma once

#include <arrow/record_batch.h>

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

// A column's number in the schema, then the field's number in each struct on the way down. Empty for none.
using ArrowPath = std::vector<int>;

// An index that pandas did not store, as it only counts.
struct RangeIndex {
  std::int64_t start = 0;
  std::int64_t step = 1;
  std::int64_t size = 0;
};

struct ArrowTable {
  std::string name;
  std::shared_ptr<arrow::Schema> schema;
  std::optional<std::int64_t> rows;  // If the file says.
  // The first rows of one column, or null if there are none.
  std::function<std::shared_ptr<arrow::Array>(int column)> sample;
};

// The fields that are needed.
struct TableColumns {
  std::vector<ArrowPath> vector;  // One field that holds it all, or a field for each value.
  ArrowPath sparse_indices;       // Beside the values in Spark's vectors, of which any may be sparse.
  ArrowPath id;
  std::optional<RangeIndex> counted_id;
  std::vector<ArrowPath> kept;
  FileFacts facts;

  static TableColumns choose(const ArrowTable& table, const ReadRequest& request);

  void for_each_path(const std::function<void(ArrowPath&)>& visit);
};

}  // namespace hrxdb
