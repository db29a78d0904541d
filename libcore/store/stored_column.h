// A view of one column of one segment, used in place in the mapped .hrx file or in memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "base/id_list.h"
#include "hrxdb/types.h"

namespace hrxdb {

struct StoredColumn {
  std::string name;
  ColumnType type = ColumnType::kString;
  std::uint64_t rows = 0;
  std::uint64_t nulls = 0;
  const std::byte* values = nullptr;     // A byte, an int64, a double or a 32-bit code for each row.
  std::span<const std::uint64_t> valid;  // A bit for each row, set unless it is null. Empty if none is null.
  IdView strings;                        // The string for each code. Two codes may have the same string.
  const MappedFile* file = nullptr;      // The mapping that holds it all.
  std::string source;                    // The input field that it came from. An append reads the same field.

  static constexpr std::size_t bytes_of(ColumnType type) {
    return type == ColumnType::kBoolean ? 1 : type >= ColumnType::kString ? 4 : 8;
  }
  // Throws if the checksum of these rows' values or validity bits is wrong. operator[] calls it, and so must
  // any code that reads the arrays directly.
  void check(std::uint64_t first, std::uint64_t count) const {
    if (file == nullptr || count == 0) return;
    file->check(values + first * bytes_of(type), count * bytes_of(type));
    if (!valid.empty())
      file->check(&valid[first / 64], ((first + count - 1) / 64 - first / 64 + 1) * sizeof valid[0]);
  }

  // The `type` of an all-null column is arbitrary, so it need not match the column's type in other files.
  [[nodiscard]] bool is_all_null() const { return nulls == rows; }
  [[nodiscard]] bool is_null(std::uint64_t row) const {
    return !valid.empty() && (valid[row / 64] >> (row % 64) & 1) == 0;
  }
  template <typename Stored>
  [[nodiscard]] std::span<const Stored> as() const {
    return {reinterpret_cast<const Stored*>(values), rows};
  }

  [[nodiscard]] Value operator[](std::uint64_t row) const {
    check(row, 1);
    if (is_null(row)) return {};
    if (type == ColumnType::kBoolean) return as<std::uint8_t>()[row] != 0;
    if (type == ColumnType::kInteger) return as<std::int64_t>()[row];
    if (type == ColumnType::kFloat) return as<double>()[row];
    return strings[as<std::uint32_t>()[row]];
  }
};

}  // namespace hrxdb
