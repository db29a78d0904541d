// Writes the header and sections of an .hrx or .hrxi file in one pass, in bounded memory.
#pragma once

#include <cstdint>
#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/checksum.h"
#include "formats/hrx/layout.h"
#include "hrxdb/types.h"
#include "io/output_file.h"
#include "io/spill_buffer.h"

namespace hrxdb::hrx {

class ContainerWriter {
 public:
  // An existing file at `path` is left alone until commit().
  ContainerWriter(const std::string& path, const FileKind& kind);

  // Starts a section that goes straight to the file. write() appends to it until the next one starts.
  void begin_section(std::string_view name, Need need);
  void write(const void* data, std::size_t bytes);
  // Writes a whole section from memory.
  template <typename Values>
  void write_section(std::string_view name, const Values& values, Need need = Need::kRequired) {
    begin_section(name, need);
    write(values.data(), std::span{values}.size_bytes());
  }
  // Writes a whole section from a SpillBuffer on which finish() has been called.
  void copy_section(std::string_view name, Need need, const SpillBuffer& bytes);

  // Adds a section that can be filled while others are being written. Its bytes wait in the returned buffer,
  // and finish() writes such sections in the order in which they were added.
  SpillBuffer& add_section(std::string_view name, Need need);

  // Writes the rest of the file to disk, and returns its header. The file must have at least one section.
  Header finish(std::uint64_t rows, std::uint32_t dims, DType dtype, std::uint64_t bad_rows);
  // A path at which the finished file can be opened before commit().
  [[nodiscard]] std::string unpublished_path() const { return file_.unpublished_path(); }
  // Moves the file to its final path.
  void commit() { file_.commit(); }

 protected:
  void read_first_section(std::uint64_t offset, std::span<std::byte> bytes);
  // Empties the first section, which must be the only one. Its old bytes can be read until
  // they are overwritten.
  void rewind_first_section();

 private:
  struct PendingSection {
    std::string name;
    Need need;
    SpillBuffer bytes;
  };

  // Writes to the file, and adds the checksum of each page that this completes.
  void put(std::string_view bytes);
  void end_section();

  FileKind kind_;
  OutputFile file_;
  std::vector<Section> sections_;  // The sections written so far.
  Checksum checksum_;              // The checksum of the section being written.
  std::deque<PendingSection> pending_;
  std::string page_;  // The bytes of the last page, until it is full.
  SpillBuffer page_checksums_;
};

}  // namespace hrxdb::hrx
