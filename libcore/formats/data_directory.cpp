#include "formats/data_directory.h"

#include <fmt/core.h>

#include <algorithm>
#include <functional>
#include <map>
#include <set>

#include "base/errors.h"
#include "base/text.h"
#include "formats/format.h"
#include "io/input.h"

namespace hrxdb {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kDigits = "0123456789";
constexpr std::string_view kSideFiles = "dataset_info.json dataset_infos.json dataset_dict.json state.json";
constexpr std::string_view kSideFolders = "_temporary _spark_metadata __pycache__ __MACOSX";
// After the suffix of a format, these mark a shard that cannot be read. To pass over it would lose its rows.
constexpr std::string_view kUnreadableSuffixes =
    ".bz2 .xz .lz4 .snappy .deflate .part .partial .crdownload .incomplete";

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

bool is_left_out_by_name(const std::string& name) {
  const bool is_unfinished_job = name.find(".hrxdb-") != std::string::npos;
  const bool is_dataset_cache = name.starts_with("cache-") && name.ends_with(".arrow");
  return name.starts_with('.') || is_unfinished_job || is_dataset_cache || has_word(kSideFiles, name) ||
         has_word(kSideFolders, name);
}

bool has_data_suffix(const std::string& path, const ReadOptions& options) {
  if (!options.format.empty()) return has_suffix(format_named(options.format), Input::suffix_of(path));
  return std::ranges::any_of(all_formats(), [suffix = Input::suffix_of(path)](const Format* format) {
    return has_suffix(*format, suffix);
  });
}

// These keep the files of deleted and rewritten rows, and only their logs tell which still count.
void refuse_logged_table(const std::string& directory, const fs::path& path) {
  const std::string name = path.filename();
  const char* kind = name == "_delta_log" ? "a Delta Lake" : name == ".hoodie" ? "a Hudi" : nullptr;
  if (name.ends_with(".metadata.json") && path.parent_path().filename() == "metadata") kind = "an Iceberg";
  if (kind == nullptr) return;
  throw data_error(
      fmt::format("{}: this is {} table, whose files include rows that have been deleted", directory, kind),
      "export its current version as Parquet");
}

std::vector<std::string> visible_files(const std::string& directory, const ReadOptions& options) {
  const auto is_ignored = [&](const fs::path& path) {
    return is_same_file(path, options.ids_path) ||
           std::ranges::any_of(options.ignore,
                               [&](const std::string& other) { return is_same_file(path, other); });
  };
  std::vector<std::string> files;
  std::set<fs::path> folders{fs::canonical(directory)};
  std::error_code error;
  fs::recursive_directory_iterator entry{directory, fs::directory_options::follow_directory_symlink, error};
  for (fs::path last = directory; !error && entry != end(entry); entry.increment(error)) {
    last = entry->path();
    refuse_logged_table(directory, last);
    // A dangling link counts as a file, to be reported: leaving out a shard would renumber the rest.
    std::error_code dangling;
    const bool is_folder = entry->is_directory(dangling);
    // A link may lead to a folder that has been listed already.
    if (is_left_out_by_name(last.filename()) || is_ignored(last) ||
        (is_folder && !folders.insert(fs::canonical(last)).second)) {
      entry.disable_recursion_pending();
    } else if (!is_folder) {
      files.push_back(last);
    }
  }
  if (error) throw io_error(directory, "list all of it", error.value());
  return files;
}

// As in "train-00001-of-00003.parquet". Some count from 0, and others from 1.
void refuse_missing_shard(const std::vector<std::string>& files) {
  std::map<std::pair<std::string, std::string>, std::set<std::uint64_t>> sets;  // By the start and the count.
  for (const std::string_view file : files) {
    const std::size_t of = std::min(file.rfind("-of-"), file.rfind("_of_"));
    if (of == std::string_view::npos || file.find('/', of) != std::string_view::npos) continue;
    const std::size_t first = file.find_last_not_of(kDigits, of - 1) + 1;
    const std::string_view count = file.substr(of + 4, file.find_first_not_of(kDigits, of + 4) - of - 4);
    const auto number = parse_count(file.substr(first, of - first));
    if (number && parse_count(count))
      sets[{std::string{file.substr(0, first)}, std::string{count}}].insert(*number);
  }
  for (const auto& [set, numbers] : sets) {
    const auto& [start, count] = set;
    if (numbers.size() >= parse_count(count)) continue;
    std::uint64_t missing = *numbers.rbegin() == parse_count(count) ? 1 : 0;
    while (numbers.contains(missing)) ++missing;
    throw data_error(fmt::format("{}{:0{}}-of-{}: the shard is missing; the directory has {} of them", start,
                                 missing, count.size(), count, numbers.size()),
                     "fetch it, or name the files to read only those");
  }
}

// A file of queries is no part of the corpus. But if it is also a shard, that would renumber the others'
// rows.
void refuse_ignored_shard(const std::vector<std::string>& shards, const ReadOptions& options) {
  for (const fs::path ignored : options.ignore) {
    const auto is_sibling = [&, stem = without_digits(ignored.filename())](const fs::path& shard) {
      return without_digits(shard.filename()) == stem &&
             is_same_file(shard.parent_path() / ignored.filename(), ignored);
    };
    const auto sibling = std::ranges::find_if(shards, is_sibling);
    if (sibling == shards.end()) continue;
    throw usage_error(
        fmt::format("{} has another part in this job, but looks like a shard of its directory, as {} is",
                    ignored.string(), *sibling),
        "name the corpus's files instead of their directory");
  }
}

}  // namespace

