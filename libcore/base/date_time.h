// Dates and times in text, so that they compare as moments however they are spelt.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hrxdb {

struct DateTime {
  enum class Form : std::uint8_t {
    kPeriod,  // "2024" or "2024-06", which stand for their first moments.
    kDate,    // "2024-06-03", "2024/6/3 10:00" or "2024-06-03T10:00:00.5+02:00". One with no zone is in UTC.
    kTimeOfDay,  // "10:00" or "10:00:00.5".
  };

  Form form = Form::kDate;
  std::int64_t seconds = 0;  // Since 1970, or since midnight.
  std::uint32_t nanoseconds = 0;

  // Nothing unless all of the text is one of those forms, and such a day exists.
  static std::optional<DateTime> parse(std::string_view text);

  // Unordered between a time of day and a date.
  [[nodiscard]] std::partial_ordering compare(const DateTime& other) const;
};

}  // namespace hrxdb
