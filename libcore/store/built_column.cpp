// Appends values and validity bits, and gives repeated strings one code.
#include "store/built_column.h"

#include <cmath>
#include <cstring>

#include "base/errors.h"
#include "base/printing.h"

namespace hrxdb {

void BuiltColumn::add(const Value& value) {
  const std::uint64_t row = column_.rows++;
  const std::size_t width = StoredColumn::bytes_of(column_.type);
  if (row % 64 == 0) {
    valid_.push_back(0);
    values_.resize((row + 64) * width);
  }
  const auto* number = std::get_if<double>(&value);
  if (value.index() == 0 || (number != nullptr && std::isnan(*number))) {
    ++column_.nulls;
    return;
  }
  valid_.back() |= std::uint64_t{1} << (row % 64);
  const auto put = [&](auto stored) {
    std::memcpy(&values_[row * width], &stored, std::min(width, sizeof stored));
  };
  if (const auto* text = std::get_if<std::string_view>(&value)) {
    put(code_of(*text));
  } else {
    std::visit(put, value);
  }
}

// Two codes may have the same string, so only the first short strings are remembered. Those are the likely
// ones to repeat, as languages and dates do.
std::uint32_t BuiltColumn::code_of(std::string_view text) {
  constexpr std::size_t kLongestRemembered = 64;
  constexpr std::size_t kMostRemembered = 1 << 12;
  if (strings_.size() == UINT32_MAX)
    throw data_error("column " + excerpt(column_.name) + " has too many strings");
  const auto code = static_cast<std::uint32_t>(strings_.size());
  if (code > 0 && strings_[code - 1] == text) return code - 1;
  if (text.size() <= kLongestRemembered) {
    std::string key{text};
    if (const auto found = codes_.find(key); found != codes_.end()) return found->second;
    if (codes_.size() < kMostRemembered) codes_.emplace(std::move(key), code);
  }
  strings_.push_back(text);
  return code;
}

const StoredColumn& BuiltColumn::finish() {
  codes_ = {};
  column_.values = values_.data();
  if (column_.nulls > 0) column_.valid = valid_;
  column_.strings = strings_.view();
  return column_;
}

}  // namespace hrxdb
