// A tool's name, options and examples, from which its parser, its help and its shell completions are made.
#pragma once

#include <deque>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "cli/option.h"

namespace hrxdb::cli {

struct Example {
  std::string purpose;
  std::string command_line;
};

struct Command {
  std::string name;
  std::string summary;
  std::deque<Option> options;  // Includes the operands. A deque, so that references stay valid.
  std::vector<Example> examples;
};

// Stores each option's value and marks it as given, or throws a usage error. `arguments` leaves out
// the program's name.
void parse(Command& command, std::span<char* const> arguments);

// The text of --help, from which scripts/update-manual takes the option lists of the man pages.
std::string help(const Command& command);

// A script that teaches "bash", "zsh" or "fish" to complete the command.
std::string completions(const Command& command, std::string_view shell);

}  // namespace hrxdb::cli
