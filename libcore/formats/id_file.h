// A text file with one id a line. A blank line is a row without an id.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/id_list.h"
#include "base/mapped_file.h"
#include "hrxdb/error.h"

namespace hrxdb {

// A search prints few of the ids, so opening only counts line ends, at the speed of memory. An id is
// found later from the counts.
class IdFile {
 public:
  // Takes whatever open_list() does: pipes, compression, UTF-16, .npy. A space that ends a line is part of
  // its id, and draws a warning.
  explicit IdFile(const std::string& path, const WarningHandler& on_warning = {});

  [[nodiscard]] std::uint64_t lines() const;
  [[nodiscard]] std::uint64_t bytes() const { return text_.size(); }
  // Empty past the last line. Valid as long as this.
  [[nodiscard]] std::string_view operator[](std::uint64_t line) const;

  // Replaces `ids` by those of `count` lines: quicker than looking up each.
  void read(std::uint64_t first_line, std::uint64_t count, IdList& ids) const;

  // Throws unless there is one line for each of the `rows` of `owner`. Blank ones at the end may be spare.
  void expect_count(std::uint64_t rows, const std::string& owner, const std::string& hint = {}) const;

 private:
  // Returns whether any ends in a space or a tab.
  bool count_lines();
  [[nodiscard]] std::string describe_padding() const;
  [[nodiscard]] std::string_view text_from(std::uint64_t line) const;

  std::shared_ptr<const MappedFile> file_;
  std::string_view text_;
  char line_end_ = '\n';
  std::vector<std::uint64_t> ends_before_;  // For each block of the text and for its end: line ends so far.
};

}  // namespace hrxdb
