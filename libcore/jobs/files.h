// The part of files.cpp that only other jobs use. Its public functions are in hrxdb/files.h.
#pragma once

#include <string>

namespace hrxdb {

// Whether the path is a regular file that starts as an .hrx file does.
bool is_hrx_file(const std::string& path);

}  // namespace hrxdb
