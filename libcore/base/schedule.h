// A schedule overrides a back end's tuning parameters, as "name=value,...". It changes speed, never results.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <map>
#include <string>
#include <string_view>

namespace hrxdb {

class Schedule {
 public:
  // A name that is not among `known` is a usage error, unless that is empty.
  Schedule(std::string_view text, std::initializer_list<std::string_view> known);

  [[nodiscard]] std::string word(const std::string& name, const std::string& fallback) const;
  [[nodiscard]] std::uint64_t number(const std::string& name, std::uint64_t fallback) const;

 private:
  std::map<std::string, std::string> values_;
};

}  // namespace hrxdb
