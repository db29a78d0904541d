// Expands directories into their data files and orders the files. It refuses a directory that would silently
// give the wrong rows, such as one with a missing shard.
#include "formats/input_paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <map>
#include <set>
#include <tuple>

#include "base/errors.h"
#include "base/text.h"
#include "formats/format.h"
#include "io/input.h"

namespace hrxdb {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kMetadataFiles =
    "dataset_info.json dataset_infos.json dataset_dict.json state.json";
constexpr std::string_view kMetadataFolders = "_temporary _spark_metadata __pycache__ __MACOSX";
// These mark a shard that cannot be read, such as "a.jsonl.xz". It still counts as data, so that it is
// reported instead of being silently left out.
constexpr std::string_view kUnreadableSuffixes =
    ".bz2 .xz .lz4 .snappy .deflate .part .partial .crdownload .incomplete";

// Gives the same result for all shards of a set, such as "part-1.npy" and "part-22.npy".
std::string without_digits(std::string name) {
  std::erase_if(name, is_digit);
  return name;
}

bool is_same_file(const fs::path& a, const fs::path& b) {
  std::error_code missing;
  return fs::equivalent(a, b, missing);
}

bool is_skipped_name(const std::string& name) {
  const bool is_unfinished_job = name.find(".hrxdb-") != std::string::npos;
  const bool is_dataset_cache = name.starts_with("cache-") && name.ends_with(".arrow");
  return name.starts_with('.') || is_unfinished_job || is_dataset_cache || has_word(kMetadataFiles, name) ||
         has_word(kMetadataFolders, name);
}

bool has_data_suffix(const std::string& path, const ReadOptions& options) {
  if (!options.format.empty()) return has_suffix(format_named(options.format), Input::suffix_of(path));
  return std::ranges::any_of(all_formats(), [suffix = Input::suffix_of(path)](const InputFormat* format) {
    return has_suffix(*format, suffix);
  });
}

// These table formats keep old data files, and only their transaction logs say which rows are still valid.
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
    return is_same_file(path, options.ids_path) || is_same_file(path, options.lengths_path) ||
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
    if (is_skipped_name(last.filename()) || is_ignored(last) ||
        (is_folder && !folders.insert(fs::canonical(last)).second)) {
      entry.disable_recursion_pending();
    } else if (!is_folder) {
      files.push_back(last);
    }
  }
  if (error) throw io_error(directory, "list all of it", error.value());
  return files;
}

// Checks that a set named like "train-00001-of-00003.parquet" is complete. It may count from 0 or from 1.
void refuse_missing_shard(const std::vector<std::string>& files) {
  // The shard numbers, by prefix and stated count.
  std::map<std::pair<std::string, std::string>, std::set<std::uint64_t>> sets;
  for (const std::string_view file : files) {
    const std::size_t of = std::min(file.rfind("-of-"), file.rfind("_of_"));
    if (of == std::string_view::npos || file.find('/', of) != std::string_view::npos) continue;
    const std::size_t first = file.find_last_not_of(kDecimalDigits, of - 1) + 1;
    const std::string_view count =
        file.substr(of + 4, file.find_first_not_of(kDecimalDigits, of + 4) - of - 4);
    const auto number = parse_count(file.substr(first, of - first));
    if (number && parse_count(count)) {
      sets[{std::string{file.substr(0, first)}, std::string{count}}].insert(*number);
    }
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

// A file that the job uses for something else, such as its queries, is left out of the directory. If it looks
// like one of the shards, leaving it out would silently renumber the rows after it.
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

// Whether a file holds rows. Hive's files have no suffix, so they are recognised by their magic number.
// Search results have the suffix of JSON Lines, but are not rows.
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
      all_formats(), [&](const InputFormat* format) { return format->probe(input) == Evidence::kCertain; });
}

// Lists a directory's data files at any depth. Throws unless they form one complete data set.
std::vector<std::string> data_files_in(const std::string& directory, const ReadOptions& options) {
  std::vector<std::string> files = visible_files(directory, options);
  std::vector<std::string> data;
  std::ranges::copy_if(files, std::back_inserter(data),
                       [&](const std::string& file) { return holds_data(file, options); });
  // If the options say how to read the files, they may have any name.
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
        options.format.empty() ? "name the files, or pick one kind with `input_format`" : "name the files");
  }
  refuse_ignored_shard(data, options);
  refuse_missing_shard(data);
  return data;
}

