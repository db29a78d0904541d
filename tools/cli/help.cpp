// Lays out the text of --help: usage, examples, and the options by section.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "cli/command.h"

namespace hrxdb::cli {
namespace {

constexpr std::size_t kHelpColumn = 29;
constexpr std::size_t kLineWidth = 80;

// How the option is typed: "-o, --output FILE", "CORPUS...".
std::string spelling(const Option& option) {
  if (option.is_operand()) return option.operand_usage;
  std::string text = option.short_name;
  if (!option.long_name.empty()) text += (text.empty() ? "    " : ", ") + option.long_name;
  return option.is_flag() ? text : text + " " + option.value_name;
}

std::string usage(const Command& command) {
  std::string text = "Usage: " + command.name + " [OPTION]...";
  for (const Option& option : command.options) {
    if (option.is_operand()) {
      text += option.required ? fmt::format(" {}", spelling(option)) : fmt::format(" [{}]", spelling(option));
    } else if (option.required) {
      const std::string& name = option.short_name.empty() ? option.long_name : option.short_name;
      text += fmt::format(" {} {}", name, option.value_name);
    }
  }
  return text;
}

std::string description(const Option& option) {
  std::string text = option.help;
  if (!option.value.choices.empty()) text += fmt::format(" [{}]", fmt::join(option.value.choices, ", "));
  if (!option.environment.empty()) text += fmt::format(" [or ${}]", option.environment);
  return text;
}

// The spelling, then the description, wrapped in a column of its own.
std::string entry(const Option& option) {
  std::string text;
  std::string line = "  " + spelling(option);
  const auto end_line = [&] { text += std::exchange(line, {}) + '\n'; };
  if (line.size() + 2 > kHelpColumn) end_line();

  const std::string words = description(option);
  for (std::string_view rest = words; !rest.empty();) {
    const std::string_view word = rest.substr(0, rest.find(' '));
    rest.remove_prefix(std::min(rest.size(), word.size() + 1));
    if (line.size() > kHelpColumn && line.size() + 1 + word.size() > kLineWidth) end_line();
    line.resize(std::max(line.size() + 1, kHelpColumn), ' ');
    line += word;
  }
  end_line();
  return text;
}

}  // namespace

std::string help(const Command& command) {
  std::string text = fmt::format("{}\n\n{}\n", command.summary, usage(command));

  if (!command.examples.empty()) text += "\nExamples:\n";
  for (const Example& example : command.examples) {
    text += fmt::format("  # {}\n  {}\n", example.purpose, example.command_line);
  }

  std::vector<std::string_view> sections;
  for (const Option& option : command.options) {
    if (std::ranges::find(sections, option.section) == sections.end()) sections.emplace_back(option.section);
  }
  for (const std::string_view section : sections) {
    text += fmt::format("\n{}:\n", section);
    for (const Option& option : command.options) {
      if (option.section == section) text += entry(option);
    }
  }
  return text +
         fmt::format("\nThe manual: man {}, and man 7 hrxdb for what all tools share.\n", command.name);
}

}  // namespace hrxdb::cli
