// Writes to standard error: whole lines from any thread, above a status line that is redrawn in place.
#pragma once

#include <mutex>
#include <string>
#include <string_view>

namespace hrxdb::cli {

class Console {
 public:
  Console();

  [[nodiscard]] bool is_terminal() const { return is_terminal_; }

  // Control characters are escaped, so a name from a user's file stays on its line.
  void print_line(std::string_view text);

  // On a terminal, replaces the status line, which empty text removes. Elsewhere, prints a line.
  void set_status(std::string_view text);

 private:
  bool is_terminal_;
  std::mutex mutex_;
  std::string status_;
};

}  // namespace hrxdb::cli