// Consumes a run of digits, or else one character, and returns its sort key.
std::tuple<unsigned char, std::size_t, std::string_view> take_token(std::string_view& text) {
  std::string_view digits = text.substr(0, text.find_first_not_of(kDecimalDigits));
  const char first = digits.empty() ? text.front() : '0';
  text.remove_prefix(std::max<std::size_t>(digits.size(), 1));
  digits.remove_prefix(std::min(digits.find_first_not_of('0'), digits.size()));
  return {first, digits.size(), digits};
}

// Throws if the order `other` would swap two shards, because `row_file` could have been made
// for either order.
template <typename Less>
void refuse_ambiguous_order(const std::vector<std::string>& files, const Less& other,
                            const std::string& row_file) {
  const auto pair = std::ranges::adjacent_find(files, [&](const std::string& a, const std::string& b) {
    return other(b, a) && without_digits(a) == without_digits(b) && !a.starts_with("/dev/fd/");
  });
  if (pair == files.end()) return;
  throw usage_error(
      fmt::format("{} has a line for each row, but {} and {} are in another order by number than by alphabet",
                  row_file, pair[0], pair[1]),
      "state the order that it was made in: `file_order` natural, alphabetical or given");
}

void sort_files(std::vector<std::string>& files, FileOrder order) {
  if (order == FileOrder::kNatural) std::ranges::sort(files, natural_less);
  if (order == FileOrder::kAlphabetical) std::ranges::sort(files);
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

std::vector<std::string> expand_paths(const std::vector<std::string>& paths, const ReadOptions& options,
                                      const std::string& row_file) {
  if (paths.empty()) throw usage_error("no files were named");
  if (std::ranges::count(paths, "-") + (options.ids_path == "-" ? 1 : 0) > 1) {
    throw usage_error("stdin is named twice, but can be read only once");
  }
  const std::string& lines = !options.ids_path.empty()       ? options.ids_path
                             : !options.lengths_path.empty() ? options.lengths_path
                                                             : row_file;
  const bool needs_order = !lines.empty() && options.order == FileOrder::kUnstated;
  // The shell expands e*.npy alphabetically, which may not be what was meant. If the names are in numeric
  // order, the user chose that.
  if (needs_order) refuse_ambiguous_order(paths, natural_less, lines);
  std::vector<std::string> names = paths;
  sort_files(names, options.order);

  std::vector<std::string> files;
  for (const std::string& name : names) {
    std::error_code missing;
    if (name == "-" || !fs::is_directory(name, missing)) {
      files.push_back(name);
      continue;
    }
    std::vector<std::string> within = data_files_in(name, options);
    sort_files(within, options.order == FileOrder::kAlphabetical ? options.order : FileOrder::kNatural);
    if (needs_order) refuse_ambiguous_order(within, std::less{}, lines);
    std::ranges::move(within, std::back_inserter(files));
  }
  return files;
}

void refuse_output_within(const std::string& directory, const std::string& output,
                          const ReadOptions& options) {
  std::error_code missing;
  if (!fs::is_directory(directory, missing)) return;
  const auto refuse = [&](const char* harm) {
    throw usage_error(fmt::format("{}: the output {} the input directory {}", output, harm, directory),
                      "write it elsewhere, or name the files instead of their directory");
  };
  const fs::path place =
      fs::weakly_canonical(fs::absolute(output).parent_path(), missing) / fs::path{output}.filename();
  const fs::path within = place.lexically_relative(fs::canonical(directory));
  const bool is_within = !within.empty() && *within.begin() != "..";
  const bool is_listed = is_within && std::ranges::none_of(within, is_skipped_name);
  if (is_listed && fs::exists(output, missing) && holds_data(output, options)) {
    refuse("would replace a data file of");
  }

  // A link may lead from the directory to the output, or the other way.
  const std::vector<std::string> files = data_files_in(directory, options);
  if (std::ranges::any_of(files,
                          [&](const std::string& file) { return fs::equivalent(file, output, missing); })) {
    refuse("would replace a data file of");
  }
  if (is_listed && Input::suffix_of(output) == Input::suffix_of(files.front())) {
    refuse("would become rows of");
  }
}

}  // namespace hrxdb
