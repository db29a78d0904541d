// Locks a file with flock, and tries again if the file was replaced during the wait.
#include "io/file_lock.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>

#include <cerrno>

#include "base/errors.h"
#include "io/file_stamp.h"

namespace hrxdb {

Descriptor lock_file(const std::string& path) {
  while (FileStamp::of(path)) {
    // NFS can lock only a file that is open for writing.
    Descriptor file{::open(path.c_str(), O_WRONLY | O_CLOEXEC)};
    if (!file) throw io_error(path, "write");
    if (::flock(file.get(), LOCK_EX) != 0) {
      if (errno == EINTR) continue;
      break;  // The file system has no locks.
    }
    struct stat held{};
    const auto now = FileStamp::of(path);
    if (::fstat(file.get(), &held) != 0 || (now && now->inode == held.st_ino)) return file;
  }
  return {};
}

}  // namespace hrxdb
