// Erases and redraws the status line around each message, and escapes control characters.
#include "cli/console.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cstdio>

namespace hrxdb::cli {
namespace {

constexpr const char* kEraseLine = "\r\x1b[K";

std::string printable(std::string_view text) {
  std::string result;
  for (const char letter : text) {
    const auto byte = static_cast<unsigned char>(letter);
    if (byte < 0x20 || byte == 0x7f) {
      result += fmt::format("\\x{:02x}", byte);
    } else {
      result += letter;
    }
  }
  return result;
}

std::size_t terminal_columns() {
  winsize size{};
  return ::ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

// Ignores a failure, as there is nowhere to report it.
void emit(const std::string& text) { static_cast<void>(std::fputs(text.c_str(), stderr)); }

}  // namespace

Console::Console() : is_terminal_{::isatty(STDERR_FILENO) == 1} {}

void Console::print_line(std::string_view text) {
  const std::scoped_lock lock{mutex_};
  emit((status_.empty() ? "" : kEraseLine) + printable(text) + '\n' + status_);
}

void Console::set_status(std::string_view text) {
  if (!is_terminal_) {
    if (!text.empty()) print_line(text);
    return;
  }
  const std::scoped_lock lock{mutex_};
  if (text.empty() && status_.empty()) return;
  status_ = printable(text).substr(0, terminal_columns() - 1);  // A line that wraps cannot be erased.
  emit(kEraseLine + status_);
}

}  // namespace hrxdb::cli
