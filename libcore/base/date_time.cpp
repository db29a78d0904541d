// The parser behind DateTime. It is written by hand because GCC 12 has no std::chrono::parse.
#include "base/date_time.h"

#include <chrono>
#include <utility>

#include "base/text.h"

namespace hrxdb {
namespace {

// Each method consumes one part of the text. A failure clears is_valid_, which is checked at the end.
class DateTimeParser {
 public:
  explicit DateTimeParser(std::string_view text) : rest_{text} {}

  std::optional<DateTime> parse() {
    if (rest_.substr(0, 3).find(':') != std::string_view::npos) {
      result_.form = DateTimeForm::kTimeOfDay;
      time_of_day();
    } else if (date() && accept("T ")) {
      time_of_day();
      zone();
    }
    return is_valid_ && rest_.empty() ? std::optional{result_} : std::nullopt;
  }

 private:
  bool accept(std::string_view marks) {
    if (rest_.empty() || marks.find(rest_.front()) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }

  int number(std::size_t fewest_digits, std::size_t most_digits, int limit) {
    int value = 0;
    std::size_t digits = 0;
    for (; digits < most_digits && digits < rest_.size() && is_digit(rest_[digits]); ++digits) {
      value = value * 10 + (rest_[digits] - '0');
    }
    rest_.remove_prefix(digits);
    is_valid_ = is_valid_ && digits >= fewest_digits && value <= limit;
    return value;
  }

  // Returns whether the date includes a day of the month.
  bool date() {
    const std::chrono::year year{number(4, 4, 9999)};
    const std::chrono::month month(accept("-/") ? number(1, 2, 12) : 1);
    const bool has_day = accept("-/");
    const std::chrono::year_month_day day{year, month, std::chrono::day(has_day ? number(1, 2, 31) : 1)};
    is_valid_ = is_valid_ && day.ok();
    result_.seconds = std::chrono::sys_seconds{std::chrono::sys_days{day}}.time_since_epoch().count();
    if (!has_day) result_.form = DateTimeForm::kPeriod;
    return has_day;
  }

  void time_of_day() {
    const int hours = number(1, 2, 24);
    is_valid_ = accept(":") && is_valid_;
    result_.seconds += 3600 * hours + 60 * number(2, 2, 59);
    if (accept(":")) result_.seconds += number(2, 2, 60);
    if (!accept(".")) return;
    for (std::uint32_t unit = 100'000'000; !rest_.empty() && is_digit(rest_.front()); unit /= 10) {
      result_.nanoseconds += unit * number(1, 1, 9);
    }
  }

  void zone() {
    accept(" ");
    if (has_word("z utc", rest_)) rest_ = {};
    const int sign = rest_.starts_with('-') ? -1 : 1;
    if (!accept("+-")) return;
    const int hours = number(2, 2, 23);
    accept(":");
    result_.seconds -= std::int64_t{sign} * (3600 * hours + 60 * number(0, 2, 59));
  }

  std::string_view rest_;
  DateTime result_;
  bool is_valid_ = true;
};

}  // namespace

std::optional<DateTime> DateTime::parse(std::string_view text) {
  return text.empty() || !is_digit(text.front()) ? std::nullopt : DateTimeParser{text}.parse();
}

std::partial_ordering DateTime::compare(const DateTime& other) const {
  if ((form == DateTimeForm::kTimeOfDay) != (other.form == DateTimeForm::kTimeOfDay)) {
    return std::partial_ordering::unordered;
  }
  return std::pair{seconds, nanoseconds} <=> std::pair{other.seconds, other.nanoseconds};
}

}  // namespace hrxdb
