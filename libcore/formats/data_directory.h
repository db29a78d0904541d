// Which files of a directory hold its rows.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "hrxdb/read_options.h"

namespace hrxdb {

// The data files at any depth, in no order. Leaves out ReadOptions::ignore, and what Spark, Hugging Face and
// the like keep beside their data. Throws unless the files are one whole data set.
std::vector<std::string> data_files_in(const std::string& directory, const ReadOptions& options);

// The two tests that it makes of each file: of its path from the directory on, and of its suffix or content.
bool is_left_out(const std::filesystem::path& within);
bool holds_data(const std::filesystem::path& path, const ReadOptions& options);

// The same for "part-1.npy" and "part-22.npy".
std::string without_digits(std::string name);

}  // namespace hrxdb
