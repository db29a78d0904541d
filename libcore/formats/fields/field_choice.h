// Chooses which fields of a file hold the vector and the id. Every format that has fields describes them as a
// FieldTable and comes here, so the same data reads alike from CSV, JSON, Parquet or an archive of arrays.
//
// Names and types decide. A sample of the values can only rule a field out, or show that there is no single
// reading; the file is then refused, with the option that settles it.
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

// How many rows a reader looks at before the choice.
inline constexpr std::size_t kSampleRows = 100;

struct Field {
  enum class Kind : std::uint8_t {
    kEmpty,  // Null in the whole sample, in a format that states no types.
    kOther,
    kText,
    kWhole,  // A whole number.
    kFraction,
    kSparse,
    kIntegers,  // A list of integers wider than 8 bits: tokens or labels as often as a vector.
    kVector,
  };

  std::string name;  // With dots, if it lies within another. Empty in a table with no header.
  Kind kind = Kind::kOther;
  bool is_index = false;  // It labels the rows: a data frame's index, or the keys of an object.

  [[nodiscard]] bool is_number() const { return kind == Kind::kWhole || kind == Kind::kFraction; }
};

using FieldList = std::vector<std::size_t>;  // Places among a table's fields.

struct FieldTable {
  std::string place;  // Opens any message: "docs.csv:1".
  std::vector<Field> fields;
  // The first few values of a field, as text, without the nulls.
  std::function<std::vector<std::string>(std::size_t field)> sample = [](std::size_t) {
    return std::vector<std::string>{};
  };
  // Whether any columns of numbers may be the values of the vector, as in CSV. Otherwise only numbered ones.
  bool has_loose_values = false;

  template <typename Test>
  [[nodiscard]] FieldList where(const Test& test) const {
    FieldList found;
    for (std::size_t i = 0; i < fields.size(); ++i) {
      if (test(i)) found.push_back(i);
    }
    return found;
  }
  // The field of that number, counting from 1, or else of that name in any spelling.
  [[nodiscard]] std::optional<std::size_t> find(std::string_view selector) const;
  // The same, but throws if there is none. `flag` is the option that gave the selector.
  [[nodiscard]] std::size_t select(std::string_view selector, std::string_view option) const;
  // For messages: `"id", "text" and 3`, where a field with no name goes by its number. Long lists are cut.
  [[nodiscard]] std::string list(std::span<const std::size_t> places) const;
  [[nodiscard]] std::string list_all() const;
};

struct FieldChoice {
  std::optional<std::size_t> vector;  // One field holds the whole vector,
  FieldList values;                   // or each of these holds one value.
  std::optional<std::size_t> id;
  std::vector<std::optional<std::size_t>> kept;  // For each of ReadRequest::keep.
  FileFacts facts;
};

// Throws unless there is exactly one reading.
FieldChoice choose_fields(const FieldTable& table, const ReadRequest& request);

// The first two steps of that, for formats in which the possible ids depend on where the vector is.

// Nothing if no field holds a whole vector. Throws if the choice is open, or a field is named like the vector
// and holds something else.
std::optional<std::size_t> choose_vector(const FieldTable& table, const ReadRequest& request);
std::optional<std::size_t> choose_id(const FieldTable& table, const ReadRequest& request,
                                     std::optional<std::size_t> vector = {});
// For FileFacts::id_field.
std::string id_field_name(const FieldTable& table, std::optional<std::size_t> id);

// The fields that the request keeps. Throws if a required one is missing, or if a query's rule is misspelt.
std::vector<std::optional<std::size_t>> choose_kept(const FieldTable& table, const ReadRequest& request);
bool is_kept(const FieldTable& table, const ReadRequest& request, std::size_t field);

// The field that holds the items of a table which is read as a list. Throws if that is open.
std::size_t choose_list_field(const FieldTable& table, ListOf items);

// For a file that has no vector at all.
Error no_vector_error(const FieldTable& table, const ReadRequest& request);

}  // namespace hrxdb
