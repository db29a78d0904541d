// A column that is put together in memory, in the layout that an .hrx file has.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

#include "store/stored_column.h"

namespace hrxdb {

class BuiltColumn {
 public:
  BuiltColumn(std::string name, ColumnType type) : column_{std::move(name), type} {}
  BuiltColumn(const BuiltColumn&) = delete;
  BuiltColumn& operator=(const BuiltColumn&) = delete;

  // The value must be null or have the column's type. NaN counts as null.
  void add(const Value& value);
  // Call after the last add(). The result is valid as long as this object.
  const StoredColumn& finish();

  [[nodiscard]] std::uint64_t rows() const { return column_.rows; }
  [[nodiscard]] std::size_t bytes() const { return values_.size() + strings_.view().bytes.size(); }

 private:
  std::uint32_t code_of(std::string_view text);

  StoredColumn column_;
  std::vector<std::byte> values_;
  std::vector<std::uint64_t> valid_;
  IdList strings_;
  std::unordered_map<std::string, std::uint32_t> codes_;
};

}  // namespace hrxdb
