#include "cli/files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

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
#include "formats/input_paths.h"
#include "io/file_stamp.h"
#include "io/output_file.h"
#include "records/output/output_format.h"

namespace hrxdb::cli {
namespace {

bool is_stdin(const std::string& path) { return path == "-" || path == "/dev/stdin"; }

// The same for every name of one regular file.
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
    // A look at thousands of shards takes milliseconds, which a stream of output cannot pay at every write.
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

void expect_unchanged_inputs() { InputWatch::instance().check(true); }

void Files::reads(const std::string& role, const std::string& path) {
  if (!path.empty()) inputs_.push_back({role, path});
}

void Files::reads(const std::string& role, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) reads(role, path);
}

void Files::reads_rows(const std::string& role, const std::vector<std::string>& paths, ReadOptions& options) {
  for (const std::string& path : paths) {
    if (!path.empty()) inputs_.push_back({role, path, &options});
  }
}

void Files::rewrites(const std::string& role, const std::string& path) {
  outputs_.push_back({role, path, nullptr, true});
}

void Files::writes(const std::string& role, const std::string& path) {
  if (!path.empty()) outputs_.push_back({role, path});
}

void Files::check() const {
  const File* on_stdin = nullptr;
  for (const File& input : inputs_) {
    if (!is_stdin(input.path)) continue;
    if (on_stdin != nullptr) {
      throw usage_error(fmt::format("{} and {} would both come from stdin", on_stdin->role, input.role),
                        "name a file for one of them; the shell's <(command) works as one");
    }
    on_stdin = &input;
  }

  for (const File& input : inputs_) {
    if (input.options == nullptr || !input.options->ignore.empty()) continue;
    for (const File& other : inputs_) {
      if (other.options != input.options) input.options->ignore.push_back(other.path);
    }
    input.options->ignore.emplace_back("/dev/stdout");  // The shell has made that file already.
  }

  for (const File& output : outputs_) {
    for (const File& earlier : std::span{outputs_.data(), &output}) {
      if (!same_place(earlier.path, output.path)) continue;
      throw usage_error(
          fmt::format("{}: {} and {} would go to the same file", output.path, earlier.role, output.role));
    }
    if (output.path != "-") refuse_replacing(output);
  }
  watch_inputs();
}

void Files::refuse_replacing(const File& output) const {
  const auto replaced = identity(output.path);
  for (const File& input : inputs_) {
    if (!replaced || identity(input.path == "-" ? "/dev/stdin" : input.path) != replaced) continue;
    if (output.may_be_input && input.options != nullptr) return;
    throw usage_error(fmt::format("{}: {} would replace {}", output.path, output.role, input.role),
                      "give the output another name");
  }
  for (const File& input : inputs_) {
    if (input.options != nullptr) refuse_output_within(input.path, output.path, *input.options);
  }
}

void Files::watch_inputs() const {
  for (const File& input : inputs_) {
    std::error_code missing;
    if (input.options == nullptr || !std::filesystem::is_directory(input.path, missing)) {
      InputWatch::instance().add(input.path == "-" ? "/dev/stdin" : input.path);
      continue;
    }
    ReadOptions options = *input.options;
    for (const File& output : outputs_) options.ignore.push_back(output.path);
    for (const std::string& file : expand_paths({input.path}, options)) InputWatch::instance().add(file);
  }
  OutputFile::set_guard([](bool is_last) { InputWatch::instance().check(is_last); });
}

void expect_suffix(const std::string& role, const std::string& path, std::string_view own,
                   const std::string& hint) {
  // Besides those of the input formats. Any other may be a temporary file's.
  constexpr std::string_view kKnown = ".hrxi .txt .trec .bigann .gz .zst .svg .png .jpg .pdf .html";
  const std::string suffix = output_suffix(path);
  const auto claims = [&](const Format* format) { return has_suffix(*format, suffix); };
  if (suffix.empty() || suffix == own) return;
  if (!has_word(kKnown, suffix) && std::ranges::none_of(all_formats(), claims)) return;
  throw usage_error(fmt::format("{}: the suffix is {}, but {} is an {} file", path, suffix, role, own), hint);
}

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
