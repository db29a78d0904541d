// A tool's command line as plain data, which the parser, --help and the shells' completions all work from.
#pragma once

#include <algorithm>
#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "hrxdb/types.h"

namespace hrxdb::cli {

// Describes what an option accepts, and stores it. The functions below make the common kinds; their targets
// must outlive the parse.
struct Value {
  // What to do when the option is given again.
  enum class Repeat : std::uint8_t { kLastWins, kRefuse, kCollect };

  std::function<bool(const std::string& text)> store;  // False if the text is not acceptable.
  std::string expected;                                // Completes "..., but ___ is expected".
  std::vector<std::string> choices;                    // Every acceptable value, if there are few.
  std::vector<std::string> suggestions;                // For shell completion. For operands, the first only.
  Repeat repeat = Repeat::kLastWins;
  bool names_files = false;
};

struct Option {
  std::string short_name;     // "-o", or empty.
  std::string long_name;      // "--output", or empty.
  std::string value_name;     // "FILE"; empty for a flag.
  std::string operand_usage;  // How the usage line shows operands, such as "CORPUS...".
  std::string help;
  std::string section;
  std::string environment;  // A variable that stands in for the option, or empty.
  bool required = false;
  Value value;
  bool given = false;              // Set by the parser.
  std::vector<std::string> texts;  // The values given. Set by the parser.

  [[nodiscard]] bool is_flag() const { return value_name.empty(); }
  [[nodiscard]] bool is_operand() const { return short_name.empty() && long_name.empty(); }
  // What messages call it.
  [[nodiscard]] const std::string& name() const {
    if (is_operand()) return value_name;
    return long_name.empty() ? short_name : long_name;
  }
};

// A whole number; K, M and G stand for powers of 1,000.
std::optional<std::uint64_t> parse_count(std::string_view text);

Value text(std::string& target);
// A file name. Repeating the option is an error, because dropping the first name would be a silent mistake.
Value path(std::string& target);
Value paths(std::vector<std::string>& target);
// A comma-separated list. The option may also be repeated.
Value names(std::vector<std::string>& target);
Value size(std::uint64_t& target_bytes);
Value choice(std::string& target, std::vector<std::string> names);
Value dtype(std::optional<DType>& target);
Value metric(Metric& target);
// Leaves these words out of the choices that help shows. They still parse, so that the job can say why it
// refuses them.
Value unlisting(Value value, std::string_view words);
// These two accept any text. The library checks it when it is used.
Value device(std::string& target);
Value input_format(std::string& target);
// k: a count from 1 up, or "all".
Value hit_count(std::uint64_t& target);
// Rounded to FP32.
Value score(std::optional<float>& target);
// A:B, from A to B-1. Either may be left out.
Value range(RowRange& target);
// Collects one text for each use of the option.
Value texts(std::vector<std::string>& target);

Value suggesting(Value value, std::vector<std::string> words);

// The general forms of count() and choice(), for targets of other types.
Value count_with(std::function<void(std::uint64_t)> store, std::uint64_t least, std::uint64_t most);
Value choice_with(std::function<void(const std::string&)> store, std::vector<std::string> names);

// An enum. `names` are those of its enumerators in order, starting at the one with the value `first`.
template <typename Enum>
Value enumerator(Enum& target, const std::vector<std::string>& names, int first = 0) {
  const auto store = [&target, names, first](const std::string& name) {
    target = static_cast<Enum>(std::ranges::find(names, name) - names.begin() + first);
  };
  return choice_with(store, names);
}

// Makes an optional target of any of the above, as in maybe(rows, range). It stays empty unless the option is
// given.
template <typename Target>
Value maybe(std::optional<Target>& target, Value (*make)(Target&)) {
  const auto held = std::make_shared<Target>();
  Value value = make(*held);
  value.store = [&target, held, store = value.store](const std::string& text) {
    const bool is_valid = store(text);
    target = *held;
    return is_valid;
  };
  return value;
}

template <std::unsigned_integral Count>
Value count(Count& target, std::uint64_t least = 0, std::uint64_t most = std::numeric_limits<Count>::max()) {
  return count_with([&target](std::uint64_t number) { target = static_cast<Count>(number); }, least, most);
}

}  // namespace hrxdb::cli
