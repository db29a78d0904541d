// What libhrxdb throws, besides std::bad_alloc, and the channel for its warnings.
#pragma once

#include <functional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <utility>

#include "hrxdb/export.h"

namespace hrxdb {

// The first three values are the tools' exit statuses.
enum class ErrorKind { kData = 1, kUsage = 2, kDevice = 3, kCancelled };

// what() is one line: the place, what was found and what was expected. hint() is the cure, or empty.
class HRXDB_API Error : public std::runtime_error {
 public:
  Error(ErrorKind kind, const std::string& message, std::string hint = {}, int error_number = 0)
      : std::runtime_error{message}, kind_{kind}, error_number_{error_number}, hint_{std::move(hint)} {}

  [[nodiscard]] ErrorKind kind() const noexcept { return kind_; }
  [[nodiscard]] const std::string& hint() const noexcept { return hint_; }
  // The errno, if the system refused to read or write a file. Otherwise 0.
  [[nodiscard]] int error_number() const noexcept { return error_number_; }

 private:
  ErrorKind kind_;
  int error_number_;
  std::string hint_;
};

// The library never prints. It passes each warning, as one line, to a handler; an empty one drops them.
using WarningHandler = std::function<void(const std::string& message)>;

// Errors, hints and warnings name options in backquotes, as in "`skip_bad` passes over such rows". A front
// end calls this to replace each such name by its own spelling, such as a command-line flag.
HRXDB_API std::string spell_options(std::string_view message,
                                    const std::function<std::string(std::string_view name)>& spell);

}  // namespace hrxdb
