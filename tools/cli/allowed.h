// For a tool whose options depend on what it is asked to do.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"
#include "cli/tool.h"

namespace hrxdb::cli {

// Throws if the command line has an option or operand that `task` would ignore. `names` lists, with spaces
// between them, those that it takes besides the general ones.
inline void allow_only(const Tool& tool, std::string_view task, std::string_view names) {
  const auto allowed = split(names, ' ');
  for (const Option& option : tool.command().options) {
    const bool is_needed = option.required || option.section == "General";
    if (option.given && !is_needed && std::ranges::count(allowed, option.name()) == 0) {
      throw usage_error(option.name() + " does not go with " + std::string{task});
    }
  }
}

}  // namespace hrxdb::cli
