// Converts value types, metrics, sketches and column types to and from their names, such as
// "f16" or "cosine".
#pragma once

#include <optional>
#include <string_view>

#include "hrxdb/device_options.h"
#include "hrxdb/types.h"

namespace hrxdb {

std::string_view name_of(DType dtype);
std::string_view name_of(Metric metric);
std::string_view name_of(Sketch sketch);
std::string_view name_of(ColumnType type);

std::optional<DType> parse_dtype(std::string_view name);
std::optional<Metric> parse_metric(std::string_view name);
std::optional<Sketch> parse_sketch(std::string_view name);
std::optional<ColumnType> parse_column_type(std::string_view name);

}  // namespace hrxdb
