// Reads a list of ids or row numbers, as `only_ids` and `exclude_rows` take. It may be text with one item per
// line, an .npy array, JSON, or a column of a CSV, TSV, Parquet or Arrow file.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "base/id_list.h"
#include "formats/reader.h"
#include "io/line_reader.h"

namespace hrxdb {

// Reads a whole list, in which a null becomes an empty item. If the input is plain lines of text, this
// returns nothing and leaves it for the caller to read.
std::optional<IdList> read_list_items(std::unique_ptr<Input>& input, ListOf items);

// Reads a list one item at a time. Lines of text are returned as they arrive, so they can come from
// a live pipe.
class ListReader {
 public:
  // "-" is stdin.
  ListReader(const std::string& path, ListOf items) : ListReader{std::make_unique<Input>(path), items} {}
  ListReader(std::unique_ptr<Input> input, ListOf items);

  // The next item that is not blank, valid until the next call. Returns nothing at the end and, with
  // Wait::kNo, if none has arrived.
  std::optional<std::string_view> next(Wait wait = Wait::kYes);
  // Like next(), for row numbers. It skips comments, and throws at anything else that is not a number.
  std::optional<std::uint64_t> next_row(Wait wait = Wait::kYes);

  [[nodiscard]] const std::string& name() const { return name_; }
  // The line or position of the last item, counting from 1.
  [[nodiscard]] std::uint64_t line() const { return lines_ ? lines_->line() : taken_; }
  // For messages: "rows.txt:17".
  [[nodiscard]] std::string place() const { return name_ + ":" + std::to_string(line()); }
  // Roughly how many items there are. Returns nothing for text from a pipe.
  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const;

 private:
  std::string name_;
  std::shared_ptr<const MappedFile> file_;
  std::optional<LineReader> lines_;
  IdList items_;  // Used if lines_ is not set.
  std::uint64_t taken_ = 0;
};

// Parses a row number, which may have been saved as a float: "3", "3.0" or "3.000000e+00".
std::optional<std::uint64_t> parse_row_number(std::string_view text);

// Call this for an id that no row has. Other programs pad ids, quote them, escape them or turn them into
// floats. This undoes those changes, and returns the first spelling that `is_known` accepts.
//
// It throws if the text is several cells of which one is a known id, such as "doc7,0.93". Ignoring that line
// would silently keep a row that was meant to be excluded. The message starts with `place`.
std::optional<std::string> recover_id(std::string_view text,
                                      const std::function<bool(std::string_view)>& is_known,
                                      const std::string& place);

}  // namespace hrxdb
