// All that a job's output depends on: its options, and the files that it reads.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "io/file_stamp.h"

namespace hrxdb {

class JobIdentity {
 public:
  // Two jobs are the same if their facts are.
  struct Fact {
    std::string name;  // "`k`", or "CORPUS 2" for a file. Like the value, it has no tab or line ending.
    std::string value;
    std::string path;  // Of a file. It may differ from one run to the next.
  };

  void add_option(const std::string& name, const std::string& value);
  // Call it before the files are opened, so that no change goes unseen.
  void add_files(const std::string& role, std::span<const std::string> paths);

  // The role of an input that is a pipe, if any is. Nothing tells whether another run reads the same.
  [[nodiscard]] const std::optional<std::string>& piped_input() const { return piped_input_; }

  // Throws if a file has been cut, rewritten, replaced or removed since it was added.
  void check_unchanged() const;

  // Small files are known by their content. Others are known by their size, their time and some samples.
  [[nodiscard]] std::vector<Fact> facts() const;

 private:
  struct File {
    std::string name;
    std::string path;
    FileStamp status;
  };

  std::vector<Fact> options_;
  std::vector<File> files_;
  std::optional<std::string> piped_input_;
};

}  // namespace hrxdb
