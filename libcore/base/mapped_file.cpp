// Maps a file, copies from it, and passes the pages that are read to its PageChecks.
#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <functional>
#include <utility>

#include "base/errors.h"
#include "base/thread_pool.h"

namespace hrxdb {
namespace {

// A corpus may have more files than a process may keep open. So mappings keep only descriptors with low
// numbers, and leave at least half of the limit to the rest of the program.
bool may_stay_open(int descriptor) {
  constexpr long kMostKept = 512;
  return descriptor < std::min(::sysconf(_SC_OPEN_MAX) / 2, kMostKept);
}

int open_for_reading(const std::string& path) {
  const int descriptor = ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
  if (descriptor < 0) throw io_error(path, "open");
  return descriptor;
}

}  // namespace

MappedFile::MappedFile(const std::string& path) : MappedFile{open_for_reading(path), path} {}

MappedFile::MappedFile(int descriptor, std::string path) : path_{std::move(path)}, file_{descriptor} {
  struct stat status{};
  if (::fstat(descriptor, &status) != 0) throw io_error(path_, "map");
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return;
  const void* data = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor, 0);
  if (data == MAP_FAILED) throw io_error(path_, "map");
  bytes_ = {static_cast<const std::byte*>(data), size};
  if (!may_stay_open(descriptor)) file_ = {};
}

MappedFile::MappedFile(std::string path, std::size_t size, Fill fill)
    : path_{std::move(path)}, fill_{std::move(fill)} {
  const void* data = ::mmap(nullptr, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (data == MAP_FAILED) throw io_error(path_, "map");
  bytes_ = {static_cast<const std::byte*>(data), size};
}

void MappedFile::attach(Descriptor file) {
  auto* const address = const_cast<std::byte*>(bytes_.data());
  if (::mmap(address, bytes_.size(), PROT_READ, MAP_SHARED | MAP_FIXED, file.get(), 0) == MAP_FAILED) {
    throw io_error(path_, "map");
  }
  file_ = std::move(file);
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
}

void MappedFile::release_pages() const {
  ::madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

void MappedFile::check_pages(const std::byte* data, std::size_t size) const {
  if (size == 0 || std::less{}(data, bytes_.data()) || !std::less{}(data, bytes_.data() + bytes_.size())) {
    return;
  }
  const auto offset = static_cast<std::uint64_t>(data - bytes_.data());
  if (fill_) return fill_(offset, size);
  const std::uint64_t first = offset / kCheckedPageBytes;
  check_new_pages(first, (offset + size - 1) / kCheckedPageBytes + 1, &bytes_[first * kCheckedPageBytes]);
}

void MappedFile::check_new_pages(std::uint64_t first, std::uint64_t end, const std::byte* bytes) const {
  for (std::uint64_t page = checks_->skip_passed(first, end); page < end;
       page = checks_->skip_passed(page, end)) {
    const std::uint64_t start = page++;
    while (page < end && !checks_->has_passed(page)) ++page;
    checks_->check(start, page - start, bytes + (start - first) * kCheckedPageBytes);
  }
}

void MappedFile::check_all(unsigned threads) const {
  constexpr std::size_t kTaskBytes = 1 << 20;
  Parallel{threads}.for_each_slice(bytes_.size(), kTaskBytes,
                                   [&](Slice part, unsigned) { check(&bytes_[part.begin], part.size()); });
}

// Pages are checked in the copy, so that the mapping is never touched. If only part of an unchecked page is
// wanted, the whole page is read.
void MappedFile::copy(std::span<const std::byte> part, void* destination) const {
  if (fill_) check_pages(part.data(), part.size());
  auto* out = static_cast<std::byte*>(destination);
  while (checks_ && !part.empty()) {
    const auto offset = static_cast<std::uint64_t>(part.data() - bytes_.data());
    const std::uint64_t page = offset / kCheckedPageBytes;
    const std::size_t skipped = offset % kCheckedPageBytes;
    std::size_t size = std::min(part.size(), kCheckedPageBytes - skipped);
    if (size == kCheckedPageBytes) {
      size = part.size() / kCheckedPageBytes * kCheckedPageBytes;
      copy_unchecked(part.first(size), out);
      check_new_pages(page, page + size / kCheckedPageBytes, out);
    } else if (checks_->has_passed(page)) {
      copy_unchecked(part.first(size), out);
    } else {
      std::array<std::byte, kCheckedPageBytes> whole;
      const std::span rest = bytes_.subspan(offset - skipped);
      copy_unchecked(rest.first(std::min(whole.size(), rest.size())), whole.data());
      checks_->check(page, 1, whole.data());
      std::copy_n(&whole[skipped], size, out);
    }
    part = part.subspan(size);
    out += size;
  }
  copy_unchecked(part, out);
}

void MappedFile::copy_unchecked(std::span<const std::byte> part, void* destination) const {
  if (part.empty()) return;
  if (!file_) {
    std::ranges::copy(part, static_cast<std::byte*>(destination));
    return;
  }
  read_all_at(file_.get(), static_cast<std::uint64_t>(part.data() - bytes_.data()),
              {static_cast<std::byte*>(destination), part.size()}, path_);
}

}  // namespace hrxdb
