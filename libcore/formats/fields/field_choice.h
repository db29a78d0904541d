// Chooses which fields of a file hold the vector and the id. A field is a column, a key or a named array.
// Every reader describes its fields as a FieldTable, so the same data is read alike from CSV, JSON,
// Parquet or .npz.
//
// The choice rests on names and types. Sampled values can only rule a field out or show that the file is
// ambiguous. An ambiguous file is refused, with a hint that names the option to give.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

// How many rows a reader samples before it chooses fields.
inline constexpr std::size_t kSampleRows = 100;

// If a pattern holds for this many rows or columns, it is not taken for a coincidence.
inline constexpr std::size_t kManyValues = 8;

// The order matters: the kinds from kSparse on hold several numbers in each row.
enum class FieldKind : std::uint8_t {
  kEmpty,  // Null in the whole sample, in a format that states no types.
  kOther,
  kText,
  kWhole,  // A whole number.
  kFraction,
  kSparse,
  kIntegers,  // A list of integers wider than 8 bits, which may well be tokens or labels.
  kVector,
};

struct Field {
  std::string name;  // Nested fields have dots, as in "data.embedding". Empty in a table with no header.
  FieldKind kind = FieldKind::kOther;
  bool is_index = false;            // It labels the rows: a data frame's index, or the keys of an object.
  std::vector<std::string> sample;  // Its first few values as text, without the nulls.

  [[nodiscard]] bool is_number() const { return kind == FieldKind::kWhole || kind == FieldKind::kFraction; }
};

using FieldList = std::vector<std::size_t>;  // Indexes into FieldTable::fields.

struct FieldTable {
  std::string place;  // The start of any error message, such as "docs.csv:1".
  std::vector<Field> fields;
  // If set, it replaces Field::sample. This is for formats in which sampling every field would be slow.
  std::function<std::vector<std::string>(std::size_t field)> load_sample;
  // Whether any numeric columns can form the vector, as in CSV, and not only a series such as e0, e1, e2.
  bool allows_any_columns = false;

  [[nodiscard]] const std::string& name(std::size_t i) const { return fields[i].name; }
  [[nodiscard]] FieldKind kind(std::size_t i) const { return fields[i].kind; }
  [[nodiscard]] auto sample(std::size_t i) const { return load_sample ? load_sample(i) : fields[i].sample; }

  template <typename Test>
  [[nodiscard]] FieldList where(const Test& test) const {
    FieldList found;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (test(i)) found.push_back(i);
    }
    return found;
  }
  // Finds a field by its number, counting from 1, or else by its name in any spelling.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view selector) const;
  // Like find(), but throws if there is none. `option` names the option that gave the selector.
  [[nodiscard]] std::size_t select(std::string_view selector, std::string_view option) const;
  // Lists fields for a message, as in `"id", "text" and 3`. An unnamed field is shown by its number.
  [[nodiscard]] std::string list(std::span<const std::size_t> places) const;
  [[nodiscard]] std::string list_all() const;
  [[nodiscard]] std::string label(std::size_t i) const { return list({&i, 1}); }
  [[nodiscard]] Error error(const std::string& cause, std::string hint = {}) const;
};

struct FieldChoice {
  std::optional<std::size_t> vector;  // Set if one field holds the whole vector.
  FieldList values;                   // Otherwise, the columns that hold one value each.
  std::optional<std::size_t> id;
  std::vector<std::optional<std::size_t>> kept;  // One entry for each of ReadRequest::keep.
  FileFacts facts;
};

// Chooses all the fields. Throws if there is no vector, or if the choice is ambiguous.
FieldChoice choose_fields(const FieldTable& table, const ReadRequest& request);

// The separate steps of choose_fields() follow, for readers that need only some of them.

// Returns nothing if no single field holds the vector. Throws if several could, or if a field that is named
// like the vector holds something else.
std::optional<std::size_t> choose_vector(const FieldTable& table, const ReadRequest& request);
std::optional<std::size_t> choose_id(const FieldTable& table, const ReadRequest& request,
                                     std::optional<std::size_t> vector = {});
// The name to record in FileFacts::id_field.
std::string id_field_name(const FieldTable& table, std::optional<std::size_t> id);

// The fields that the request keeps. Throws if a required one is missing, or if a query's rule is misspelt.
std::vector<std::optional<std::size_t>> choose_kept(const FieldTable& table, const ReadRequest& request);
bool is_kept(const FieldTable& table, const ReadRequest& request, std::size_t field);

// Chooses the column of a table that is read as a list of ids or rows. Throws if that is ambiguous.
std::size_t choose_list_field(const FieldTable& table, ListOf items);

// For a file that has no vector at all.
Error no_vector_error(const FieldTable& table, const ReadRequest& request);

// Finds each series of numeric columns whose names differ only by a number, such as e0, e1, e2, sorted by
// that number. Series that are named like a vector come first, and then the longer ones.
std::vector<FieldList> numbered_series(const FieldTable& table);

// Parses a range of column numbers, "2-101" or "2-". Returns nothing if `selector` is not a valid range.
std::optional<FieldList> parse_range(std::string_view selector, const FieldTable& table);
// For hints: "`vector_field` 2-101".
std::string range_option(const FieldList& columns, const ReadRequest& request);

// Sets choice.values, for a table that has one column for each value. The id and the kept fields must have
// been chosen. Throws if there are no such columns, or if it is ambiguous which they are.
void choose_value_columns(const FieldTable& table, const ReadRequest& request, FieldChoice& choice);

}  // namespace hrxdb
