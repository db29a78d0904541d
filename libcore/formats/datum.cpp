// Converts field values to ids and to JSON, and builds list values.
#include "formats/datum.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"

namespace hrxdb {

void ListDatum::add(const Datum& item) {
  json_.pop_back();
  if (json_.size() > 1) json_ += ',';
  if (item.kind == DatumKind::kNull) {
    json_ += "null";
  } else {
    append_json_string(json_, item.text);
  }
  json_ += ']';
}

void append_json(std::string& out, const Datum& datum) {
  const bool is_number = datum.kind == DatumKind::kNumber;
  if (datum.kind <= DatumKind::kNull || (is_number && contains(datum.text, 'a'))) {
    out += "null";
  } else if (is_number && contains(datum.text, 'f')) {
    out += datum.text.starts_with('-') ? "-1e999" : "1e999";
  } else if (is_number || datum.kind == DatumKind::kBoolean || datum.kind == DatumKind::kJson) {
    out += datum.text;
  } else {
    append_json_string(out, datum.text);
  }
}

std::string id_text(const Datum& datum, const std::string& file) {
  const std::string_view text = datum.text;
  if (datum.kind != DatumKind::kNumber || !contains_any(text, ".en")) return std::string{text};
  double number = 0;
  std::from_chars(text.begin(), text.end(), number);
  if (std::isnan(number)) return {};
  // Above 2^53, the id may already have been rounded.
  if (std::trunc(number) == number && std::abs(number) < 0x1p53) return fmt::format("{:.0f}", number);
  throw data_error(
      fmt::format("{}: the id {} is a float, and not a whole number that a float holds exactly", file, text),
      "save the ids as integers or strings");
}

std::string uuid_text(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) {
    if (text.size() == 8 || text.size() == 13 || text.size() == 18 || text.size() == 23) text += '-';
    text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  }
  return text;
}

bool is_packed_uuid(std::string_view bytes) {
  return bytes.size() == 16 && (std::ranges::any_of(bytes, is_control) || !simdjson::validate_utf8(bytes));
}

}  // namespace hrxdb
