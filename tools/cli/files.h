// Helpers for a tool's output paths: creating folders, and recognising stdout and terminals.
#pragma once

#include <string>

namespace hrxdb::cli {

// Creates its parents too. It may exist already.
void create_folder(const std::string& path);

// Whether the path is "-", or another name for the file that standard output goes to.
bool is_stdout(const std::string& path);
// Whether output to the path lands on the user's screen.
bool goes_to_terminal(const std::string& path);

}  // namespace hrxdb::cli
