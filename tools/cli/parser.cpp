// Parses the command line. This is the only file that includes CLI11, which splits the arguments; each
// option's Value checks its own text.
#include <fmt/format.h>

#include <CLI/CLI.hpp>
#include <algorithm>
#include <cstdlib>
#include <iterator>

#include "base/edit_distance.h"
#include "base/errors.h"
#include "base/foreign_options.h"
#include "cli/command.h"

namespace hrxdb::cli {
namespace {

Error unknown_argument(const Command& command, const std::string& argument) {
  if (!argument.starts_with('-')) return usage_error(fmt::format("unexpected argument \"{}\"", argument));
  const std::string name = argument.substr(0, argument.find('='));
  std::string hint;
  std::size_t least_edits = name.size() > 2 ? 3 : 0;  // Make no suggestion for a one-letter option.
  std::string synonym{own_option_for(name.substr(std::min(name.find_first_not_of('-'), name.size())))};
  std::ranges::replace(synonym, '_', '-');
  for (const Option& option : command.options) {
    if (option.name() == "-" + synonym || option.name() == "--" + synonym)
      return usage_error("unknown option " + name, fmt::format("did you mean {}?", option.name()));
    const std::size_t edits = option.name().starts_with(name) ? 2 : edit_distance(name, option.name());
    if (edits < least_edits) {
      least_edits = edits;
      hint = fmt::format("did you mean {}?", option.name());
    }
  }
  return usage_error("unknown option " + name, hint);
}

// Catches missing and unwanted values before CLI11 does. It words those errors badly, and would give an empty
// `--output=` the next argument, which may be a corpus file.
void check_values_are_present(const Command& command, std::span<char* const> arguments) {
  for (std::size_t i = 0; i < arguments.size() && std::string_view{arguments[i]} != "--"; ++i) {
    const std::string_view argument = arguments[i];
    const std::string_view name = argument.substr(0, argument.find('='));
    const std::string_view rest = argument.substr(name.size());
    for (const Option& option : command.options) {
      if (name.empty() || (name != option.short_name && name != option.long_name)) continue;
      if (option.is_flag()) {
        if (!rest.empty()) throw usage_error(fmt::format("{} takes no value", name));
      } else if (rest == "=" || (rest.empty() && i + 1 == arguments.size())) {
        throw usage_error(fmt::format("{} has no value, but {} is expected", name, option.value.expected));
      }
    }
  }
}

const CLI::Option* declare(CLI::App& app, const Option& option) {
  if (option.is_operand()) return app.add_option("operands")->expected(0, -1)->allow_extra_args();
  const bool both = !option.short_name.empty() && !option.long_name.empty();
  const std::string names = both ? option.short_name + "," + option.long_name : option.name();
  if (option.is_flag()) return app.add_flag(names);
  return app.add_option(names)->take_all();
}

// `source` is where the user wrote the text: the option, or its environment variable.
void store(const Option& option, const std::string& source, const std::string& text) {
  if (!option.value.store(text)) {
    throw usage_error(fmt::format("{} is \"{}\", but {} is expected", source, text, option.value.expected));
  }
}

void accept(Option& option, const std::vector<std::string>& texts) {
  option.given = !texts.empty();
  option.texts = texts;
  if (texts.size() > 1 && option.value.repeat == Value::Repeat::kRefuse) {
    throw usage_error(fmt::format("{} is given {} times, but takes one {}", option.name(), texts.size(),
                                  option.value_name));
  }
  for (const std::string& text : texts) store(option, option.name(), text);
  if (option.given || option.environment.empty()) return;
  const char* inherited = std::getenv(option.environment.c_str());
  if (inherited != nullptr && *inherited != '\0') store(option, option.environment, inherited);
}

}  // namespace

void parse(Command& command, std::span<char* const> arguments) {
  check_values_are_present(command, arguments);
  CLI::App app;
  app.set_help_flag();
  app.allow_extras();
  std::vector<const CLI::Option*> found;
  found.reserve(command.options.size());
  for (const Option& option : command.options) found.push_back(declare(app, option));

  try {
    app.parse(std::vector<std::string>{arguments.rbegin(), arguments.rend()});
  } catch (const CLI::ParseError& error) {
    throw usage_error(error.what());
  }
  for (const std::string& argument : app.remaining()) {
    if (argument != "--") throw unknown_argument(command, argument);
  }
  for (std::size_t i = 0; i < found.size(); ++i) accept(command.options[i], found[i]->results());
}

}  // namespace hrxdb::cli
