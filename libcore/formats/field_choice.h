// Which of a table's columns, or of an object's keys, holds the vector and which the id.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

// The names that ids go by, best first.
inline constexpr std::string_view kIdNames = "custom_id id _id docid doc_id qid query_id";

struct Field {
  enum class Kind : std::uint8_t { kVector, kText, kNumber, kOther };

  std::string name;  // Empty in a table with no header.
  Kind kind = Kind::kOther;
};

// Such as "embedding", "title_vec" or "Emb".
bool named_like_vector(std::string_view name);

// For messages: `"id", "text" and 3`, where a field with no name goes by its number. Long lists are cut.
std::string list_fields(std::span<const Field> fields, std::span<const std::size_t> indexes);

// In these, `place` opens any message: "docs.csv:1".

// The field with that name, in any letter case, or else that number, counting from 1. `flag` is the
// option that gave it.
std::size_t select_field(std::span<const Field> fields, const std::string& selector, const std::string& flag,
                         const std::string& place);

// The fields that the request keeps.
std::vector<std::size_t> select_kept_fields(std::span<const Field> fields, const ReadRequest& request,
                                            const std::string& place);

// The field that the request selects; else the only vector; else the only vector named like one.
// Returns nothing if there is no vector, and throws if the choice is open.
std::optional<std::size_t> choose_vector_field(std::span<const Field> fields, const ReadRequest& request,
                                               const std::string& place);

// The same, for a format with no other way to hold vectors: throws if there is none.
std::size_t require_vector_field(std::span<const Field> fields, const ReadRequest& request,
                                 const std::string& place);

// The field that the request selects; else the best by kIdNames; else the only text, unless that is kept.
std::optional<std::size_t> choose_id_field(std::span<const Field> fields, const ReadRequest& request,
                                           const std::string& place);

}  // namespace hrxdb
