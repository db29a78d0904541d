// Tells whether a file has been written to since it was first looked at.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace hrxdb {

struct FileStamp {
  std::uint64_t inode = 0;
  std::uint64_t bytes = 0;
  std::int64_t seconds = 0;  // Of the last write.
  std::int64_t nanoseconds = 0;
  std::int64_t birth = 0;  // In nanoseconds, or 0 if unknown. A new file may get the inode of a removed one.

  // Nothing unless the path leads to a regular file.
  static std::optional<FileStamp> of(const std::string& path);

  // Whether a rename may put another file in this one's place, which leaves what has been opened as it was.
  enum class Renames : bool { kRefused, kAllowed };
  // Throws if the file at `path` has changed.
  void expect_unchanged(const std::string& path, Renames renames) const;
};

}  // namespace hrxdb
