// Cuts a stream of JSON into records that can be parsed one at a time, so that a broken record does not
// swallow the ones after it.
//
// Normally each line is a record, and lines that start with # are skipped. If a line ends in { or [, as in
// pretty-printed JSON, the record continues until its brackets close or an unindented { starts the next one.
//
// Two more rules apply to files but not to query lines. An indented line continues the record before it. And
// each element of a top-level array is a record, so that an array of any size is read in bounded memory.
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

// Query lines are answered as they arrive, so where a record ends must not depend on the next line.
// In a file of documents, an array of vectors is one record and not a list of them.
enum class JsonSource : std::uint8_t { kFile, kDocumentFile, kQueryLines };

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
  // Whether only white space follows `record`, which next() has just returned. Finding out may read more
  // input, so `record` is changed to point to a copy.
  bool is_last(std::string_view& record);
  [[nodiscard]] const Input& input() const { return *input_; }

 private:
  // The state of the search for the current record's end, which resumes when more input arrives.
  struct RecordScan {
    std::size_t bytes = 0;
    std::size_t depth = 0;
    bool in_string = false;
    bool spans_lines = false;
  };
  // What the top-level array expects next. kNone if the input is not within one.
  enum class OuterArray : std::uint8_t { kNone, kElement, kComma };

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
  RecordScan scan_;
  std::string held_;  // The copy that is_last() makes.
  OuterArray outer_ = OuterArray::kNone;
  std::uint64_t line_ = 1;
  bool after_return_ = false;  // The last byte consumed was CR, so an LF starts no new line.
  bool at_first_record_ = true;
};

}  // namespace hrxdb
