// What the process does when its surroundings fail.
#pragma once

#include <atomic>
#include <optional>
#include <string_view>

namespace hrxdb::cli {

// From here on:
// - A closed pipe ends the process quietly, even if its parent ignored SIGPIPE.
// - A write past the file size limit fails as on a full disk, instead of dumping core.
// - Touching a mapped file that was cut short is an error that names the file, with exit status 1.
// - No file can take the number of a closed standard stream, and so receive what was meant for that.
// `tool_name` must live as long as the process.
void guard_process(std::string_view tool_name);

// While it lives, SIGINT, SIGTERM and SIGHUP are left for wait() to deal with, unless they were being
// ignored. There is at most one at a time.
class StopSignals {
 public:
  StopSignals();
  StopSignals(const StopSignals&) = delete;
  StopSignals& operator=(const StopSignals&) = delete;
  // A signal that came too late for wait() takes effect now.
  ~StopSignals();

  // Returns the signal's number, 0 if the time has run out, or nothing once cancel() has been called.
  std::optional<int> wait(double seconds);
  void cancel();

  // As the signal would have, so that a shell can tell.
  static void end_process(int signal);

 private:
  std::atomic<bool> cancelled_ = false;
};

}  // namespace hrxdb::cli
