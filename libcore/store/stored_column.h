// One column of one .hrx file, where it lies.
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
  std::span<const std::uint64_t> valid;  // A bit for each row, set unless it is null. Empty if none is.
  IdView strings;                        // What the codes stand for. Two codes may stand for the same.
  const MappedFile* file = nullptr;      // The mapping that holds it all.
  std::string source;                    // The field that it was read from, which an append looks for again.

  static constexpr std::size_t bytes_of(ColumnType type) {
    return type == ColumnType::kBoolean ? 1 : type == ColumnType::kString ? 4 : 8;
  }
  // Throws if these rows' values or nulls are damaged. operator[] calls it; whoever reads the arrays must
  // too.
  void check(std::uint64_t first, std::uint64_t count) const {
    if (file == nullptr || count == 0) return;
    file->check(values + first * bytes_of(type), count * bytes_of(type));
    if (!valid.empty())
      file->check(&valid[first / 64], ((first + count - 1) / 64 - first / 64 + 1) * sizeof valid[0]);
  }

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
    check(row, 1);
    if (is_null(row)) return {};
    if (type == ColumnType::kBoolean) return as<std::uint8_t>()[row] != 0;
    if (type == ColumnType::kInteger) return as<std::int64_t>()[row];
    if (type == ColumnType::kFloat) return as<double>()[row];
    return strings[as<std::uint32_t>()[row]];
  }
};

}  // namespace hrxdb
