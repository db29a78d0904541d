// Keeps the files on a command line out of each other's way, and notices an input that changes during the
// work.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/corpus.h"

namespace hrxdb::cli {

class Files {
 public:
  // `role` is what messages call the file: "--ids", "the corpus". "-" is a standard stream, and an
  // empty path is no file.
  void reads(const std::string& role, const std::string& path);
  void reads(const std::string& role, const std::vector<std::string>& paths);
  // Files of vectors, or directories of them. check() sets the `ignore` of the options, so that no directory
  // stands for a file that has another role.
  void reads_rows(const std::string& role, const std::vector<std::string>& paths, ReadOptions& options);
  void writes(const std::string& role, const std::string& path);
  // An output that may replace an input which is named outright.
  void rewrites(const std::string& role, const std::string& path);

  // Throws a usage error if stdin would be read twice, or an output would replace an input or another output,
  // or would become part of an input directory.
  //
  // From then on no output appears if an input has been written to. One that is replaced by a rename has not.
  void check() const;

 private:
  struct File {
    std::string role;
    std::string path;
    ReadOptions* options = nullptr;  // If it may be a directory.
    bool may_be_input = false;
  };

  void refuse_replacing(const File& output) const;
  void watch_inputs() const;

  std::vector<File> inputs_;
  std::vector<File> outputs_;
};

// Throws if an input of the last Files::check() has changed. Output through an OutputFile does so by itself.
void expect_unchanged_inputs();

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
