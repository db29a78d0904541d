// Parses dates and times, so that conditions compare them by time and not by spelling.
#pragma once

#include <compare>
#include <cstdint>
#include <optional>
#include <string_view>

namespace hrxdb {

enum class DateTimeForm : std::uint8_t {
  kPeriod,     // "2024" or "2024-06". Its time is the start of that year or month.
  kDate,       // "2024-06-03", "2024/6/3 10:00" or "2024-06-03T10:00:00.5+02:00". The default zone is UTC.
  kTimeOfDay,  // "10:00" or "10:00:00.5".
};

struct DateTime {
  DateTimeForm form = DateTimeForm::kDate;
  std::int64_t seconds = 0;  // Since 1970, or since midnight.
  std::uint32_t nanoseconds = 0;

  // Returns nothing unless the whole text has one of the forms above and the day exists.
  static std::optional<DateTime> parse(std::string_view text);

  // A time of day and a date compare as unordered.
  [[nodiscard]] std::partial_ordering compare(const DateTime& other) const;
};

}  // namespace hrxdb
