// What .hrx and .hrxi files have in common: a header, then named sections, each with a checksum.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "base/mapped_file.h"
#include "formats/hrx/layout.h"
#include "hrxdb/error.h"
#include "io/input.h"

namespace hrxdb::hrx {

class Container {
 public:
  // Reads and checks only the header; the mapping checks the rest as it is read. Input that cannot be mapped
  // is first copied to a temporary file.
  Container(Input& input, const Kind& kind);

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] std::span<const Section> sections() const { return sections_; }
  // All views of the file are valid as long as this.
  [[nodiscard]] const std::shared_ptr<const MappedFile>& mapping() const { return file_; }

  // The section's bytes, which have not been checked.
  [[nodiscard]] std::optional<std::span<const std::byte>> find(std::string_view section) const;

  // Refuses a file with a required section that the reader does not know.
  void expect_known(const std::function<bool(std::string_view section)>& is_known) const;
  // Reads the whole file, and throws if any byte of it is not what was written.
  void verify() const;
  // The same for one section, if the file has it.
  void verify(std::string_view name) const;

  [[nodiscard]] Error damaged(std::string_view what) const;
  [[nodiscard]] Error too_new(std::string_view what) const;

 private:
  void read_header();
  void read_sections();
  void verify(const Section& section) const;
  [[nodiscard]] Error wrong_size(std::string_view bound, std::uint64_t expected) const;

  Kind kind_;
  std::shared_ptr<const MappedFile> file_;
  Header header_;
  std::vector<Section> sections_;
  bool has_page_table_ = false;
};

Error damaged(std::string_view name, std::string_view what, const Kind& kind = kCorpusFile);

}  // namespace hrxdb::hrx
