// Short ways to make an Error of each kind.
#pragma once

#include <fmt/core.h>

#include <cerrno>
#include <string>
#include <utility>

#include "hrxdb/error.h"

namespace hrxdb {

inline Error data_error(const std::string& message, std::string hint = {}) {
  return {ErrorKind::kData, message, std::move(hint)};
}
inline Error usage_error(const std::string& message, std::string hint = {}) {
  return {ErrorKind::kUsage, message, std::move(hint)};
}
inline Error device_error(const std::string& message, std::string hint = {}) {
  return {ErrorKind::kDevice, message, std::move(hint)};
}

// A data error with no hint, whose message is "NAME: " and then the formatted text.
template <typename... Arguments>
Error file_error(std::string_view name, fmt::format_string<Arguments...> text, Arguments&&... arguments) {
  return data_error(fmt::format("{}: {}", name, fmt::format(text, std::forward<Arguments>(arguments)...)));
}

// Makes an error such as "a.npy: cannot open: No such file or directory", where `action` is "open".
Error io_error(const std::string& path, const char* action, int error_number = errno);

inline void warn(const WarningHandler& handler, const std::string& message) {
  if (handler) handler(message);
}

}  // namespace hrxdb
