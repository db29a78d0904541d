// hrxdb-info --self-test: runs every scan and job on each device, and compares the answers with the CPU's.
#pragma once

#include <string>

namespace hrxdb::self_test {

// Prints a JSON line as each step ends, so that even a crash leaves a report. `device_names` is the value of
// --device, or empty for all devices. If any check fails, it throws a device error at the end.
void run(const std::string& device_names);

}  // namespace hrxdb::self_test
