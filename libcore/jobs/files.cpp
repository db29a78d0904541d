// Keeps the files of a job from overwriting each other, and notices an input that changes while the job runs.
#include "hrxdb/files.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <algorithm>
#include <filesystem>
#include <map>
#include <mutex>
#include <optional>
#include <span>
#include <utility>

#include "base/errors.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/hrx/layout.h"
#include "formats/input_paths.h"
#include "io/file_stamp.h"
#include "io/output_file.h"
#include "jobs/files.h"
#include "records/output/output_format.h"
#include "store/corpus_impl.h"

namespace hrxdb {
namespace {

bool is_stdin(const std::string& path) { return path == "-" || path == "/dev/stdin"; }

// The device and inode of a regular file, which are the same for all its names.
std::optional<std::pair<dev_t, ino_t>> identity(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair{status.st_dev, status.st_ino};
}

class InputWatch {
 public:
  static InputWatch& instance() {
    static InputWatch watch;
    return watch;
  }

  void add(const std::string& path) {
    const std::scoped_lock lock{mutex_};
    if (const auto stamp = FileStamp::of(path)) stamps_.emplace(path, *stamp);
  }

  void check(bool is_last) {
    const std::scoped_lock lock{mutex_};
    // Checking thousands of files takes milliseconds, too long for every write, so limit how often it is
    // done.
    constexpr std::size_t kFewFiles = 64;
    constexpr double kSecondsPerFile = 20e-6;
    if (!is_last && stamps_.size() > kFewFiles &&
        since_check_.seconds() < kSecondsPerFile * static_cast<double>(stamps_.size()))
      return;
    for (const auto& [path, stamp] : stamps_) stamp.expect_unchanged(path, FileStamp::Renames::kAllowed);
    since_check_ = {};
  }

 private:
  std::mutex mutex_;
  std::map<std::string, FileStamp> stamps_;
  Stopwatch since_check_;
};

}  // namespace

void expect_unchanged(const Corpus& corpus) {
  for (const CorpusOrigin& origin : corpus.impl().origins) {
    for (const auto* files : {&origin.files, &origin.ids, &origin.lengths}) {
      for (const auto& [path, stamp] : *files) {
        try {
          if (stamp) stamp->expect_unchanged(path, FileStamp::Renames::kAllowed);
        } catch (const Error&) {
          throw data_error(path + ": the file has been written to since the corpus was opened",
                           "open it again");
        }
      }
    }
  }
}

void JobFiles::expect_unchanged() { InputWatch::instance().check(true); }

void JobFiles::reads(const std::string& role, const std::string& path) {
  if (!path.empty()) inputs_.push_back({role, path});
}

void JobFiles::reads(const std::string& role, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) reads(role, path);
}

void JobFiles::reads_rows(const std::string& role, const std::vector<std::string>& paths,
                          ReadOptions& options) {
  for (const std::string& path : paths) {
    if (!path.empty()) inputs_.push_back({role, path, &options});
  }
}

void JobFiles::rewrites(const std::string& role, const std::string& path) {
  // Only an .hrx file may be both input and output. Rewriting any other format would lose its precision or
  // its other fields.
  outputs_.push_back({role, path, nullptr, is_hrx_file(path)});
}

void JobFiles::writes(const std::string& role, const std::string& path) {
  if (!path.empty()) outputs_.push_back({role, path});
}

void JobFiles::check() const {
  const NamedFile* on_stdin = nullptr;
  for (const NamedFile& input : inputs_) {
    if (!is_stdin(input.path)) continue;
    if (on_stdin != nullptr) {
      throw usage_error(fmt::format("{} and {} would both come from stdin", on_stdin->name, input.name),
                        "name a file for one of them; the shell's <(command) works as one");
    }
    on_stdin = &input;
  }

  for (const NamedFile& input : inputs_) {
    if (input.options == nullptr || !input.options->ignore.empty()) continue;
    for (const NamedFile& other : inputs_) {
      if (other.options != input.options) input.options->ignore.push_back(other.path);
    }
    input.options->ignore.emplace_back("/dev/stdout");  // The shell may have created it in an input folder.
  }

  for (const NamedFile& output : outputs_) {
    for (const NamedFile& earlier : std::span{outputs_.data(), &output}) {
      if (!same_place(earlier.path, output.path)) continue;
      throw usage_error(
          fmt::format("{}: {} and {} would go to the same file", output.path, earlier.name, output.name));
    }
    if (output.path != "-") refuse_replacing(output);
  }
}

void JobFiles::refuse_replacing(const NamedFile& output) const {
  const auto replaced = identity(output.path);
  for (const NamedFile& input : inputs_) {
    if (!replaced || identity(input.path == "-" ? "/dev/stdin" : input.path) != replaced) continue;
    if (output.may_be_input && input.options != nullptr) return;
    throw usage_error(fmt::format("{}: {} would replace {}", output.path, output.name, input.name),
                      "give the output another name");
  }
  for (const NamedFile& input : inputs_) {
    if (input.options != nullptr) refuse_output_within(input.path, output.path, *input.options);
  }
}

void JobFiles::check_and_watch() const {
  check();
  for (const NamedFile& input : inputs_) {
    std::error_code missing;
    if (input.options == nullptr || !std::filesystem::is_directory(input.path, missing)) {
      InputWatch::instance().add(input.path == "-" ? "/dev/stdin" : input.path);
      continue;
    }
    ReadOptions options = *input.options;
    for (const NamedFile& output : outputs_) options.ignore.push_back(output.path);
    for (const std::string& file : expand_paths({input.path}, options)) InputWatch::instance().add(file);
  }
  OutputFile::set_guard([](bool is_last) { InputWatch::instance().check(is_last); });
}

void expect_suffix(const std::string& role, const std::string& path, std::string_view own,
                   const std::string& hint) {
  refuse_known_suffix(role, path, own, hint);
}

bool is_hrx_file(const std::string& path) {
  std::error_code missing;
  return path != "-" && std::filesystem::is_regular_file(path, missing) &&
         Input{path}.starts_with(hrx::kCorpusFile.magic);
}

std::vector<std::string> input_formats() {
  std::vector<std::string> names;
  for (const InputFormat* format : all_formats()) names.emplace_back(format->name);
  return names;
}

}  // namespace hrxdb
