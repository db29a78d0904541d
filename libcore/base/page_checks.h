// Remembers which pages of a mapped file have been compared with their checksums. Each page is checked once,
// by whichever thread first reads it, so a search pays only for what it touches.
#pragma once

#include <atomic>
#include <bit>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace hrxdb {

inline constexpr std::uint64_t kCheckedPageBytes = 4096;

class PageChecks {
 public:
  explicit PageChecks(std::uint64_t file_bytes) : passed_(file_bytes / kCheckedPageBytes / 64 + 1) {}
  PageChecks(const PageChecks&) = delete;
  PageChecks& operator=(const PageChecks&) = delete;
  virtual ~PageChecks() = default;

  [[nodiscard]] bool has_passed(std::uint64_t page) const {
    return (passed_[page / 64].load(std::memory_order_relaxed) >> (page % 64) & 1) != 0;
  }

  // The first page from `page` on that has not passed, or else one at or past `end`.
  [[nodiscard]] std::uint64_t skip_passed(std::uint64_t page, std::uint64_t end) const {
    for (int run = 1; run > 0 && page < end; page += run)
      run = std::countr_one(passed_[page / 64].load(std::memory_order_relaxed) >> (page % 64));
    return page;
  }

  // Checks `count` pages from `first` on, and throws if one is damaged. `bytes` holds them: it is the mapping
  // or a copy.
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

}  // namespace hrxdb
