// Takes a FileStamp with statx, and words the error for a file that has changed.
#include "io/file_stamp.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <tuple>

#include "base/errors.h"

namespace hrxdb {

std::optional<FileStamp> FileStamp::of(const std::string& path) {
  struct statx status{};
  if (path == "-" || ::statx(AT_FDCWD, path.c_str(), 0, STATX_BASIC_STATS | STATX_BTIME, &status) != 0 ||
      !S_ISREG(status.stx_mode)) {
    return std::nullopt;
  }
  return FileStamp{status.stx_ino, status.stx_size, status.stx_mtime.tv_sec, status.stx_mtime.tv_nsec,
                   status.stx_btime.tv_sec * 1'000'000'000 + status.stx_btime.tv_nsec};
}

void FileStamp::expect_unchanged(const std::string& path, Renames renames) const {
  const std::optional<FileStamp> now = of(path);
  // The inode is left out, because some network file systems do not keep inode numbers stable.
  const auto version = [](const FileStamp& s) { return std::tuple{s.bytes, s.seconds, s.nanoseconds}; };
  if (now && version(*now) == version(*this)) return;
  const bool is_gone = !now || now->inode != inode || now->birth != birth;
  if (is_gone && renames == Renames::kAllowed) return;
  const char* change = now && now->bytes < bytes ? "cut short" : "rewritten";
  if (is_gone) change = now ? "replaced" : "removed";
  throw data_error(fmt::format("{}: the file was {} while the job was running", path, change),
                   "a job's inputs must stay as they are until it ends");
}

}  // namespace hrxdb
