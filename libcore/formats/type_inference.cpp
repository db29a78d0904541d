// Classifies each value as null, boolean, integer, float, string or JSON, and picks the type from the counts.
#include "formats/type_inference.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>

#include "base/text.h"

namespace hrxdb {
namespace {

using Kind = DatumKind;

// These words are nulls in a column of numbers, but not in one of strings: NA may be Namibia.
bool is_missing_word(std::string_view text) {
  return text.empty() || has_word("nan null none na n/a <na> #n/a", text);
}

bool is_null(const Datum& datum) {
  if (datum.kind == Kind::kNumber) return datum.text.ends_with("nan") || datum.text.ends_with("NaN");
  return datum.kind == Kind::kAbsent || datum.kind == Kind::kNull ||
         (datum.kind >= Kind::kText && datum.text.empty());
}

bool is_whole(std::string_view number) {
  if (number.starts_with('-')) number.remove_prefix(1);
  return !number.empty() && std::ranges::all_of(number, is_digit);
}

// Text such as "007" or "+44" is a code, which storing it as a number would change.
bool may_be_number(std::string_view text) {
  if (text.starts_with('-')) text.remove_prefix(1);
  return text.size() < 2 || text[0] != '0' || !is_digit(text[1]);
}

// Returns null unless all of `text` is a number in range. With `is_known`, the text is known to be a number,
// and one out of range becomes 0 or infinity.
Value parse_number(std::string_view text, bool is_known) {
  if (is_whole(text)) {
    std::int64_t integer = 0;
    return std::from_chars(text.begin(), text.end(), integer).ec == std::errc{} ? Value{integer} : Value{};
  }
  double number = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), number);
  if (end != text.end() || std::isnan(number)) return {};
  if (error == std::errc{}) return number;
  if (!is_known) return {};
  const bool is_tiny = lower_case(text).find("e-") != std::string::npos;
  return (text.starts_with('-') ? -1 : 1) * (is_tiny ? 0 : std::numeric_limits<double>::infinity());
}

// The datum's value in the type that suits it alone, regardless of its column.
Value natural_value(const Datum& datum) {
  if (is_null(datum)) return {};
  if (datum.kind == Kind::kString || datum.kind == Kind::kJson) return datum.text;
  if (const Value number = datum.kind == Kind::kNumber ? parse_number(datum.text, true) : Value{};
      number != Value{} && may_be_number(datum.text)) {
    return number;
  }
  const std::string_view text = trim(datum.text);
  if (has_word("true false", text)) return lower_case(text.front()) == 't';
  if (datum.kind != Kind::kNumber && is_missing_word(text)) return {};
  if (!may_be_number(text)) return datum.text;

  Value number;
  if (datum.kind != Kind::kCommaText) {
    number = parse_number(text, datum.kind == Kind::kNumber);
  } else if (text.find('.') == std::string_view::npos) {  // With a decimal comma, a point groups thousands.
    std::string respelled{text};
    std::ranges::replace(respelled, ',', '.');
    number = parse_number(respelled, false);
  }
  return number == Value{} ? Value{datum.text} : number;
}

bool fits_double(std::int64_t integer) {
  const auto rounded = static_cast<double>(integer);
  return rounded < 0x1p63 && static_cast<std::int64_t>(rounded) == integer;
}

}  // namespace

void TypeInference::add(const Datum& datum) {
  const auto count = [&](Tally& tally) {
    if (tally.count++ == 0) tally.first = datum.text;
  };
  is_all_null_ = is_all_null_ && is_null(datum);
  if (datum.kind == Kind::kJson) return count(json_);
  const Value value = natural_value(datum);
  if (std::holds_alternative<bool>(value)) count(booleans_);
  if (std::holds_alternative<double>(value)) count(floats_);
  if (const auto* integer = std::get_if<std::int64_t>(&value)) {
    count(integers_);
    if (!fits_double(*integer)) count(wide_);
  }
  if (std::holds_alternative<std::string_view>(value)) {
    count(datum.kind != Kind::kString && is_whole(datum.text) && may_be_number(datum.text) ? huge_
                                                                                           : strings_);
  }
}

ColumnType TypeInference::type() const {
  const std::uint64_t numbers = integers_.count + floats_.count;
  if (json_.count != 0) {
    return numbers + booleans_.count + strings_.count + huge_.count == 0 ? ColumnType::kJson
                                                                         : ColumnType::kString;
  }
  if (strings_.count + huge_.count != 0 || (numbers == 0) == (booleans_.count == 0)) {
    return ColumnType::kString;
  }
  if (numbers == 0) return ColumnType::kBoolean;
  if (floats_.count == 0) return ColumnType::kInteger;
  return wide_.count == 0 ? ColumnType::kFloat : ColumnType::kString;
}

std::optional<std::string> TypeInference::culprit() const {
  const std::uint64_t numbers = integers_.count + floats_.count + huge_.count;
  if (type() != ColumnType::kString || numbers + booleans_.count <= strings_.count + json_.count)
    return std::nullopt;
  if (json_.count != 0) return json_.first;
  if (strings_.count != 0) return strings_.first;
  if (huge_.count != 0) return huge_.first;
  return booleans_.count != 0 ? booleans_.first : wide_.first;
}

Value value_as(ColumnType type, const Datum& datum) {
  if (type >= ColumnType::kString) return is_null(datum) ? Value{} : Value{datum.text};
  const Value value = natural_value(datum);
  const auto* integer = std::get_if<std::int64_t>(&value);
  return integer != nullptr && type == ColumnType::kFloat ? Value{static_cast<double>(*integer)} : value;
}

}  // namespace hrxdb
