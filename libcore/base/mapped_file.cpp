#include "base/mapped_file.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <utility>

#include "base/descriptor.h"
#include "base/errors.h"

namespace hrxdb {
namespace {

// A corpus may have more files than a process may keep open. So mappings keep only descriptors with low
// numbers, and leave at least half of the limit to the rest of the program.
bool is_spare(int descriptor) {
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

MappedFile::MappedFile(int descriptor, std::string path) : path_{std::move(path)}, descriptor_{descriptor} {
  const auto fail = [&] {
    const int reason = errno;
    ::close(descriptor_);
    return io_error(path_, "map", reason);
  };
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) throw fail();
  const auto size = static_cast<std::size_t>(status.st_size);
  if (size == 0) return;
  const void* data = ::mmap(nullptr, size, PROT_READ, MAP_SHARED, descriptor_, 0);
  if (data == MAP_FAILED) throw fail();
  bytes_ = {static_cast<const std::byte*>(data), size};
  if (!is_spare(descriptor_)) ::close(std::exchange(descriptor_, -1));
}

MappedFile::~MappedFile() {
  if (!bytes_.empty()) ::munmap(const_cast<std::byte*>(bytes_.data()), bytes_.size());
  if (descriptor_ >= 0) ::close(descriptor_);
}

void MappedFile::release_pages() const {
  ::madvise(const_cast<std::byte*>(bytes_.data()), bytes_.size(), MADV_DONTNEED);
}

void MappedFile::copy(std::span<const std::byte> part, void* destination) const {
  if (descriptor_ < 0) {
    std::ranges::copy(part, static_cast<std::byte*>(destination));
    return;
  }
  read_all_at(descriptor_, static_cast<std::uint64_t>(part.data() - bytes_.data()),
              {static_cast<std::byte*>(destination), part.size()}, path_);
}

}  // namespace hrxdb
