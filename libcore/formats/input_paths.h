// Turns the paths that a user gives, which may be directories, into an ordered list of files.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/read_options.h"

namespace hrxdb {

// Runs of digits compare as numbers, so "e2" comes before "e10".
bool natural_less(std::string_view a, std::string_view b);

// Replaces each directory by its data files, and sorts as `options.order` says. If options.ids_path or
// `row_file` names a file with one line per row, the order of shards matters, and an ambiguous
// one is refused.
std::vector<std::string> expand_paths(const std::vector<std::string>& paths, const ReadOptions& options,
                                      const std::string& row_file = {});

// Throws if `output` would replace a data file of `directory`, or would be read as one by the next run.
void refuse_output_within(const std::string& directory, const std::string& output,
                          const ReadOptions& options);

}  // namespace hrxdb
