// The values of the fields that ingest keeps, as readers find them. They stay text, since a column's type is
// not known until its last row: only then is it clear whether "1.50" is a number.
#pragma once

#include <cstddef>
#include <cstdint>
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
    kText,       // From a format without types: it is what it looks like.
    kCommaText,  // The same, from a table whose numbers have decimal commas.
  };

  Kind kind = Kind::kAbsent;
  std::string_view text;
};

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
