// How the tools handle signals: closed pipes, truncated input files, and requests to stop.
#pragma once

#include <string_view>

namespace hrxdb::cli {

// From here on:
// - A closed pipe ends the process quietly, even if its parent ignored SIGPIPE.
// - A write past the file size limit fails as on a full disk, instead of dumping core.
// - Touching a mapped file that was cut short is an error that names the file, with exit status 1.
// - No file can take the number of a closed standard stream, and so receive what was meant for that.
// `tool_name` must live as long as the process.
void guard_process(std::string_view tool_name);

// From here on SIGINT, SIGTERM and SIGHUP only make is_stopped() true, unless they were being ignored.
void defer_stop_signals();
bool is_stopped();
// If one of those signals has arrived, ends the process as it would have, so that the shell can tell.
void end_if_stopped();

}  // namespace hrxdb::cli
