// The tests of a condition on strings, which may hold text, a date, or a list as JSON.
#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "base/date_time.h"
#include "columns/condition.h"
#include "formats/text/json_tree.h"

namespace hrxdb {

// Parses a stored string if it is a complete date, or a time of day with seconds.
std::optional<DateTime> time_in(std::string_view text);

// Whether a boolean passes a comparison, or is in a list.
bool passes(const Condition& test, bool found);

// Whether a list's item has the type of the literal.
bool has_type_of(const JsonNode& item, const Literal& literal);

// Any thread may call it.
class StringTest {
 public:
  explicit StringTest(const Condition& test);

  bool operator()(std::string_view found) const;

 private:
  [[nodiscard]] bool compares(std::string_view found) const;
  [[nodiscard]] bool is_wanted(const JsonNode& item) const;

  const Condition& test_;
  std::vector<DateTime> times_;  // The literals that are dates or times.
};

}  // namespace hrxdb
