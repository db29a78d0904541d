// Writes the header and sections of an .hrx or .hrxi file in one pass, in bounded memory.
#pragma once

#include <cstdint>
#include <deque>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/hrx/layout.h"
#include "hrxdb/types.h"
#include "io/output_file.h"
#include "io/spill_buffer.h"

namespace hrxdb {
class Checksum;
}

namespace hrxdb::hrx {

class ContainerWriter {
 public:
  // Whatever has that name now is left alone until commit().
  ContainerWriter(const std::string& path, const Kind& kind);
  ContainerWriter(const ContainerWriter&) = delete;
  ContainerWriter& operator=(const ContainerWriter&) = delete;
  ~ContainerWriter();

  // A large section goes straight to the file: write() adds to the one that was begun last.
  void begin_section(std::string_view name, Need need);
  void write(const void* data, std::size_t bytes);
  // Both steps, for a section that is at hand.
  template <typename Values>
  void write_section(std::string_view name, const Values& values, Need need = Need::kRequired) {
    begin_section(name, need);
    write(values.data(), std::span{values}.size_bytes());
  }
  // The same, from a spill that is finished.
  void copy_section(std::string_view name, Need need, const SpillBuffer& bytes);

  // Any other section waits in its spill, and follows those in the order of these calls.
  // It may be added and written at any time before finish().
  SpillBuffer& add_section(std::string_view name, Need need);

  // Writes the rest of the file to disk, and returns its header. There is at least one section.
  Header finish(std::uint64_t rows, std::uint32_t dims, DType dtype, std::uint64_t bad_rows);
  // Where the finished file can be opened before it appears.
  [[nodiscard]] std::string unpublished_path() const { return file_.unpublished_path(); }
  // Makes it appear.
  void commit() { file_.commit(); }

 protected:
  void read_first_section(std::uint64_t offset, std::span<std::byte> bytes);
  // While it is the only one: empties it, though its old bytes can be read until they are overwritten.
  void rewind_first_section();

 private:
  struct Pending {
    std::string name;
    Need need;
    SpillBuffer bytes;
  };

  // Writes to the file, and adds the checksum of each page that this completes.
  void put(std::string_view bytes);
  void pad_to(std::uint64_t size);
  void end_section();

  Kind kind_;
  OutputFile file_;
  std::vector<Section> sections_;       // Those in the file so far.
  std::unique_ptr<Checksum> checksum_;  // Of the last one.
  std::deque<Pending> pending_;
  std::string page_;  // The last, until it is whole.
  SpillBuffer page_checksums_;
};

}  // namespace hrxdb::hrx
