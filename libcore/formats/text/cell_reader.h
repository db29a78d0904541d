// Splits delimited text, such as CSV or TSV, into records and cells. A record is one line, unless a quoted
// cell holds a line break.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/error.h"
#include "hrxdb/types.h"
#include "io/line_reader.h"

namespace hrxdb {

inline constexpr std::size_t kMaxColumns = std::size_t{2} * kMaxDims;

enum class Escapes : std::uint8_t {
  kQuotes,       // RFC 4180: a quoted cell may hold delimiters, line breaks, and quotes as "" or \".
  kBackslashes,  // PostgreSQL's COPY: \t is a tab, \n a line break, and so on.
  kNone,
};

struct Dialect {
  char delimiter = ',';  // A run of spaces counts as one.
  Escapes escapes = Escapes::kQuotes;
};

// Replaces each `mark` that is followed by letters[i] with meanings[i], and returns the new size of the text.
std::size_t unescape_in_place(std::span<char> text, char mark, std::string_view letters,
                              std::string_view meanings);

// In every dialect, a vector such as [1,2,3] is one cell even without quotes. Blank lines are skipped.
class CellReader {
 public:
  explicit CellReader(std::unique_ptr<Input> input) : lines_{std::move(input)} {}

  // Both start again from the first line. Call try_as() for each dialect to be sampled, and then read_as()
  // once. Until then every line is kept in memory, because a pipe cannot be rewound.
  void try_as(Dialect dialect);
  void read_as(Dialect dialect);

  // Moves to the next record, and returns whether there is one.
  bool next();
  // Valid until the next call. PostgreSQL's null, \N, is an empty cell.
  [[nodiscard]] std::span<const std::string_view> cells() const { return cells_; }
  // Whether the record is nothing but delimiters and quotes.
  [[nodiscard]] bool is_blank() const;
  // Whether the record looks like a comment. A # within quotes does not count.
  [[nodiscard]] bool starts_with_hash() const { return starts_as_comment(trim(record_)); }
  [[nodiscard]] std::uint64_t line() const { return first_line_; }
  [[nodiscard]] std::size_t record_bytes() const { return record_.size(); }
  [[nodiscard]] const std::string& name() const { return lines_.name(); }

 private:
  // A cell's position in record_. It is not a view, because record_ may still grow and move.
  struct CellExtent {
    std::size_t begin = 0;
    std::size_t end = 0;
    char escape = '\0';  // In a quoted cell, the character that escapes a quote. Otherwise 0.
  };

  std::optional<std::string_view> next_line();
  std::size_t take_cell(std::size_t begin);
  std::optional<std::size_t> take_quoted_cell(std::size_t begin);
  [[nodiscard]] bool is_escaped_quote(std::size_t at, char escape) const;
  [[nodiscard]] bool is_stray_quote(std::size_t at) const;
  [[nodiscard]] std::size_t bracketed_end(std::size_t begin) const;
  std::string_view unescape(const CellExtent& extent);
  [[nodiscard]] Error failure(const std::string& problem, std::string hint = {}) const;

  LineReader lines_;
  std::string kept_lines_;
  std::size_t replayed_bytes_ = 0;
  bool keeping_ = true;

  Dialect dialect_;
  std::uint64_t line_ = 0;
  std::uint64_t first_line_ = 0;
  std::string record_;
  std::vector<CellExtent> extents_;
  std::vector<std::string_view> cells_;  // While a record is being split, these are still the previous one's.
};

}  // namespace hrxdb
