#include "formats/input_paths.h"

#include <fmt/core.h>

#include <algorithm>
#include <filesystem>
#include <functional>
#include <iterator>
#include <tuple>

#include "base/errors.h"
#include "formats/data_directory.h"
#include "io/input.h"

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

// `other` is the order that the files could also be meant to have.
template <typename Less>
void refuse_open_order(const std::vector<std::string>& files, const Less& other,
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
  const std::string& lines = options.ids_path.empty() ? row_file : options.ids_path;
  const bool needs_order = !lines.empty() && options.order == FileOrder::kUnstated;
  // The shell sorts e*.npy by alphabet. Names that are in the order of their numbers were put so on purpose.
  if (needs_order) refuse_open_order(paths, natural_less, lines);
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
    if (needs_order) refuse_open_order(within, std::less{}, lines);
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
  if (is_within && fs::exists(output, missing) && !is_left_out(within) && holds_data(output, options))
    refuse("would replace a data file of");

  // A link may lead from the directory to the output, or the other way.
  const std::vector<std::string> files = data_files_in(directory, options);
  if (std::ranges::any_of(files,
                          [&](const std::string& file) { return fs::equivalent(file, output, missing); })) {
    refuse("would replace a data file of");
  }
  if (is_within && Input::suffix_of(output) == Input::suffix_of(files.front()) && !is_left_out(within)) {
    refuse("would become rows of");
  }
}

}  // namespace hrxdb
