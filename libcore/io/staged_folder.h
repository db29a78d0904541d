// A hidden folder in which an output is put together, so that it can appear whole or not at all.
#pragma once

#include <filesystem>
#include <string>

#include "base/descriptor.h"

namespace hrxdb {

class StagedFolder {
 public:
  // Creates the folder next to `target`, and any missing parents. It clears out what a killed run has left
  // there, and throws if another run is still at work.
  explicit StagedFolder(const std::string& target);
  StagedFolder(const StagedFolder&) = delete;
  StagedFolder& operator=(const StagedFolder&) = delete;
  // Removes whatever has not been committed.
  ~StagedFolder();

  // Where to write a file that is to appear under this path within the folder. Its parents are created.
  [[nodiscard]] std::string place_for(const std::filesystem::path& relative) const;

  // The folder becomes the target, which must not exist or be an empty folder.
  void commit();
  // Only this file of the folder becomes the target.
  void commit_file(const std::filesystem::path& relative);

 private:
  void move_to_target(const std::filesystem::path& from);

  std::string name_;  // The target, as the user wrote it.
  std::filesystem::path target_;
  std::filesystem::path path_;
  Descriptor lock_;
};

}  // namespace hrxdb
