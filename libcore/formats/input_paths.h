// From the names on a command line to the files that they stand for.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/read_options.h"

namespace hrxdb {

// Runs of digits compare as numbers, so "e2" comes before "e10".
bool natural_less(std::string_view a, std::string_view b);

// Replaces each directory by its data files, and puts them in the order of the options. `row_file` names a
// file that has a line for each row, besides ReadOptions::ids_path: with either, that order must be beyond
// doubt.
std::vector<std::string> expand_paths(const std::vector<std::string>& paths, const ReadOptions& options,
                                      const std::string& row_file = {});

// Throws if `output` lies in the directory, and either replaces a data file or would become one.
void refuse_output_within(const std::string& directory, const std::string& output,
                          const ReadOptions& options);

}  // namespace hrxdb
