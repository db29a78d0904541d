#include "formats/input_paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <tuple>

#include "base/errors.h"
#include "formats/format.h"
#include "formats/input.h"

namespace hrxdb {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDigits = "0123456789";

// Removes a run of digits, or else one character, and returns what orders it.
std::tuple<unsigned char, std::size_t, std::string_view> take_token(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  const char first = digits.empty() ? text.front() : '0';
  text.remove_prefix(std::max<std::size_t>(digits.size(), 1));
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return {first, digits.size(), digits};
}

std::string without_digits(std::string text) {
  std::erase_if(text, [](char c) { return kDigits.find(c) != std::string_view::npos; });
  return text;
}

// Names that differ in more than their numbers are taken to be in the order that the user meant.
void warn_if_misordered(const std::vector<std::string>& paths, const WarningHandler& handler) {
  const auto pair = std::ranges::adjacent_find(paths, [](const std::string& a, const std::string& b) {
    return natural_less(b, a) && without_digits(a) == without_digits(b) && !a.starts_with("/dev/fd/");
  });
  if (pair == paths.end()) return;
  warn(handler, fmt::format("{} is named before {}, and rows are numbered in the order given; "
                            "name their directory to get natural order",
                            pair[0], pair[1]));
}

bool is_ignored(const fs::path& path, const ReadOptions& options) {
  const auto same_file = [&](const std::string& other) {
    std::error_code missing;
    return fs::equivalent(path, other, missing);
  };
  return same_file(options.ids_path) || std::ranges::any_of(options.ignore, same_file);
}

std::vector<std::string> visible_files(const std::string& directory, const ReadOptions& options) {
  std::vector<std::string> files;
  std::error_code error;
  for (fs::directory_iterator entry{directory, error}; !error && entry != end(entry);
       entry.increment(error)) {
    // A dangling link stays in, to be reported: leaving out a shard would renumber the rest.
    std::error_code dangling;
    if (entry->path().filename().string().starts_with('.') || entry->is_directory(dangling)) continue;
    if (entry->path().extension().string().starts_with(".hrxdb-")) continue;  // An unfinished job's.
    if (!is_ignored(entry->path(), options)) files.push_back(entry->path());
  }
  if (error) throw io_error(directory, "list", error.value());
  std::ranges::sort(files, natural_less);
  return files;
}

// Leaving out an output that is named like the shards around it would drop rows, and then replace them.
void refuse_output_among(const std::vector<std::string>& shards, const ReadOptions& options) {
  for (const fs::path output : options.ignore) {
    std::error_code missing;
    const auto is_sibling = [&, stem = without_digits(output.filename())](const fs::path& shard) {
      return without_digits(shard.filename()) == stem &&
             fs::equivalent(shard.parent_path() / output.filename(), output, missing);
    };
    const auto sibling = std::ranges::find_if(shards, is_sibling);
    if (sibling == shards.end()) continue;
    throw usage_error(fmt::format("{}: the output would replace what looks like a shard, as {} is",
                                  output.string(), *sibling),
                      "give the output another name, or name the files instead of their directory");
  }
}

std::vector<std::string> vector_files(const std::string& directory, const ReadOptions& options) {
  std::vector<std::string> files = visible_files(directory, options);
  const Format* named = options.format.empty() ? nullptr : &format_named(options.format);
  const auto is_known = [&](const std::string& file) {
    return std::ranges::any_of(all_formats(), [&, suffix = Input::suffix_of(file)](const Format* format) {
      return (named == nullptr || format == named) && has_suffix(*format, suffix);
    });
  };
  const bool described = named != nullptr || (options.dims != 0 && options.dtype);
  if (!described || std::ranges::any_of(files, is_known)) std::erase_if(files, std::not_fn(is_known));

  if (files.empty()) {
    throw data_error(directory + ": the directory has no files with the suffix of a known format",
                     "sub-folders are not searched; name the files, or give --input-format");
  }
  const auto pair = std::ranges::adjacent_find(files, std::not_equal_to{}, Input::suffix_of);
  if (pair != files.end()) {
    throw data_error(
        fmt::format("{}: the directory mixes suffixes, as in {} and {}", directory, pair[0], pair[1]),
        "name the files, or pick one kind with --input-format");
  }
  refuse_output_among(files, options);
  return files;
}

}  // namespace

bool natural_less(std::string_view a, std::string_view b) {
  const bool tie_break = a < b;  // Between "07" and "7".
  while (!a.empty() && !b.empty()) {
    const auto order = take_token(a) <=> take_token(b);
    if (std::is_neq(order)) return std::is_lt(order);
  }
  return a.empty() && b.empty() ? tie_break : a.empty();
}

std::vector<std::string> expand_paths(const std::vector<std::string>& paths, const ReadOptions& options) {
  if (paths.empty()) throw usage_error("no files were named");
  if (std::ranges::count(paths, "-") + (options.ids_path == "-" ? 1 : 0) > 1) {
    throw usage_error("stdin is named twice, but can be read only once");
  }
  warn_if_misordered(paths, options.warn);
  std::vector<std::string> files;
  for (const std::string& path : paths) {
    std::error_code missing;
    if (path != "-" && fs::is_directory(path, missing)) {
      std::ranges::move(vector_files(path, options), std::back_inserter(files));
    } else {
      files.push_back(path);
    }
  }
  return files;
}

}  // namespace hrxdb
