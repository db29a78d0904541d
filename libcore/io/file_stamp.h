// A file's size, time and identity, recorded so that a job can notice if its input changes while it runs.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hrxdb {

struct FileStamp {
  std::uint64_t inode = 0;
  std::uint64_t bytes = 0;
  std::int64_t seconds = 0;  // The time of the last write.
  std::int64_t nanoseconds = 0;
  // The creation time in nanoseconds, or 0 if unknown. It tells a new file from a deleted one whose
  // inode it reuses.
  std::int64_t birth = 0;

  // Returns nothing unless `path` is a regular file.
  static std::optional<FileStamp> of(const std::string& path);

  // Whether the file may be removed or replaced by a rename. Neither affects a file that is already open.
  enum class Renames : bool { kRefused, kAllowed };
  // Throws if the file at `path` has changed.
  void expect_unchanged(const std::string& path, Renames renames) const;
};

}  // namespace hrxdb
