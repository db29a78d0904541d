// Checks, made before any work, that the files on a command line do not get in each other's way.
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace hrxdb::cli {

class Files {
 public:
  // `role` is what messages call the file: "--ids", "the corpus". "-" is a standard stream, and an
  // empty path is no file.
  void reads(const std::string& role, const std::string& path);
  void reads(const std::string& role, const std::vector<std::string>& paths);
  void writes(const std::string& role, const std::string& path);

  // Throws a usage error if stdin would be read twice, or an output would replace an input or another output.
  void check() const;

 private:
  struct File {
    std::string role;
    std::string path;
  };

  std::vector<File> inputs_;
  std::vector<File> outputs_;
};

// For an output that has only one form, whose suffix is `own`. Refuses a name that promises another.
void expect_suffix(const std::string& role, const std::string& path, std::string_view own,
                   const std::string& hint = {});

// Its parents too. It may exist already.
void create_folder(const std::string& path);

// Under any of its names.
bool is_stdout(const std::string& path);

// Whether output to `path` lands on the user's screen.
bool goes_to_terminal(const std::string& path);

}  // namespace hrxdb::cli
