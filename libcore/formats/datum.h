// A Datum is the value of a field other than the vector, such as an id or a price. Readers deliver it as
// text, because a column's type is known only after its last row: until then, "1.50" may be a number
// or a string.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id_list.h"

namespace hrxdb {

enum class DatumKind : std::uint8_t {
  kAbsent,  // The record does not have this field.
  kNull,
  kBoolean,    // "true" or "false".
  kNumber,     // As in JSON, or NaN or an infinity. An integer unless it has a point or an exponent.
  kString,     // A string, even if it looks like a number.
  kJson,       // A list or an object, as JSON.
  kText,       // From an untyped format such as CSV, so its type is inferred from the text.
  kCommaText,  // Like kText, from a table whose numbers have decimal commas.
};

struct Datum {
  DatumKind kind = DatumKind::kAbsent;
  std::string_view text;
};

// Returns the next item of an array, valid until the next call. Its kind is kAbsent at the end.
using NextItem = std::function<Datum()>;
// The text is valid only during the call.
using DatumVisitor = std::function<void(const Datum& datum)>;

// Appends a datum as JSON, in which NaN is null. Text of no known type becomes a string.
void append_json(std::string& out, const Datum& datum);

// Builds a list of strings.
class ListDatum {
 public:
  void clear() { json_ = "[]"; }
  void add(const Datum& item);
  [[nodiscard]] Datum datum() const { return {DatumKind::kJson, json_}; }

 private:
  std::string json_ = "[]";
};

// Converts a value to an id. pandas turns an integer column into floats if a value is missing, so 7.0 gives
// "7" and NaN gives no id. Other floats are refused.
std::string id_text(const Datum& datum, const std::string& file);

// Whether `bytes` looks like a binary UUID: 16 bytes that are not valid text.
bool is_packed_uuid(std::string_view bytes);
// Prints a binary UUID in hexadecimal, with the usual hyphens.
std::string uuid_text(std::string_view bytes);

class DatumList {
 public:
  void push_back(const Datum& datum) {
    kinds_.push_back(datum.kind);
    texts_.push_back(datum.text);
  }
  void clear() {
    kinds_.clear();
    texts_.clear();
  }

  [[nodiscard]] bool empty() const { return kinds_.empty(); }
  [[nodiscard]] std::size_t text_bytes() const { return texts_.view().bytes.size(); }
  [[nodiscard]] Datum operator[](std::size_t index) const { return {kinds_[index], texts_[index]}; }

 private:
  std::vector<DatumKind> kinds_;
  IdList texts_;
};

// Fields with their names, for a format in which each row may have different ones.
struct NamedDatums {
  std::vector<std::size_t> rows;  // The row of each, counted within its chunk. They never fall.
  IdList names;
  DatumList values;
};

}  // namespace hrxdb
