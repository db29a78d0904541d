// A tool's command line as plain data, which the parser, --help and the shells' completions all work from.
#pragma once

#include <concepts>
#include <cstdint>
#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/text.h"
#include "hrxdb/types.h"

namespace hrxdb::cli {

// What an option takes, and where that goes. The functions below make the usual ones; their targets
// must outlive the parse.
struct Value {
  // What to do when the option is given again.
  enum class Repeat : std::uint8_t { kLastWins, kRefuse, kCollect };

  std::function<bool(const std::string& text)> store;  // False if the text is not acceptable.
  std::string expected;                                // Completes "..., but ___ is expected".
  std::vector<std::string> choices;                    // All that is acceptable, if that is a short list.
  std::vector<std::string> suggestions;                // For shells to offer. Of operands, as the first.
  Repeat repeat = Repeat::kLastWins;
  bool names_files = false;
};

struct Option {
  std::string short_name;  // "-o", or empty.
  std::string long_name;   // "--output", or empty.
  std::string value_name;  // "FILE"; empty for a flag.
  std::string help;
  std::string section;
  std::string environment;  // A variable that stands in for the option, or empty.
  bool required = false;
  Value value;
  bool given = false;              // Set by the parser.
  std::vector<std::string> texts;  // The values given, likewise.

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
// A number of bytes such as 512M or 1.5GiB; K, M, G and T stand for powers of 1,024.
std::optional<std::uint64_t> parse_size(std::string_view text);

Value text(std::string& target);
// A second one is refused: dropping a file that the user named would be a silent mistake.
Value path(std::string& target);
Value paths(std::vector<std::string>& target);
// Between commas; the option may be repeated too.
Value names(std::vector<std::string>& target);
Value size(std::uint64_t& target_bytes);
Value choice(std::string& target, std::vector<std::string> names);
Value dtype(std::optional<DType>& target);
Value metric(Metric& target);
// The library checks these two, when it comes to use them.
Value device(std::string& target);
Value input_format(std::string& target);
// k: a count from 1 up, or "all".
Value hit_count(std::uint64_t& target);
// Rounded to FP32.
Value score(std::optional<float>& target);
// A:B, from A to B-1. Either may be left out.
Value range(RowRange& target);
// One for each time that the option is given.
Value texts(std::vector<std::string>& target);

Value suggesting(Value value, std::vector<std::string> words);

// The general forms of count() and choice(), for targets of other types.
Value count_with(std::function<void(std::uint64_t)> store, std::uint64_t least, std::uint64_t most);
Value choice_with(std::function<void(const std::string&)> store, std::vector<std::string> names);

template <std::unsigned_integral Count>
Value count(Count& target, std::uint64_t least = 0, std::uint64_t most = std::numeric_limits<Count>::max()) {
  return count_with([&target](std::uint64_t number) { target = static_cast<Count>(number); }, least, most);
}

}  // namespace hrxdb::cli
