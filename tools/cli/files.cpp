// Asks the system where a tool's output goes.
#include "cli/files.h"

#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>

#include "base/errors.h"

namespace hrxdb::cli {

void create_folder(const std::string& path) {
  std::error_code error;
  std::filesystem::create_directories(path, error);
  if (error) throw io_error(path, "create the folder", error.value());
}

bool is_stdout(const std::string& path) {
  struct stat file{};
  struct stat out{};
  return path == "-" || (::stat(path.c_str(), &file) == 0 && ::fstat(STDOUT_FILENO, &out) == 0 &&
                         !S_ISCHR(out.st_mode) && file.st_dev == out.st_dev && file.st_ino == out.st_ino);
}

bool goes_to_terminal(const std::string& path) {
  return (path == "-" || path == "/dev/stdout") && ::isatty(STDOUT_FILENO) == 1;
}

}  // namespace hrxdb::cli
