// What an operation works with.
#pragma once

#include <string>

#include "backend/chain.h"
#include "cli/tool.h"
#include "column/args.h"
#include "column/numbers.h"
#include "column/output.h"

namespace hrxdb::column {

struct Job {
  cli::Tool& tool;
  const Args& args;
  Output& output;
  const std::string& device;
  backend::Chain& chain;

  [[nodiscard]] const std::string& name() const { return args.operands.front(); }
  [[nodiscard]] Numbers read() const { return read_numbers(args.paths().front()); }

  // Both take arrays on the device.
  void write(const Array& results) const { output.results().write_column(chain.view(results)); }
  void write(const Array& keys, const Array& results) const {
    output.write(chain.view(keys), chain.view(results));
  }
};

// join.cpp
void join(const Job& job);

}  // namespace hrxdb::column
