// The signal handlers. That of SIGBUS finds the name of the truncated file in /proc/self/maps.
#include "cli/signals.h"

#include <fcntl.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <charconv>
#include <climits>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <span>

#include "hrxdb/error.h"

namespace hrxdb::cli {
namespace {

std::string_view reporting_tool;
std::atomic<int> stop_signal;

// Up to guard_process(), this file runs in a signal handler: it must not allocate, lock or use stdio.

std::string_view read_line(int descriptor, std::span<char> buffer) {
  std::size_t size = 0;
  while (size < buffer.size() && ::read(descriptor, &buffer[size], 1) == 1 && buffer[size] != '\n') ++size;
  return {buffer.data(), size};
}

// The kernel lists each mapping as "BEGIN-END permissions offset device inode /path".
std::string_view file_mapped_at(std::uintptr_t address, std::span<char> buffer) {
  const int maps = ::open("/proc/self/maps", O_RDONLY | O_CLOEXEC);
  for (auto line = read_line(maps, buffer); !line.empty(); line = read_line(maps, buffer)) {
    std::uintptr_t begin = 0;
    std::uintptr_t end = 0;
    const char* dash = std::from_chars(line.begin(), line.end(), begin, 16).ptr;
    if (dash != line.end()) std::from_chars(dash + 1, line.end(), end, 16);
    const std::size_t path = line.find('/');
    if (begin <= address && address < end && path != std::string_view::npos) return line.substr(path);
  }
  return "an input file";
}

void report_lost_page(int /*signal*/, siginfo_t* fault, void* /*context*/) {
  static std::atomic_flag reported;
  while (reported.test_and_set()) ::pause();  // Every scanning thread gets here; only one reports.

  static std::array<char, PATH_MAX + 128> buffer;
  for (const std::string_view part : std::initializer_list<std::string_view>{
           reporting_tool, ": ", file_mapped_at(reinterpret_cast<std::uintptr_t>(fault->si_addr), buffer),
           ": the file was cut short, or its disk failed, while it was being read\n"
           "hint: to replace a file that is in use, write the new one beside it and rename that\n"}) {
    if (::write(STDERR_FILENO, part.data(), part.size()) < 0) break;
  }
  ::_exit(static_cast<int>(ErrorKind::kData));
}

void note_stop(int signal) { stop_signal = signal; }

}  // namespace

void guard_process(std::string_view tool_name) {
  reporting_tool = tool_name;
  struct sigaction on_lost_page{};
  on_lost_page.sa_sigaction = report_lost_page;
  on_lost_page.sa_flags = SA_SIGINFO;
  ::sigaction(SIGBUS, &on_lost_page, nullptr);
  std::signal(SIGPIPE, SIG_DFL);
  std::signal(SIGXFSZ, SIG_IGN);

  // Fill each closed standard stream with /dev/null, as open() takes the lowest free number. It is opened in
  // the wrong direction, so that using the stream still fails.
  for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    if (::fcntl(stream, F_GETFD) < 0) ::open("/dev/null", stream == STDIN_FILENO ? O_WRONLY : O_RDONLY);
  }
}

void defer_stop_signals() {
  for (const int signal : {SIGINT, SIGTERM, SIGHUP}) {
    if (std::signal(signal, note_stop) == SIG_IGN) std::signal(signal, SIG_IGN);
  }
}

bool is_stopped() { return stop_signal != 0; }

void end_if_stopped() {
  const int signal = stop_signal;
  if (signal == 0) return;
  std::signal(signal, SIG_DFL);
  std::raise(signal);
  ::_exit(128 + signal);  // The first process of a container is immune to the signal.
}

}  // namespace hrxdb::cli
