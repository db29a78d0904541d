// Finds the vector in a table that gives each of its values a column.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/fields/field_choice.h"

namespace hrxdb {

// With this many rows or columns, a pattern is no accident.
inline constexpr std::size_t kManyValues = 8;

// The sets of columns of numbers whose names differ only by a number, as e0, e1 and e2 do. Each is in the
// order of its numbers. Those that are named like a vector come first, and then the larger.
std::vector<FieldList> numbered_families(const FieldTable& table);

// "2-101" or "2-", as cut(1) takes them.
std::optional<FieldList> parse_range(std::string_view selector, const FieldTable& table);
// For hints: "`vector_field` 2-101".
std::string range_option(const FieldList& columns, const ReadRequest& request);

// Sets the values of a choice that has its id and kept fields. Throws if there are none, or if it is open
// whether some column is a value.
void choose_value_columns(const FieldTable& table, const ReadRequest& request, FieldChoice& choice);

}  // namespace hrxdb
