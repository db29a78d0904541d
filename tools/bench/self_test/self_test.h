// hrxdb-info --self-test: runs every scan and job on each device, and compares the answers with the CPU's.
#pragma once

#include <string>

namespace hrxdb::self_test {

// Prints a JSON line as each step ends, so that a crash leaves a report too. `device_names` is as --device
// takes it, or empty for all. If any check fails, it ends with a device error.
void run(const std::string& device_names);

}  // namespace hrxdb::self_test
