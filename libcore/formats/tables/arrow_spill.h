// A memory pool that keeps Arrow's record batches out of the resident set.
//
// Arrow decompresses a whole batch at once, and pandas writes 65,536 rows per batch, which is 800 MB at 1,536
// doubles per row. So beyond a small allowance, buffers are mapped temporary files whose pages
// are dropped often.
#pragma once

#include <arrow/memory_pool.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/descriptor.h"
#include "base/errors.h"
#include "base/mapped_file.h"

namespace hrxdb {

class SpillingPool final : public arrow::ProxyMemoryPool {
 public:
  // The pool is never destroyed, because it must outlive every batch and its own thread.
  static SpillingPool& instance() {
    static auto* const pool = new SpillingPool;
    return *pool;
  }

  // The file from which a batch is about to be decompressed, or null. Its pages are dropped too.
  void set_source(const std::shared_ptr<const MappedFile>& source) {
    const std::lock_guard lock{mutex_};
    source_ = source;
  }

  arrow::Status Allocate(std::int64_t bytes, std::int64_t alignment, std::uint8_t** out) override {
    if (bytes < kSmallBytes || bytes <= kAllowanceBytes - bytes_allocated()) {
      return ProxyMemoryPool::Allocate(bytes, alignment, out);
    }
    const std::lock_guard lock{mutex_};
    try {
      if (!is_releasing_) std::thread{&SpillingPool::release_pages, this}.detach();
      is_releasing_ = true;
      *out = map_temporary_file(static_cast<std::size_t>(bytes));
    } catch (const std::exception& error) {
      return arrow::Status::IOError(error.what());
    }
    spilled_[*out] = bytes;
    return arrow::Status::OK();
  }

  arrow::Status Reallocate(std::int64_t old_bytes, std::int64_t bytes, std::int64_t alignment,
                           std::uint8_t** buffer) override {
    std::uint8_t* moved = nullptr;
    ARROW_RETURN_NOT_OK(Allocate(bytes, alignment, &moved));
    std::copy_n(*buffer, std::min(old_bytes, bytes), moved);
    Free(*buffer, old_bytes, alignment);
    *buffer = moved;
    return arrow::Status::OK();
  }

  void Free(std::uint8_t* buffer, std::int64_t bytes, std::int64_t alignment) override {
    const std::lock_guard lock{mutex_};
    if (spilled_.erase(buffer) == 0) {
      ProxyMemoryPool::Free(buffer, bytes, alignment);
    } else {
      ::munmap(buffer, bytes);
    }
  }

 private:
  static constexpr std::int64_t kSmallBytes = 16 << 10;
  static constexpr std::int64_t kAllowanceBytes = 32 << 20;

  SpillingPool() : ProxyMemoryPool{arrow::system_memory_pool()} {}

  // Drops pages every few milliseconds, for as long as any buffer is spilled. Their contents stay in the
  // files. This needs a thread of its own, because Arrow fills a whole buffer in one call.
  void release_pages() {
    for (;; std::this_thread::sleep_for(std::chrono::milliseconds{5})) {
      const std::lock_guard lock{mutex_};
      is_releasing_ = !spilled_.empty();
      if (!is_releasing_) return;
      for (const auto& [buffer, bytes] : spilled_) ::madvise(buffer, bytes, MADV_DONTNEED);
      if (const auto source = source_.lock()) source->release_pages();
    }
  }

  // The size comes from the input and may be false, so the file is sparse until it is written.
  static std::uint8_t* map_temporary_file(std::size_t bytes) {
    const Descriptor file = open_temporary_file();
    struct statvfs disk{};
    if (::fstatvfs(file.get(), &disk) == 0 && bytes > disk.f_bavail * disk.f_frsize) {
      throw io_error(temporary_folder(), "hold a record batch", ENOSPC);
    }
    void* memory = ::ftruncate(file.get(), static_cast<off_t>(bytes)) == 0
                       ? ::mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, file.get(), 0)
                       : MAP_FAILED;
    if (memory == MAP_FAILED) throw io_error(temporary_folder(), "hold a record batch");
    return static_cast<std::uint8_t*>(memory);
  }

  std::mutex mutex_;
  std::map<std::uint8_t*, std::int64_t> spilled_;
  std::weak_ptr<const MappedFile> source_;
  bool is_releasing_ = false;  // Whether a thread is running release_pages().
};

}  // namespace hrxdb
