// Where the columns of one file of a corpus come from. SegmentColumn reads them; see segment_column.h.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include "base/lazy.h"
#include "formats/partition_keys.h"
#include "store/built_column.h"
#include "store/parsed_fields.h"

namespace hrxdb {

// Values that are computed once for each name. Any thread may ask for them.
template <typename Value>
class LazyByName {
 public:
  template <typename Make>
  const Value& get(const std::string& name, Make make) const {
    std::unique_lock lock{mutex_};
    const Lazy<Value>& value = values_[name];
    lock.unlock();
    return value.get(make);
  }

 private:
  mutable std::mutex mutex_;
  mutable std::map<std::string, Lazy<Value>> values_;
};

// What the values of a field with no stated type have turned out to be.
struct InferredType {
  ColumnType type = ColumnType::kString;
  bool is_all_null = true;
  bool is_absent = true;  // Whether no row has the field at all.
};

// What the files of one call of Corpus::open share, so that a column has one type in them all.
struct SharedColumns {
  ParsedFields parsed;
  LazyByName<InferredType> parsed_types;
  std::map<std::string, ColumnType, std::less<>> key_types;
};

// The fields of a Parquet or Arrow file are in Segment::table instead.
struct FileColumns {
  std::vector<StoredColumn> stored;  // Those of an .hrx file, or of rows in memory.
  std::vector<PartitionKey> keys;
  std::shared_ptr<const SharedColumns> shared;
  std::optional<std::uint64_t> first_parsed;  // For a text file, its first row in shared->parsed.

  LazyByName<InferredType> member_types;  // Of the members of stored JSON objects.
  LazyByName<std::pair<std::unique_ptr<BuiltColumn>, const StoredColumn*>> built;
  Lazy<IdList> table_ids;
};

}  // namespace hrxdb
