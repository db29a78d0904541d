// Generates the completion scripts for bash, zsh and fish from a command's options.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "cli/command.h"

namespace hrxdb::cli {
namespace {

// What a shell can offer as an option's value.
enum class Offer : std::uint8_t { kNothing, kWord, kWordList, kFile, kNamedFile, kFolder };

const std::vector<std::string>& words_of(const Option& option) {
  return option.value.choices.empty() ? option.value.suggestions : option.value.choices;
}

std::string words(const Option& option) { return fmt::format("{}", fmt::join(words_of(option), " ")); }

Offer offer_for(const Option& option) {
  if (!words_of(option).empty()) return option.value_name.ends_with(",...") ? Offer::kWordList : Offer::kWord;
  if (option.value_name == "DIR") return Offer::kFolder;
  if (option.value_name.ends_with("=FILE")) return Offer::kNamedFile;
  return option.value.names_files ? Offer::kFile : Offer::kNothing;
}

std::vector<std::string> names_of(const Option& option) {
  std::vector<std::string> names{option.short_name, option.long_name};
  std::erase(names, "");
  return names;
}

// Puts `prefix` before each of the `special` characters.
std::string escape(std::string_view text, std::string_view special, std::string_view prefix = "\\") {
  std::string escaped;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) escaped += prefix;
    escaped += c;
  }
  return escaped;
}

// Bash passes the word and the one before it, and takes the = of --name=value for a word of its own.
// File names are left to Readline, which knows how to quote them.
constexpr std::string_view kBash = R"(# Completion of {name} for bash.
_{name}() {{
  local word=$2 option=$3 words=
  [[ $option != = ]] || option=${{COMP_WORDS[COMP_CWORD - 2]}}
  case $option in
{values}    *)
      if [[ $word == -* ]]; then
        words='{options}'
{first_operand}      else
        compopt -o bashdefault -o default
      fi
      ;;
  esac
  local item=${{word##*,}} IFS=$' \n'
  COMPREPLY=($(compgen -P "${{word%"$item"}}" -W "$words" -- "$item"))
}}
complete -F _{name} {name}
)";

constexpr std::string_view kBashFirstOperand =
    R"(      elif [[ ! " ${{COMP_WORDS[*]:1:COMP_CWORD-1}} " =~ \ ({})\  ]]; then
        words='{}'
)";

std::string bash_action(const Option& option) {
  switch (offer_for(option)) {
    case Offer::kWord:
    case Offer::kWordList: return fmt::format("words='{}'", words(option));
    case Offer::kFile: return "compopt -o bashdefault -o default";
    case Offer::kFolder: return "compopt -o dirnames";
    default: return ":";  // What follows NAME= looks like an operand, and so completes as a file.
  }
}

std::string for_bash(const Command& command) {
  std::vector<std::string> all_names;
  std::string values;
  std::string first_operand;
  for (const Option& option : command.options) {
    const std::vector<std::string> names = names_of(option);
    all_names.insert(all_names.end(), names.begin(), names.end());
    if (!option.is_operand() && !option.is_flag()) {
      values += fmt::format("    {}) {} ;;\n", fmt::join(names, " | "), bash_action(option));
    } else if (!words_of(option).empty()) {
      first_operand = fmt::format(kBashFirstOperand, fmt::join(words_of(option), "|"), words(option));
    }
  }
  return fmt::format(kBash, fmt::arg("name", command.name), fmt::arg("values", values),
                     fmt::arg("options", fmt::join(all_names, " ")),
                     fmt::arg("first_operand", first_operand));
}

// The script works both from a folder of $fpath and when it is sourced.
constexpr std::string_view kZsh = R"(#compdef {0}
_{0}() {{
  _arguments -S{1}
}}
if [[ $funcstack[1] == _{0} ]]; then _{0} "$@"; else compdef _{0} {0}; fi
)";

std::string zsh_action(const Option& option) {
  switch (offer_for(option)) {
    case Offer::kWord: return fmt::format("({})", words(option));
    case Offer::kWordList: return "_sequence compadd - " + words(option);
    case Offer::kFile: return "_files";
    case Offer::kNamedFile: return R"({compset -P "*=" && _files})";
    case Offer::kFolder: return "_files -/";
    default: return " ";
  }
}

// The arguments of zsh's _arguments for one option.
std::vector<std::string> zsh_specs(const Option& option) {
  if (option.is_operand()) {
    if (words_of(option).empty()) return {"*:file:_files"};
    return {":operation:" + zsh_action(option), "*:file:_files"};
  }
  std::vector<std::string> specs = names_of(option);
  const std::string repeats =
      option.value.repeat == Value::Repeat::kCollect ? "*" : fmt::format("({})", fmt::join(specs, " "));
  const std::string help = fmt::format("[{}]", escape(option.help, "[]\\"));
  for (std::string& spec : specs) {
    spec = option.is_flag()
               ? fmt::format("{}{}{}", repeats, spec, help)
               : fmt::format("{}{}{}{}:{}:{}", repeats, spec, spec == option.long_name ? '=' : '+', help,
                             escape(option.value_name, ":"), zsh_action(option));
  }
  return specs;
}

std::string for_zsh(const Command& command) {
  std::string specs;
  for (const Option& option : command.options) {
    for (const std::string& spec : zsh_specs(option)) {
      specs += fmt::format(" \\\n    '{}'", escape(spec, "'", R"('\')"));
    }
  }
  return fmt::format(kZsh, command.name, specs);
}

std::string fish_action(const Option& option) {
  switch (offer_for(option)) {
    case Offer::kWord: return fmt::format("-x -a '{}'", words(option));
    case Offer::kWordList: return fmt::format("-x -a '(__fish_append , {})'", words(option));
    case Offer::kFile:
    case Offer::kNamedFile: return "-r -F";
    case Offer::kFolder: return "-x -a '(__fish_complete_directories)'";
    default: return "-x";
  }
}

std::string for_fish(const Command& command) {
  std::string script = fmt::format("# Completion of {} for fish.\n", command.name);
  for (const Option& option : command.options) {
    if (option.is_operand() && words_of(option).empty()) continue;  // Files are the default.
    script += "complete -c " + command.name;
    if (option.is_operand()) {
      script += fmt::format(" -n 'not __fish_seen_subcommand_from {0}' -f -a '{0}'\n", words(option));
      continue;
    }
    if (!option.short_name.empty()) script += " -s " + option.short_name.substr(1);
    if (!option.long_name.empty()) script += " -l " + option.long_name.substr(2);
    if (!option.is_flag()) script += " " + fish_action(option);
    script += fmt::format(" -d '{}'\n", escape(option.help, "'\\"));
  }
  return script;
}

}  // namespace

std::string completions(const Command& command, std::string_view shell) {
  if (shell == "bash") return for_bash(command);
  return shell == "zsh" ? for_zsh(command) : for_fish(command);
}

}  // namespace hrxdb::cli
