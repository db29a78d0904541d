// A buffer that is written once and then read. It starts in memory, and moves to a temporary file
// if it grows.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/descriptor.h"
#include "base/mapped_file.h"
#include "base/row_block.h"

namespace hrxdb {

class SpillBuffer {
 public:
  static constexpr std::size_t kDefaultMemoryBytes = std::size_t{16} << 20;

  explicit SpillBuffer(std::size_t memory_bytes = kDefaultMemoryBytes) : memory_bytes_{memory_bytes} {}

  void write(std::string_view bytes);
  void write(const void* data, std::size_t bytes) { write({static_cast<const char*>(data), bytes}); }
  // Writes the rows without any padding between them.
  void write(const RowBlock& rows);
  [[nodiscard]] std::uint64_t size() const { return spilled_bytes_ + buffer_.size(); }

  // Ends the writing, and returns all the bytes. They are valid as long as this buffer.
  std::span<const std::byte> finish();
  // After finish(): the mapping that holds the bytes, or null if they are in memory.
  [[nodiscard]] const MappedFile* file() const { return mapping_.get(); }
  // After finish(): copies bytes out without adding them to the resident set.
  void copy(std::uint64_t offset, std::size_t bytes, void* destination) const;

 private:
  void spill();

  std::size_t memory_bytes_;
  std::string buffer_;
  Descriptor file_;
  std::uint64_t spilled_bytes_ = 0;
  std::unique_ptr<MappedFile> mapping_;
};

}  // namespace hrxdb
