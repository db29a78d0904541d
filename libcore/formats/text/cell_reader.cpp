// Splits records into cells. It tolerates the common departures from RFC 4180, such as Spark's \" and the
// unquoted quotes in TSV.
#include "formats/text/cell_reader.h"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>

#include "base/errors.h"

namespace hrxdb {
namespace {

constexpr const char* kQuoteHint = "double each quote inside a quoted cell";

}  // namespace

std::size_t unescape_in_place(std::span<char> text, char mark, std::string_view letters,
                              std::string_view meanings) {
  std::size_t size = 0;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const std::size_t escape =
        text[at] == mark && at + 1 < text.size() ? letters.find(text[at + 1]) : std::string_view::npos;
    text[size++] = escape == std::string_view::npos ? text[at] : meanings[escape];
    if (escape != std::string_view::npos) ++at;
  }
  return size;
}

void CellReader::try_as(Dialect dialect) {
  dialect_ = dialect;
  replayed_bytes_ = 0;
  line_ = 0;
  cells_.clear();
}

void CellReader::read_as(Dialect dialect) {
  try_as(dialect);
  keeping_ = false;
}

std::optional<std::string_view> CellReader::next_line() {
  ++line_;
  if (replayed_bytes_ == kept_lines_.size()) {
    const auto line = lines_.next();
    if (!line || !keeping_) return line;
    if (kept_lines_.size() > 2 * kMaxLineBytes) throw data_error(name() + ": found no table to read");
    (kept_lines_ += *line) += '\n';
  }
  const std::string_view rest = std::string_view{kept_lines_}.substr(replayed_bytes_);
  const std::string_view line = rest.substr(0, rest.find('\n'));
  replayed_bytes_ += line.size() + 1;
  return line;
}

bool CellReader::next() {
  std::optional<std::string_view> line;
  do {
    line = next_line();
    if (!line) return false;
  } while (trim(*line).empty());
  first_line_ = line_;
  record_ = dialect_.delimiter == ' ' ? trim(*line) : *line;

  extents_.clear();
  for (std::size_t at = 0; at <= record_.size(); at = take_cell(at) + 1) {
    if (extents_.size() == kMaxColumns) {
      throw failure(fmt::format("there are more than {} columns", kMaxColumns));
    }
  }
  cells_.clear();
  for (const CellExtent& extent : extents_) cells_.push_back(unescape(extent));
  return true;
}

bool CellReader::is_blank() const {
  return std::ranges::all_of(extents_, [](const CellExtent& extent) { return extent.begin == extent.end; });
}

// Records the cell that starts at `begin`, and returns the position of its delimiter or of the record's end.
std::size_t CellReader::take_cell(std::size_t begin) {
  const bool pads = dialect_.escapes != Escapes::kBackslashes;
  while (pads && record_[begin] == ' ') ++begin;
  if (dialect_.escapes == Escapes::kQuotes && record_[begin] == '"' && !is_stray_quote(begin)) {
    if (const auto end = take_quoted_cell(begin)) return *end;
  }
  const std::size_t end = std::min(record_.find(dialect_.delimiter, bracketed_end(begin)), record_.size());
  std::size_t last = end;
  while (pads && last > begin && record_[last - 1] == ' ') --last;
  extents_.push_back({begin, last});
  return end;
}

// Returns nothing if the quote turns out to be part of the text, as in `"Hi" she said`.
std::optional<std::size_t> CellReader::take_quoted_cell(std::size_t begin) {
  const std::size_t first_line_bytes = record_.size();
  std::size_t close = begin + 1;
  char escape = '"';
  while (true) {
    close = std::min(record_.find('"', close), record_.size());
    if (close < record_.size() && is_escaped_quote(close, escape)) {
      escape = '\\';
      ++close;
    } else if (close < record_.size()) {
      if (record_[close + 1] != '"') break;
      close += 2;
    } else if (const auto line = record_.size() <= kMaxLineBytes ? next_line() : std::nullopt) {
      (record_ += '\n') += *line;
    } else {
      throw failure("a quoted cell starts here and does not end", kQuoteHint);
    }
  }
  const std::size_t end = std::min(record_.find_first_not_of(' ', close + 1), record_.size());
  if (end < record_.size() && record_[end] != dialect_.delimiter) {
    if (close < first_line_bytes) return std::nullopt;
    throw failure(fmt::format("a quoted cell starts here and ends within a cell on line {}", line_),
                  kQuoteHint);
  }
  extents_.push_back({begin + 1, close, escape});
  return end;
}

// Spark escapes a quote with a backslash, but in RFC 4180 a backslash is ordinary text. So a cell's first \"
// is taken as an escape only if that quote could neither close the cell nor be the first of a pair.
bool CellReader::is_escaped_quote(std::size_t at, char escape) const {
  const std::size_t backslashes = at - 1 - record_.find_last_not_of('\\', at - 1);
  if (backslashes % 2 == 0) return false;
  const std::size_t next = record_.find_first_not_of(' ', at + 1);
  return escape == '\\' ||
         (next != std::string_view::npos && record_[next] != dialect_.delimiter && record_[at + 1] != '"');
}

// Many programs write TSV without quoting, so a cell may start with a quote that never closes. The quote is
// taken as plain text if the line then has as many cells as the previous one.
bool CellReader::is_stray_quote(std::size_t at) const {
  if (dialect_.delimiter != '\t') return false;
  const std::string_view rest = std::string_view{record_}.substr(at);
  const std::string_view cell = rest.substr(0, rest.find('\t'));
  if (cell.size() > 1 && (cell.back() == '"' || cell.size() == rest.size())) return false;
  const std::size_t width = extents_.size() + 1 + std::ranges::count(rest, '\t');
  return width == cells_.size() || cells_.empty();
}

// If a vector such as [1,2] or {1,2} starts at `begin`, returns where it closes. Otherwise returns `begin`.
std::size_t CellReader::bracketed_end(std::size_t begin) const {
  if (dialect_.delimiter == '\t' || (record_[begin] != '[' && record_[begin] != '{')) return begin;
  const std::size_t end = begin + 1 + std::strspn(&record_[begin + 1], "0123456789.,; eE+-nNaifI");
  return record_[end] == (record_[begin] == '[' ? ']' : '}') ? end : begin;
}

std::string_view CellReader::unescape(const CellExtent& extent) {
  char* const first = record_.data() + extent.begin;
  const std::string_view cell{first, extent.end - extent.begin};
  const bool is_quoted = extent.escape != '\0';
  if (!is_quoted && cell == "\\N") return {};
  if (!is_quoted && dialect_.escapes != Escapes::kBackslashes) return cell;
  const char mark = is_quoted ? extent.escape : '\\';
  if (cell.find(mark) == std::string_view::npos) return cell;

  const std::string_view letters = !is_quoted ? "\\bfnrtv" : mark == '"' ? "\"" : "\"\\";
  const std::string_view meanings = is_quoted ? letters : "\\\b\f\n\r\t\v";
  return {first, unescape_in_place({first, cell.size()}, mark, letters, meanings)};
}

Error CellReader::failure(const std::string& problem, std::string hint) const {
  return data_error(fmt::format("{}:{}: {}", name(), first_line_, problem), std::move(hint));
}

}  // namespace hrxdb
