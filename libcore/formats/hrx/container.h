// Reads the container format that .hrx and .hrxi files share: a header, then named sections with checksums.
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
  // Reads and verifies only the header. Other pages are verified when they are first read; see MappedFile.
  // Input that cannot be mapped is first copied to a temporary file.
  Container(Input& input, const FileKind& kind);

  [[nodiscard]] const Header& header() const { return header_; }
  [[nodiscard]] std::span<const Section> sections() const { return sections_; }
  // Every view into the file is valid as long as this mapping.
  [[nodiscard]] const std::shared_ptr<const MappedFile>& mapping() const { return file_; }

  // Returns a section's bytes without verifying them, or nothing if there is no such section.
  [[nodiscard]] std::optional<std::span<const std::byte>> find(std::string_view section) const;

  // Refuses a file with a required section that the reader does not know.
  void expect_known(const std::function<bool(std::string_view section)>& is_known) const;
  // Reads the whole file, and throws if any byte of it is not what was written.
  void verify() const;
  // Verifies one section, if the file has it.
  void verify(std::string_view name) const;

  [[nodiscard]] Error damaged(std::string_view what) const;
  [[nodiscard]] Error too_new(std::string_view what) const;

 private:
  void read_header();
  void read_sections();
  void verify(const Section& section) const;
  [[nodiscard]] Error wrong_size(std::string_view bound, std::uint64_t expected) const;

  FileKind kind_;
  std::shared_ptr<const MappedFile> file_;
  Header header_;
  std::vector<Section> sections_;
  bool has_page_table_ = false;
};

Error damaged(std::string_view name, std::string_view what, const FileKind& kind = kCorpusFile);

}  // namespace hrxdb::hrx
