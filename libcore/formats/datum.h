// The values of the fields beside a vector, as readers find them. They stay text, since a column's type is
// not known until its last row: only then is it clear whether "1.50" is a number.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "base/id_list.h"

namespace hrxdb {

struct Datum {
  enum class Kind : std::uint8_t {
    kAbsent,  // A null whose record does not even have the field.
    kNull,
    kBoolean,    // "true" or "false".
    kNumber,     // As in JSON, or NaN or an infinity. An integer unless it has a point or an exponent.
    kString,     // Whatever it looks like.
    kList,       // A JSON array of numbers and strings. Only the rules of queries have these.
    kText,       // From a format without types: it is what it looks like.
    kCommaText,  // The same, from a table whose numbers have decimal commas.
  };

  Kind kind = Kind::kAbsent;
  std::string_view text;
};

// Builds a Datum of Kind::kList.
class ListDatum {
 public:
  void clear() { json_ = "[]"; }
  void add(const Datum& item);
  [[nodiscard]] Datum datum() const { return {Datum::Kind::kList, json_}; }

 private:
  std::string json_ = "[]";
};

// A value of a typed format as an id. pandas turns integers into floats once one is missing, so 7.0 gives
// "7", and NaN no id. Any other float is refused.
std::string id_text(const Datum& datum, const std::string& file);

// Whether 16 bytes are no text, and so a UUID as databases store one.
bool is_packed_uuid(std::string_view bytes);
// Its usual form, with hyphens.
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
  std::vector<Datum::Kind> kinds_;
  IdList texts_;
};

}  // namespace hrxdb
