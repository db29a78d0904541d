// The keys of a Hive-partitioned data set: a folder called "lang=en" gives the files below it a column.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/datum.h"

namespace hrxdb {

struct PartitionKey {
  std::string name;
  std::optional<std::string> text;  // Unset for null.

  [[nodiscard]] Datum datum() const {
    return text ? Datum{DatumKind::kText, *text} : Datum{DatumKind::kNull};
  }
};

// The keys of the folders in a file's path, from the outside in. If a name comes twice, the inner one counts.
std::vector<PartitionKey> partition_keys(std::string_view path);

// Null if there is none of that name.
const PartitionKey* find_key(const std::vector<PartitionKey>& keys, std::string_view name);

}  // namespace hrxdb
