// A whole file, mapped for reading.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>

#include "base/page_checks.h"

namespace hrxdb {

class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  // Takes over an open descriptor. `path` is only for messages.
  MappedFile(int descriptor, std::string path);
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;
  ~MappedFile();

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  // For a file that holds checksums of its own pages. Called once, before anything else reads it.
  void set_checks(std::unique_ptr<PageChecks> checks) const { checks_ = std::move(checks); }

  // Throws if any of these bytes is damaged, as far as the file can tell. Whoever reads the mapping calls it
  // first. Memory outside the mapping passes. Any thread may call it, and it is quick once the pages have
  // passed.
  void check(const void* data, std::size_t size) const {
    if (checks_) check_pages(static_cast<const std::byte*>(data), size);
  }
  // The same for the whole file, on so many threads.
  void check_all(unsigned threads) const;

  // Copies and checks a part of bytes() through the descriptor. For data that is read once this beats memcpy,
  // as it neither builds nor tears down page tables, and it leaves the resident set alone.
  void copy(std::span<const std::byte> part, void* destination) const;
  void copy_unchecked(std::span<const std::byte> part, void* destination) const;

  // Takes the pages touched so far out of the resident set, for a library that reads through the
  // mapping once. They come back if they are touched again.
  void release_pages() const;

 private:
  void check_pages(const std::byte* data, std::size_t size) const;
  // Of the pages from `first` to before `end`, those that have not passed yet. `bytes` holds page `first`
  // onwards.
  void check_new_pages(std::uint64_t first, std::uint64_t end, const std::byte* bytes) const;

  std::string path_;
  int descriptor_;
  std::span<const std::byte> bytes_;
  mutable std::unique_ptr<PageChecks> checks_;
};

}  // namespace hrxdb
