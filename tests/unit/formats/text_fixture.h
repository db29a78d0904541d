// Reads text through the real readers and shows the outcome as one string, so a test is two literals.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/printing.h"
#include "formats/format.h"
#include "io/input.h"

namespace hrxdb::fixture {

// A slow pipe that delivers a few bytes at a time, so that reads end in the middle of every kind of token.
class Trickle final : public ByteSource {
 public:
  Trickle(std::string_view bytes, std::size_t step) : bytes_{bytes}, step_{step} {}

  std::optional<std::size_t> read(std::span<char> room, Wait /*wait*/) override {
    const std::size_t count = bytes_.copy(room.data(), std::min(room.size(), step_));
    bytes_.remove_prefix(count);
    return count;
  }

 private:
  std::string_view bytes_;
  std::size_t step_;
};

// "a=1,2 3,4 b=<is null>": each row's id, and its values or what is wrong with it. An error ends it,
// as "!message (hint)".
inline std::string show_rows(std::unique_ptr<Input> input, const ReadRequest& request) {
  std::string shown;
  try {
    const auto reader = open_reader(std::move(input), request);
    while (const auto chunk = reader->next()) {
      std::vector<float> values(chunk->values.dims);
      for (std::size_t i = 0; i < chunk->values.rows; ++i) {
        if (!chunk->ids[i].empty()) (shown += chunk->ids[i]) += '=';
        if (const auto bad = std::ranges::find(chunk->bad, i, &BadRow::index); bad != chunk->bad.end()) {
          shown += "<" + bad->reason + ">,";
        } else {
          read_row(chunk->values, i, values.data());
          for (const float value : values) append_decimal(shown, value), shown += ',';
        }
        shown.back() = ' ';
      }
    }
  } catch (const Error& error) {
    return "!" + std::string{error.what()} + (error.hint().empty() ? "" : " (" + error.hint() + ")");
  }
  return shown.substr(0, shown.size() - 1);
}

// The outcome must not depend on how the bytes arrive. Where it does, both are shown.
inline std::string rows_of(const std::string& name, std::string_view bytes, const ReadOptions& options = {}) {
  const std::string whole = show_rows(std::make_unique<Input>(Input::from_bytes(name, bytes)), {options});
  const std::string slow =
      show_rows(std::make_unique<Input>(name, std::make_unique<Trickle>(bytes, 1)), {options});
  return whole == slow ? whole : whole + " but, byte by byte, " + slow;
}

inline std::string as_utf16(std::u16string_view text, bool big_endian = false) {
  std::string bytes;
  for (const char16_t unit : text) {
    bytes += static_cast<char>(big_endian ? unit >> 8 : unit);
    bytes += static_cast<char>(big_endian ? unit : unit >> 8);
  }
  return bytes;
}

}  // namespace hrxdb::fixture
