// Moves a SpillBuffer's bytes to a temporary file, and maps that file for reading.
#include "io/spill_buffer.h"

#include "base/errors.h"

namespace hrxdb {
namespace {

constexpr std::size_t kWriteBytes = std::size_t{1} << 18;

}  // namespace

void SpillBuffer::write(std::string_view bytes) {
  if (buffer_.size() + bytes.size() > (file_ ? kWriteBytes : memory_bytes_)) spill();
  buffer_ += bytes;
}

void SpillBuffer::write(const RowBlock& rows) {
  rows.for_each_run([&](const std::byte* data, std::size_t bytes) { write(data, bytes); });
}

void SpillBuffer::spill() {
  const bool first = !file_;
  if (first) file_ = open_temporary_file();
  try {
    write_all(file_.get(), buffer_, temporary_folder());
  } catch (const Error& error) {
    throw Error{error.kind(), error.what(), "set TMPDIR to a folder with more room", error.error_number()};
  }
  spilled_bytes_ += buffer_.size();
  buffer_.clear();
  if (first) buffer_.shrink_to_fit();
}

std::span<const std::byte> SpillBuffer::finish() {
  if (file_) {
    spill();
    buffer_.shrink_to_fit();
    mapping_ = std::make_unique<MappedFile>(file_.release(), temporary_folder());
  }
  return mapping_ ? mapping_->bytes() : std::as_bytes(std::span{buffer_});
}

void SpillBuffer::copy(std::uint64_t offset, std::size_t bytes, void* destination) const {
  if (mapping_) {
    mapping_->copy(mapping_->bytes().subspan(offset, bytes), destination);
  } else {
    buffer_.copy(static_cast<char*>(destination), bytes, offset);
  }
}

}  // namespace hrxdb
