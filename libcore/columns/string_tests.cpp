// Compares strings as text or as times, matches SQL's patterns, and looks for an item in a list.
#include "columns/string_tests.h"

#include <algorithm>

#include "formats/type_inference.h"

namespace hrxdb {
namespace {

using kernels::Comparison;
using Kind = Condition::Kind;

bool holds(Comparison comparison, std::partial_ordering order) {
  switch (comparison) {
    case Comparison::kEqual: return std::is_eq(order);
    case Comparison::kNotEqual: return std::is_neq(order);
    case Comparison::kLess: return std::is_lt(order);
    case Comparison::kLessOrEqual: return std::is_lteq(order);
    case Comparison::kGreater: return std::is_gt(order);
    case Comparison::kGreaterOrEqual: break;
  }
  return std::is_gteq(order);
}

// For strings and booleans. `Held` is the literals' type.
template <typename Held, typename Found>
bool passes_as(const Condition& test, Found found) {
  const auto value_of = [](const Literal& literal) -> Found { return std::get<Held>(literal.value); };
  if (test.kind == Kind::kIn) return std::ranges::binary_search(test.literals, found, {}, value_of);
  return holds(test.comparison, found <=> value_of(test.literals.front()));
}

// After a mismatch it is enough to go back to the last %, and let that take one more character.
bool matches(std::span<const int> pattern, std::string_view text) {
  const auto after_character = [&](std::size_t at) {
    for (++at; at < text.size() && (text[at] & 0xC0) == 0x80;) ++at;
    return at;
  };
  std::size_t next = 0;
  std::size_t after_wildcard = 0;
  for (std::size_t at = 0, wildcard_end = 0; at < text.size();) {
    const bool has_more = next < pattern.size();
    if (has_more && pattern[next] == Condition::kAnyText) {
      after_wildcard = ++next;
      wildcard_end = at;
    } else if (has_more && (pattern[next] == Condition::kAnyCharacter ||
                            pattern[next] == static_cast<unsigned char>(text[at]))) {
      at = pattern[next++] == Condition::kAnyCharacter ? after_character(at) : at + 1;
    } else if (after_wildcard == 0) {
      return false;
    } else {
      next = after_wildcard;
      at = wildcard_end = after_character(wildcard_end);
    }
  }
  return std::ranges::all_of(pattern.subspan(next), [](int item) { return item == Condition::kAnyText; });
}

}  // namespace

std::optional<DateTime> time_in(std::string_view text) {
  const auto time = DateTime::parse(text);
  const bool is_whole =
      time && time->form != DateTimeForm::kPeriod && text.size() >= std::string_view{"0:00:00"}.size();
  return is_whole ? time : std::nullopt;
}

bool passes(const Condition& test, bool found) { return passes_as<bool>(test, found); }

bool has_type_of(const JsonNode& item, const Literal& literal) {
  if (std::holds_alternative<bool>(literal.value)) return item.kind == JsonKind::kBoolean;
  return item.kind ==
         (std::holds_alternative<std::string>(literal.value) ? JsonKind::kString : JsonKind::kNumber);
}

StringTest::StringTest(const Condition& test) : test_{test} {
  for (const Literal& literal : test.literals) {
    const auto* text = std::get_if<std::string>(&literal.value);
    if (const auto time = text != nullptr ? DateTime::parse(*text) : std::nullopt) times_.push_back(*time);
  }
}

bool StringTest::operator()(std::string_view found) const {
  if (test_.kind == Kind::kLike) return matches(test_.pattern, found);
  if (test_.kind != Kind::kContains) return compares(found);
  const JsonNode* list = parse_briefly(found);
  if (list == nullptr || !list->is_array()) return false;
  const JsonItems items{*list};
  for (std::size_t i = 0; i < items.size(); ++i) {
    if (is_wanted(items[i])) return true;
  }
  return false;
}

// Dates and times are compared as such if both sides are.
bool StringTest::compares(std::string_view found) const {
  const auto time = times_.empty() ? std::nullopt : time_in(found);
  if (!time) return passes_as<std::string>(test_, found);
  const Comparison comparison = test_.kind == Kind::kIn ? Comparison::kEqual : test_.comparison;
  return std::ranges::any_of(
      times_, [&](const DateTime& literal) { return holds(comparison, time->compare(literal)); });
}

bool StringTest::is_wanted(const JsonNode& item) const {
  const Literal& literal = test_.literals.front();
  if (!has_type_of(item, literal)) return false;
  if (item.kind == JsonKind::kString) return compares(item.text);
  if (item.kind == JsonKind::kBoolean) return passes(test_, item.text == "true");
  const auto wanted = std::get<kernels::Number>(literal.value);
  const Value number = value_as(ColumnType::kInteger, {DatumKind::kNumber, item.text});
  if (const auto* integer = std::get_if<std::int64_t>(&number))
    return static_cast<kernels::Number>(*integer) == wanted;
  return std::holds_alternative<double>(number) && std::get<double>(number) == wanted;
}

}  // namespace hrxdb
