// Parses and checks each kind of option value: counts, sizes, ranges, names and paths.
#include "cli/option.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <cctype>
#include <charconv>
#include <cmath>

#include "base/decimal.h"
#include "base/names.h"
#include "base/sizes.h"
#include "base/text.h"
#include "hrxdb/files.h"

namespace hrxdb::cli {
namespace {

Value nonempty(std::function<void(const std::string&)> store, std::string expected, Value::Repeat repeat) {
  return {.store =
              [store = std::move(store)](const std::string& text) {
                if (!text.empty()) store(text);
                return !text.empty();
              },
          .expected = std::move(expected),
          .repeat = repeat};
}

Value file_names(std::function<void(const std::string&)> store, Value::Repeat repeat) {
  Value value = nonempty(std::move(store), "a file name", repeat);
  value.names_files = true;
  return value;
}

}  // namespace

std::optional<std::uint64_t> parse_count(std::string_view text) {
  auto count = take_number<std::uint64_t>(text);
  if (!count) return std::nullopt;
  for (int power = take_power(text); power > 0; --power) {
    if (__builtin_mul_overflow(*count, 1000U, &*count)) return std::nullopt;
  }
  return text.empty() ? count : std::nullopt;
}

Value text(std::string& target) {
  return nonempty([&target](const std::string& text) { target = text; }, "some text",
                  Value::Repeat::kLastWins);
}

Value path(std::string& target) {
  return file_names([&target](const std::string& text) { target = text; }, Value::Repeat::kRefuse);
}

Value paths(std::vector<std::string>& target) {
  return file_names([&target](const std::string& text) { target.push_back(text); }, Value::Repeat::kCollect);
}

Value names(std::vector<std::string>& target) {
  const auto store = [&target](const std::string& list) {
    for (const std::string_view name : split(list, ',')) target.emplace_back(trim(name));
  };
  return nonempty(store, "a list of names", Value::Repeat::kCollect);
}

Value size(std::uint64_t& target_bytes) {
  return {.store =
              [&target_bytes](const std::string& text) {
                const auto bytes = parse_size(text);
                if (bytes) target_bytes = *bytes;
                return bytes.has_value();
              },
          .expected = "a size such as 512M or 4G"};
}

Value choice(std::string& target, std::vector<std::string> names) {
  return choice_with([&target](const std::string& name) { target = name; }, std::move(names));
}

Value dtype(std::optional<DType>& target) {
  return choice_with([&target](const std::string& name) { target = parse_dtype(name); },
                     {"f16", "bf16", "f32", "f64", "u8", "i8"});
}

Value metric(Metric& target) {
  return choice_with([&target](const std::string& name) { target = parse_metric(name).value_or(target); },
                     {"cosine", "cosine-distance", "ip", "l2", "l2sq", "hamming", "maxsim"});
}

Value unlisting(Value value, std::string_view words) {
  std::erase_if(value.choices, [&](const std::string& choice) { return has_word(words, choice); });
  return value;
}

Value device(std::string& target) { return suggesting(text(target), {"auto", "cpu", "gpu", "cuda", "hip"}); }

Value input_format(std::string& target) {
  Value value = text(target);
  value.suggestions = input_formats();
  return value;
}

Value hit_count(std::uint64_t& target) {
  return {.store =
              [&target](const std::string& text) {
                target = text == "all" ? kAllRows : parse_count(text).value_or(0);
                return target > 0;
              },
          .expected = "\"all\" or a whole number from 1 up"};
}

Value score(std::optional<float>& target) {
  return {.store =
              [&target](const std::string& text) {
                target = parse_number(text);
                return target && !std::isnan(*target);
              },
          .expected = "a number"};
}

Value range(RowRange& target) {
  return {.store =
              [&target](const std::string& text) {
                const std::vector<std::string_view> ends = split(text, ':');
                if (ends.size() != 2) return false;
                const auto begin = ends[0].empty() ? 0 : parse_count(ends[0]);
                const auto end = ends[1].empty() ? kAllRows : parse_count(ends[1]);
                if (!begin || !end || *begin > *end) return false;
                target = {*begin, *end};
                return true;
              },
          .expected = "a rising range such as 0:1000, 5M: or :200"};
}

Value texts(std::vector<std::string>& target) {
  return nonempty([&target](const std::string& text) { target.push_back(text); }, "some text",
                  Value::Repeat::kCollect);
}

Value suggesting(Value value, std::vector<std::string> words) {
  value.suggestions = std::move(words);
  return value;
}

Value count_with(std::function<void(std::uint64_t)> store, std::uint64_t least, std::uint64_t most) {
  return {.store =
              [store = std::move(store), least, most](const std::string& text) {
                const auto number = parse_count(text);
                if (!number || *number < least || *number > most) return false;
                store(*number);
                return true;
              },
          .expected = most >= UINT32_MAX ? fmt::format("a whole number from {} up", least)
                                         : fmt::format("a whole number from {} to {}", least, most)};
}

Value choice_with(std::function<void(const std::string&)> store, std::vector<std::string> names) {
  return {.store =
              [store = std::move(store), names](const std::string& text) {
                if (std::ranges::find(names, text) == names.end()) return false;
                store(text);
                return true;
              },
          .expected = fmt::format("one of {}", fmt::join(names, ", ")),
          .choices = std::move(names)};
}

}  // namespace hrxdb::cli
