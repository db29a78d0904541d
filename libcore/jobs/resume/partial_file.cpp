// Locks, verifies and names the partial output files.
#include "jobs/resume/partial_file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include <algorithm>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "jobs/resume/checkpoint.h"

namespace hrxdb {
namespace {

constexpr std::size_t kBlockBytes = 256 << 10;

// On a file system that has no locks, this succeeds.
bool lock(int file) { return ::flock(file, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK; }

Descriptor open_for_update(const std::string& path) {
  return Descriptor{::open(path.c_str(), O_RDWR | O_CLOEXEC)};
}

Error in_use(const std::string& path) {
  return data_error(path + ": another run is still writing this file",
                    "wait for it, or give `output` another name");
}

}  // namespace

PartialFile::PartialFile(const std::string& path, OutputFile::Content content, std::uint64_t header_bytes,
                         const CheckpointFile::Prefix* saved)
    : path_{path}, partial_path_{Checkpoint::partial_path(path)}, header_bytes_{header_bytes} {
  Descriptor partial = open_for_update(partial_path_);
  if (partial && !lock(partial.get())) throw in_use(path_);
  if (saved == nullptr || !partial) file_ = std::make_shared<OutputFile>(path_, content);
  if (saved == nullptr) return;

  // A run that was killed at its very end may already have renamed the file to its final name.
  is_named_ = static_cast<bool>(partial);
  if (!is_named_) partial = Descriptor{::open(path_.c_str(), O_RDONLY | O_CLOEXEC)};
  const bool long_enough =
      partial && std::cmp_greater_equal(::lseek(partial.get(), 0, SEEK_END), saved->bytes);
  if (long_enough) read_up_to(partial.get(), saved->bytes, file_.get());
  if (!long_enough || checksum_.value() != saved->checksum) {
    throw cannot_resume(partial_path_, is_named_ ? "it has been changed or cut short" : "it is missing");
  }
  if (is_named_) {
    file_ = std::make_shared<OutputFile>(
        path_, OutputFile::UnfinishedFile{partial_path_, std::move(partial), saved->bytes});
  }
}

CheckpointFile::Prefix PartialFile::keep(std::uint64_t bytes) {
  if (!is_named_) {
    if (!remove()) throw in_use(path_);
    lock(file_->descriptor());
    file_->keep_as(partial_path_);
    is_named_ = true;
  }
  read_up_to(file_->descriptor(), bytes);
  if (::fsync(file_->descriptor()) != 0 && errno != EINVAL) throw io_error(path_, "write");
  return {bytes, checksum_.value()};
}

bool PartialFile::remove() {
  const Descriptor partial = open_for_update(partial_path_);
  if (partial && !lock(partial.get()) && !(is_named_ && file_->descriptor() >= 0)) return false;
  ::unlink(partial_path_.c_str());
  return true;
}

void PartialFile::read_up_to(int source, std::uint64_t end, OutputFile* copy) {
  std::vector<std::byte> block(kBlockBytes);
  while (read_bytes_ < end) {
    const bool in_header = read_bytes_ < header_bytes_;
    const std::size_t count =
        std::min(kBlockBytes, (in_header ? std::min(header_bytes_, end) : end) - read_bytes_);
    read_all_at(source, read_bytes_, std::span{block}.first(count), partial_path_);
    if (!in_header) checksum_.add(block.data(), count);
    if (copy != nullptr) copy->write(block.data(), count);
    read_bytes_ += count;
  }
}

}  // namespace hrxdb
