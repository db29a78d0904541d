// One column of one .hrx file, where it lies.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/id_list.h"
#include "hrxdb/column.h"

namespace hrxdb {

struct StoredColumn {
  std::string name;
  ColumnType type = ColumnType::kString;
  std::uint64_t rows = 0;
  std::uint64_t nulls = 0;
  const std::byte* values = nullptr;     // A byte, an int64, a double or a 32-bit code for each row.
  std::span<const std::uint64_t> valid;  // A bit for each row, set unless it is null. Empty if none is.
  IdView strings;                        // What the codes stand for. Two codes may stand for the same.

  // Such a column says nothing about the type that it has in other files.
  [[nodiscard]] bool is_all_null() const { return nulls == rows; }
  [[nodiscard]] bool is_null(std::uint64_t row) const {
    return !valid.empty() && (valid[row / 64] >> (row % 64) & 1) == 0;
  }
  template <typename Stored>
  [[nodiscard]] std::span<const Stored> as() const {
    return {reinterpret_cast<const Stored*>(values), rows};
  }

  [[nodiscard]] Value operator[](std::uint64_t row) const {
    if (is_null(row)) return {};
    if (type == ColumnType::kBoolean) return as<std::uint8_t>()[row] != 0;
    if (type == ColumnType::kInteger) return as<std::int64_t>()[row];
    if (type == ColumnType::kFloat) return as<double>()[row];
    return strings[as<std::uint32_t>()[row]];
  }
};

}  // namespace hrxdb
