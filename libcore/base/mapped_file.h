// A read-only memory mapping of a whole file. If the file stores checksums, as an .hrx file does, each page
// is verified the first time that it is read, so a search pays only for the pages that it touches.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/descriptor.h"

namespace hrxdb {

inline constexpr std::uint64_t kCheckedPageBytes = 4096;

// Remembers which pages have passed their check. A subclass knows where the file keeps its checksums.
class PageChecks {
 public:
  explicit PageChecks(std::uint64_t file_bytes) : passed_(file_bytes / kCheckedPageBytes / 64 + 1) {}
  virtual ~PageChecks() = default;

  [[nodiscard]] bool has_passed(std::uint64_t page) const {
    return (passed_[page / 64].load(std::memory_order_relaxed) >> (page % 64) & 1) != 0;
  }

  // Returns the first page from `page` on that has not passed. If there is none, the result is
  // at least `end`.
  [[nodiscard]] std::uint64_t skip_passed(std::uint64_t page, std::uint64_t end) const {
    for (int run = 1; run > 0 && page < end; page += run) {
      run = std::countr_one(passed_[page / 64].load(std::memory_order_relaxed) >> (page % 64));
    }
    return page;
  }

  // Checks `count` pages starting at `first`, and throws if one is damaged. `bytes` points to the first of
  // them, in the mapping or in a copy.
  virtual void check(std::uint64_t first, std::uint64_t count, const std::byte* bytes) = 0;

 protected:
  void pass(std::uint64_t first, std::uint64_t count) {
    for (const std::uint64_t end = first + count; first < end; first = (first / 64 + 1) * 64) {
      const std::uint64_t past_end = end - first < 64 - first % 64 ? ~std::uint64_t{0} << (end % 64) : 0;
      passed_[first / 64].fetch_or(~std::uint64_t{0} << (first % 64) & ~past_end, std::memory_order_relaxed);
    }
  }

 private:
  std::vector<std::atomic<std::uint64_t>> passed_;  // A bit for each page.
};

class MappedFile {
 public:
  explicit MappedFile(const std::string& path);
  // Takes over an open descriptor. `path` is only for messages.
  MappedFile(int descriptor, std::string path);
  // Only reserves the addresses, for a file that is written on demand. check() and copy() call fill() for the
  // bytes that they are given, and that must attach() the file before it first returns.
  using Fill = std::function<void(std::uint64_t offset, std::size_t size)>;
  MappedFile(std::string path, std::size_t size, Fill fill);
  ~MappedFile();

  // Maps a file of the reserved size, and takes over its descriptor.
  void attach(Descriptor file);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] std::span<const std::byte> bytes() const { return bytes_; }

  // Turns checking on. Call it once, before anything else reads the file.
  void set_checks(std::unique_ptr<PageChecks> checks) const { checks_ = std::move(checks); }

  // Call this before reading from the mapping. It throws if the range fails its checksums, and does nothing
  // if the file has none or the range is outside it. It is thread-safe, and fast for pages that have passed.
  void check(const void* data, std::size_t size) const {
    if (checks_ || fill_) check_pages(static_cast<const std::byte*>(data), size);
  }
  // Checks the whole file in parallel.
  void check_all(unsigned threads) const;

  // Copies a part of bytes() with pread, and checks it. For data that is read once this is faster than
  // memcpy, because it sets up no page tables. It also adds nothing to the resident set.
  void copy(std::span<const std::byte> part, void* destination) const;
  void copy_unchecked(std::span<const std::byte> part, void* destination) const;

  // False if the process has so many files open that copy() reads the mapping instead.
  [[nodiscard]] bool is_open() const { return static_cast<bool>(file_); }

  // Drops the mapping's pages from the resident set. They are loaded again if they are touched.
  void release_pages() const;

 private:
  void check_pages(const std::byte* data, std::size_t size) const;
  // Checks the pages in [first, end) that have not passed yet. `bytes` points to page `first`.
  void check_new_pages(std::uint64_t first, std::uint64_t end, const std::byte* bytes) const;

  std::string path_;
  Descriptor file_;
  std::span<const std::byte> bytes_;
  mutable std::unique_ptr<PageChecks> checks_;
  Fill fill_;
};

}  // namespace hrxdb
