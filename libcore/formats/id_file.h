// The file that the `ids` option names, with one id for each row. In a text file, a blank line is a row
// without an id, and trailing white space is dropped.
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

// A search prints only a few ids, so a text file is not parsed when it is opened. Instead the line endings in
// each small block are counted, and a lookup uses those counts to find the block to scan.
class IdFile {
 public:
  // Accepts every format that list_file.h describes.
  explicit IdFile(const std::string& path);

  [[nodiscard]] std::uint64_t lines() const;
  [[nodiscard]] std::uint64_t bytes() const { return items_ ? items_->view().bytes.size() : text_.size(); }
  // The id is empty past the last line. It is valid as long as this object.
  [[nodiscard]] std::string_view operator[](std::uint64_t line) const;

  // Replaces `ids` by those of `count` consecutive lines. This is faster than looking up each one.
  void read(std::uint64_t first_line, std::uint64_t count, IdList& ids) const;

  // Throws unless there are `rows` lines, ignoring extra blank ones at the end. `owner` names the corpus.
  void expect_count(std::uint64_t rows, const std::string& owner, const std::string& hint = {}) const;

 private:
  [[nodiscard]] std::string_view text_from(std::uint64_t line) const;

  std::string name_;
  std::optional<IdList> items_;  // Set if the file is not plain lines of text.
  std::shared_ptr<const MappedFile> file_;
  std::string_view text_;
  char line_end_ = '\n';
  std::vector<std::uint64_t> ends_before_;  // The number of line endings before each block, then the total.
};

}  // namespace hrxdb
