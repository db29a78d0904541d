// Counts the lines of an id file in parallel, and finds a line by its number.
#include "formats/id_file.h"

#include <fmt/core.h>

#include <algorithm>
#include <numeric>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "formats/list_file.h"

namespace hrxdb {
namespace {

// A block's count fits in one byte, so the compiler can vectorise the counting with 8-bit lanes.
constexpr std::size_t kBlockBytes = 192;
constexpr std::size_t kBlocksPerRead = 1024;
constexpr std::size_t kBlocksPerTask = 16 * kBlocksPerRead;

std::uint8_t count_line_ends(const char* block, char line_end) {
  std::uint8_t count = 0;
  for (std::size_t i = 0; i < kBlockBytes; ++i) count += block[i] == line_end ? 1 : 0;
  return count;
}

std::string_view take_line(std::string_view& text, char line_end) {
  std::string_view line = text.substr(0, text.find(line_end));
  text.remove_prefix(std::min(line.size() + 1, text.size()));
  while (!line.empty() && is_blank(line.back())) line.remove_suffix(1);
  return line;
}

}  // namespace

IdFile::IdFile(const std::string& path) {
  auto input = std::make_unique<Input>(path);
  name_ = input->name();
  items_ = read_list_items(input, ListOf::kIds);
  if (items_) return;
  const std::size_t mark_bytes = input->mapping() ? input->offset() : 0;
  file_ = input->mapping() ? input->mapping() : input->map_rest();
  text_ = as_chars(file_->bytes().subspan(mark_bytes));
  if (text_.find('\n') == std::string_view::npos) line_end_ = '\r';  // Old Excel for Mac ends lines with CR.

  const std::size_t blocks = (text_.size() + kBlockBytes - 1) / kBlockBytes;
  ends_before_.resize(blocks + 1);
  Parallel{}.for_each_slice(blocks, kBlocksPerTask, [&](Slice task, unsigned) {
    std::vector<char> buffer(std::min(blocks, kBlocksPerRead) * kBlockBytes);
    for (std::size_t first = task.begin; first < task.end; first += kBlocksPerRead) {
      const std::string_view part = text_.substr(first * kBlockBytes, buffer.size());
      file_->copy(std::as_bytes(std::span{part}), buffer.data());
      std::ranges::fill(std::span{buffer}.subspan(part.size()), '\0');
      for (std::size_t i = 0; i < kBlocksPerRead && first + i < blocks; ++i) {
        ends_before_[first + i + 1] = count_line_ends(&buffer[i * kBlockBytes], line_end_);
      }
    }
  });
  std::partial_sum(ends_before_.begin(), ends_before_.end(), ends_before_.begin());
}

std::uint64_t IdFile::lines() const {
  if (items_) return items_->size();
  return ends_before_.back() + (text_.empty() || text_.ends_with(line_end_) ? 0 : 1);
}

std::string_view IdFile::text_from(std::uint64_t line) const {
  if (line == 0) return text_;
  if (line > ends_before_.back()) return {};
  // Find the block in which the previous line ends.
  const std::size_t block = std::ranges::lower_bound(ends_before_, line) - ends_before_.begin() - 1;
  std::string_view rest = text_.substr(block * kBlockBytes);
  for (std::uint64_t i = ends_before_[block]; i < line; ++i) take_line(rest, line_end_);
  return rest;
}

std::string_view IdFile::operator[](std::uint64_t line) const {
  if (items_) return (*items_)[line];
  std::string_view rest = text_from(line);
  return take_line(rest, line_end_);
}

void IdFile::read(std::uint64_t first_line, std::uint64_t count, IdList& ids) const {
  ids.clear();
  std::string_view rest = items_ ? "" : text_from(first_line);
  for (std::uint64_t i = 0; i < count; ++i) {
    ids.set(i, items_ ? (*items_)[first_line + i] : take_line(rest, line_end_));
  }
}

void IdFile::expect_count(std::uint64_t rows, const std::string& owner, const std::string& hint) const {
  std::uint64_t needed = lines();
  while (needed > rows && trim((*this)[needed - 1]).empty()) --needed;
  if (needed == rows) return;
  throw data_error(
      fmt::format("{}: found {} ids, but {} has {} rows", name_, needed, owner, rows),
      needed == rows + 1
          ? "only a .csv or .tsv file may have a header, such as id; a blank line counts as a row"
          : hint);
}

}  // namespace hrxdb
