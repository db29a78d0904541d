// The tables of names behind names.h.
#include "base/names.h"

#include <algorithm>
#include <array>
#include <span>

namespace hrxdb {
namespace {

// In the order of the enumerators.
constexpr std::array<std::string_view, 6> kDTypeNames{"f16", "bf16", "f32", "f64", "u8", "i8"};
constexpr std::array<std::string_view, 7> kMetricNames{"cosine", "ip",      "cosine-distance", "l2",
                                                       "l2sq",   "hamming", "maxsim"};
constexpr std::array<std::string_view, 4> kSketchNames{"auto", "none", "4", "8"};
constexpr std::array<std::string_view, 5> kColumnTypeNames{"boolean", "integer", "float", "string", "json"};

template <typename Enum>
std::optional<Enum> parse(std::span<const std::string_view> names, std::string_view name) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end()) return std::nullopt;
  return static_cast<Enum>(found - names.begin());
}

}  // namespace

std::string_view name_of(DType dtype) { return kDTypeNames.at(static_cast<std::size_t>(dtype)); }
std::string_view name_of(Metric metric) { return kMetricNames.at(static_cast<std::size_t>(metric)); }
std::string_view name_of(Sketch sketch) { return kSketchNames.at(static_cast<std::size_t>(sketch)); }
std::string_view name_of(ColumnType type) { return kColumnTypeNames.at(static_cast<std::size_t>(type)); }

std::optional<DType> parse_dtype(std::string_view name) { return parse<DType>(kDTypeNames, name); }
std::optional<Metric> parse_metric(std::string_view name) { return parse<Metric>(kMetricNames, name); }
std::optional<Sketch> parse_sketch(std::string_view name) { return parse<Sketch>(kSketchNames, name); }
std::optional<ColumnType> parse_column_type(std::string_view name) {
  return parse<ColumnType>(kColumnTypeNames, name);
}

}  // namespace hrxdb
