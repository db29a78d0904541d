// Lists of ids or row numbers: text with one on each line, an .npy array, JSON, or a column of a table.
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

// Reads the whole input, unless it is lines of text: those it leaves alone, and returns nothing. A null is
// empty.
std::optional<IdList> read_list_items(std::unique_ptr<Input>& input, ListOf items);

// Lines are given as they arrive, so that a list can come from a co-process.
class ListReader {
 public:
  // "-" is stdin.
  ListReader(const std::string& path, ListOf items) : ListReader{std::make_unique<Input>(path), items} {}
  ListReader(std::unique_ptr<Input> input, ListOf items);

  // The next item that is not blank, valid until the next call. Returns nothing at the end and, with
  // Wait::kNo, if none has arrived.
  std::optional<std::string_view> next(Wait wait = Wait::kYes);
  // The same for a list of row numbers. Comments are skipped, and anything else is refused.
  std::optional<std::uint64_t> next_row(Wait wait = Wait::kYes);

  [[nodiscard]] const std::string& name() const { return name_; }
  // Of the last item, counting from 1.
  [[nodiscard]] std::uint64_t line() const { return lines_ ? lines_->line() : taken_; }
  // For messages: "rows.txt:17".
  [[nodiscard]] std::string place() const { return name_ + ":" + std::to_string(line()); }
  // About how many items there are, where that costs no reading.
  [[nodiscard]] std::optional<std::uint64_t> estimated_count() const;

 private:
  std::string name_;
  std::shared_ptr<const MappedFile> file_;
  std::optional<LineReader> lines_;
  IdList items_;  // Otherwise.
  std::uint64_t taken_ = 0;
};

// A row number, which may have been through a float: "3", "3.0" or "3.000000e+00".
std::optional<std::uint64_t> parse_row_number(std::string_view text);

// For an id that no row has as it is written. On its way into a list an id may be padded, quoted, escaped as
// in TSV or turned into a float. Returns the id that it was, if `is_known` knows one.
//
// Throws if the text is instead several cells of which one is known, since passing over it would leave that
// row in. `place` opens the message.
std::optional<std::string> recover_id(std::string_view text,
                                      const std::function<bool(std::string_view)>& is_known,
                                      const std::string& place);

}  // namespace hrxdb
