// A file with an id for each row. In text a blank line is a row without an id, and space at the end of a line
// is no part of one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/id_list.h"
#include "base/mapped_file.h"

namespace hrxdb {

// A search prints few of the ids, so opening only counts line ends, at the speed of memory. An id is
// found later from the counts.
class IdFile {
 public:
  // Takes any form of list_file.h.
  explicit IdFile(const std::string& path);

  [[nodiscard]] std::uint64_t lines() const;
  [[nodiscard]] std::uint64_t bytes() const { return items_ ? items_->view().bytes.size() : text_.size(); }
  // Empty past the last line. Valid as long as this.
  [[nodiscard]] std::string_view operator[](std::uint64_t line) const;

  // Replaces `ids` by those of `count` lines: quicker than looking up each.
  void read(std::uint64_t first_line, std::uint64_t count, IdList& ids) const;

  // Throws unless there is one line for each of the `rows` of `owner`. Blank ones at the end may be spare.
  void expect_count(std::uint64_t rows, const std::string& owner, const std::string& hint = {}) const;

 private:
  void count_lines();
  [[nodiscard]] std::string_view text_from(std::uint64_t line) const;

  std::string name_;
  std::optional<IdList> items_;  // If the file is not lines of text.
  std::shared_ptr<const MappedFile> file_;
  std::string_view text_;
  char line_end_ = '\n';
  std::vector<std::uint64_t> ends_before_;  // For each block of the text and for its end: line ends so far.
};

}  // namespace hrxdb
