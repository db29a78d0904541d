// Cuts a stream of JSON into records that can be parsed one at a time, and keeps a broken record from
// swallowing the ones after it.
//
// A record is a line that does not start with #. It goes on past that only if the line ends in { or [, as
// pretty-printed JSON does, and then until its brackets close or an unindented { starts the next record.
//
// Files get two more freedoms: an indented line also continues a record, and the elements of an outer
// array are records of their own, so that an array of any size is read in bounded memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "io/input.h"

namespace hrxdb {

// Room for the largest response of OpenAI's API: 2,048 vectors of 3,072 values, pretty-printed.
inline constexpr std::size_t kMaxJsonRecordBytes = std::size_t{160} << 20;

// Query lines are answered one for one as they arrive, so nothing may depend on the lines to come.
enum class JsonSource : std::uint8_t { kFile, kQueryLines };

struct JsonRecord {
  std::string_view text;  // Never empty. Input::kPaddingBytes after it are readable.
  std::uint64_t line = 0;
};

class JsonSplitter {
 public:
  JsonSplitter(std::unique_ptr<Input> input, JsonSource source);

  // The next record, valid until the next call. Returns nothing at the end and, with Wait::kNo, if no
  // whole record has arrived.
  std::optional<JsonRecord> next(Wait wait);
  // Whether nothing but blanks follows `record`, which next() has just given. It waits to know, and that may
  // move the record.
  bool is_last(std::string_view& record);
  [[nodiscard]] bool ended() const { return input_->ended() && input_->buffered().empty(); }
  [[nodiscard]] const Input& input() const { return *input_; }

 private:
  // How far the search for the current record's end has come.
  struct Scan {
    std::size_t bytes = 0;
    std::size_t depth = 0;
    bool in_string = false;
    bool spans_lines = false;
  };
  // What an outer array allows next.
  enum class Outer : std::uint8_t { kNone, kElement, kComma };

  bool find_start();
  [[nodiscard]] std::optional<bool> opens_outer_array(std::string_view text) const;
  std::optional<std::size_t> find_end();
  JsonRecord take_record(std::size_t bytes);
  [[nodiscard]] const char* marks(std::string_view record) const;
  std::optional<std::size_t> pass_punctuation(char mark, std::size_t at);
  std::optional<bool> ends_at_line_end(std::string_view text, std::size_t at);
  void advance(std::size_t bytes);
  [[noreturn]] void fail(const std::string& problem) const;

  std::unique_ptr<Input> input_;
  JsonSource source_;
  Scan scan_;
  std::string held_;  // The record that is_last() was asked about.
  Outer outer_ = Outer::kNone;
  std::uint64_t line_ = 1;
  bool after_return_ = false;  // The last byte consumed was CR, so an LF starts no new line.
  bool at_first_record_ = true;
};

}  // namespace hrxdb
