#include "cli/files.h"

#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <optional>
#include <span>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "formats/format.h"
#include "formats/output/output_format.h"

namespace hrxdb::cli {
namespace {

bool is_stdin(const std::string& path) { return path == "-" || path == "/dev/stdin"; }

// The same for every name of one regular file.
std::optional<std::pair<dev_t, ino_t>> identity(const std::string& path) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  return std::pair{status.st_dev, status.st_ino};
}

}  // namespace

void Files::reads(const std::string& role, const std::string& path) {
  if (!path.empty()) inputs_.push_back({role, path});
}

void Files::reads(const std::string& role, const std::vector<std::string>& paths) {
  for (const std::string& path : paths) reads(role, path);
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

  for (const File& output : outputs_) {
    for (const File& earlier : std::span{outputs_.data(), &output}) {
      if (!same_place(earlier.path, output.path)) continue;
      throw usage_error(
          fmt::format("{}: {} and {} would go to the same file", output.path, earlier.role, output.role));
    }
    const auto replaced = output.path == "-" ? std::nullopt : identity(output.path);
    if (!replaced) continue;
    for (const File& input : inputs_) {
      if (identity(input.path == "-" ? "/dev/stdin" : input.path) != replaced) continue;
      throw usage_error(fmt::format("{}: {} would replace {}", output.path, output.role, input.role),
                        "give the output another name");
    }
  }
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
