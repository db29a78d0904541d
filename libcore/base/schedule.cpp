// Parses a schedule of the form "name=value,...", and looks up its values.
#include "base/schedule.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/errors.h"
#include "base/text.h"

namespace hrxdb {

Schedule::Schedule(std::string_view text, std::initializer_list<std::string_view> known) {
  while (!text.empty()) {
    const std::string_view item = text.substr(0, text.find(','));
    text.remove_prefix(std::min(text.size(), item.size() + 1));
    const std::size_t equals = item.find('=');
    const std::string_view name = item.substr(0, equals);
    const bool is_known = equals != std::string_view::npos && std::ranges::find(known, name) != known.end();
    if (!is_known && known.size() != 0) {
      throw usage_error(fmt::format("schedule has \"{}\", but this device takes NAME=VALUE for {}", item,
                                    fmt::join(known, ", ")));
    }
    values_[std::string{name}] = item.substr(equals + 1);
  }
}

std::string Schedule::word(const std::string& name, const std::string& fallback) const {
  const auto found = values_.find(name);
  return found == values_.end() ? fallback : found->second;
}

std::uint64_t Schedule::number(const std::string& name, std::uint64_t fallback) const {
  const auto found = values_.find(name);
  if (found == values_.end()) return fallback;
  if (const auto value = parse_count(found->second)) return *value;
  throw usage_error(fmt::format("schedule has {}={}, but a whole number is expected", name, found->second));
}

}  // namespace hrxdb
