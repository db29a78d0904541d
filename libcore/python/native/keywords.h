// Reads the keyword arguments of a call, one by one. A keyword that is None counts as not given. A value of
// the wrong type raises a TypeError, and one out of range a ValueError.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hrxdb/types.h"
#include "python/native/errors.h"

namespace hrxdb::python {

// One that was given.
struct Keyword {
  std::string_view name;
  nb::handle value;

  [[nodiscard]] bool flag() const;
  [[nodiscard]] std::uint64_t count(std::uint64_t least = 1, std::uint64_t most = UINT32_MAX) const;
  // The same, or "all" for the greatest.
  [[nodiscard]] std::uint64_t count_or_all(std::uint64_t most = kAllRows) const;
  // A number of bytes, or text such as "512M".
  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] double number() const;
  [[nodiscard]] std::string text() const;
  // One string, or several.
  [[nodiscard]] std::vector<std::string> texts() const;
  [[nodiscard]] bool is_path() const;
  [[nodiscard]] std::string path() const;
  // A range, a slice or a pair.
  [[nodiscard]] RowRange range() const;
  // The place of the value among the names.
  [[nodiscard]] std::size_t choice(std::initializer_list<std::string_view> names) const;
  [[nodiscard]] Metric metric() const;

  [[noreturn]] void refuse_type(std::string_view expected) const;
  [[noreturn]] void refuse_value(std::string_view expected) const;
};

class Keywords {
 public:
  // The dictionary must outlive this, unchanged.
  explicit Keywords(const nb::dict& given);

  std::optional<Keyword> take(std::string_view name);
  // Raises a TypeError for any that nothing has taken.
  void finish() const;

 private:
  std::vector<Keyword> left_;
  std::vector<std::string_view> known_;
};

}  // namespace hrxdb::python
