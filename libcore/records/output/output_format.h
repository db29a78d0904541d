// How an option, or else a file's name, chooses among the forms that a writer offers.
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

// In lower case, with the dot. Unlike an input's, it counts ".gz": output is never compressed.
std::string output_suffix(const std::string& path);

// Whether two outputs would be one file.
bool same_place(const std::string& a, const std::string& b);

}  // namespace hrxdb