std::string without_digits(std::string name) {
  std::erase_if(name, is_digit);
  return name;
}

bool is_left_out(const fs::path& within) {
  return std::ranges::any_of(within, [](const fs::path& part) { return is_left_out_by_name(part); });
}

// Hive names its files without a suffix, and a search's results are JSON Lines but no rows.
bool holds_data(const fs::path& path, const ReadOptions& options) {
  std::error_code missing;
  const std::string suffix = Input::suffix_of(path.string());
  const bool is_file = fs::is_regular_file(path, missing);
  if (has_data_suffix(path, options)) {
    return !is_file || !has_word(".jsonl .ndjson .json", suffix) ||
           !Input{path}.starts_with(R"({"query":0,)");
  }
  if (has_word(kUnreadableSuffixes, suffix)) return has_data_suffix(path.stem(), options);
  if (!is_file || !suffix.empty() || path.filename().string().starts_with('_')) return false;
  Input input{path};
  return std::ranges::any_of(
      all_formats(), [&](const Format* format) { return format->probe(input) == Evidence::kCertain; });
}

std::vector<std::string> data_files_in(const std::string& directory, const ReadOptions& options) {
  std::vector<std::string> files = visible_files(directory, options);
  std::vector<std::string> data;
  std::ranges::copy_if(files, std::back_inserter(data),
                       [&](const std::string& file) { return holds_data(file, options); });
  // Files that the options describe may have any name.
  if (data.empty() && (!options.format.empty() || (options.dims != 0 && options.dtype))) {
    std::ranges::copy_if(files, std::back_inserter(data),
                         [](const fs::path& file) { return !file.filename().string().starts_with('_'); });
  }
  if (data.empty()) {
    throw data_error(directory +
                         ": the directory has no files with the suffix of a known format, besides any that "
                         "this job uses otherwise",
                     "name the files, or give `input_format`");
  }
  std::ranges::sort(data);
  const auto pair = std::ranges::adjacent_find(data, std::not_equal_to{}, Input::suffix_of);
  if (pair != data.end()) {
    throw data_error(
        fmt::format("{}: the directory mixes suffixes, as in {} and {}", directory, pair[0], pair[1]),
        "name the files, or pick one kind with `input_format`");
  }
  refuse_ignored_shard(data, options);
  refuse_missing_shard(data);
  return data;
}

}  // namespace hrxdb
