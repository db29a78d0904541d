// Locks, empties and renames the hidden folder.
#include "io/staged_folder.h"

#include <fcntl.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/errors.h"

namespace hrxdb {
namespace {

namespace fs = std::filesystem;

Descriptor open_folder(const fs::path& path) {
  return Descriptor{::open(path.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)};
}

void create_folder(const fs::path& path, const std::string& name) {
  std::error_code error;
  fs::create_directories(path, error);
  if (error) throw io_error(name, "create", error.value());
}

}  // namespace

StagedFolder::StagedFolder(const std::string& target)
    : name_{target}, target_{fs::weakly_canonical(fs::absolute(target))} {
  if (!target_.has_filename()) target_ = target_.parent_path();
  // Programs that read data sets pass over names that start with a dot.
  path_ = target_.parent_path() / ("." + target_.filename().string() + ".hrxdb-partial");
  create_folder(path_, name_);
  lock_ = open_folder(path_);
  if (!lock_) throw io_error(name_, "create");
  if (::flock(lock_.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw data_error(name_ + ": another run is still writing this", "wait for it, or choose another name");
  }
  for (const fs::directory_entry& entry : fs::directory_iterator{path_}) fs::remove_all(entry);
}

StagedFolder::~StagedFolder() {
  std::error_code ignored;
  if (!path_.empty()) fs::remove_all(path_, ignored);
}

std::string StagedFolder::place_for(const fs::path& relative) const {
  create_folder((path_ / relative).parent_path(), name_);
  return path_ / relative;
}

void StagedFolder::commit() {
  // Each file has synced its own folder, but not those above it.
  for (const fs::directory_entry& entry : fs::recursive_directory_iterator{path_}) {
    if (entry.is_directory()) ::fsync(open_folder(entry).get());
  }
  ::fsync(lock_.get());
  move_to_target(path_);
  path_.clear();
}

void StagedFolder::commit_file(const fs::path& relative) { move_to_target(path_ / relative); }

void StagedFolder::move_to_target(const fs::path& from) {
  // Who may read the old file or folder may read the new one.
  std::error_code error;
  if (const fs::file_status old = fs::status(target_, error); fs::exists(old))
    fs::permissions(from, old.permissions(), error);
  fs::rename(from, target_, error);
  if (error) throw io_error(name_, "create", error.value());
  ::fsync(open_folder(target_.parent_path()).get());
}

}  // namespace hrxdb
