// Chooses an output format by its name or by the suffix of the output file.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace hrxdb {

struct OutputFormat {
  std::string_view name;
  std::string_view suffixes;  // Lower case, with dots, separated by spaces.
};

std::vector<std::string> names_of(std::span<const OutputFormat> formats);

// The index of the format called `name` or, if that is empty, of the one with the path's suffix.
// A path with no suffix gets `fallback`. Anything else is a usage error.
std::size_t choose_output_format(std::span<const OutputFormat> formats, const std::string& name,
                                 const std::string& path, std::size_t fallback = 0);

// The path's last suffix, in lower case and with the dot. Unlike Input::suffix(), it does not skip ".gz",
// because output is never compressed.
std::string output_suffix(const std::string& path);

// Whether two output paths refer to the same file.
bool same_place(const std::string& a, const std::string& b);

}  // namespace hrxdb
