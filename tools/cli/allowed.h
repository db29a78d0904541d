// Refuses options that do not apply, for tools whose options depend on the operation.
#pragma once

#include <algorithm>
#include <string>
#include <string_view>

#include "base/errors.h"
#include "base/text.h"
#include "cli/tool.h"

namespace hrxdb::cli {

// Throws if the command line has an option or operand that `task` would ignore. `names` is a space-separated
// list of those that it takes, besides the general ones.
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
