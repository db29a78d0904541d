// What an operation works with.
#pragma once

#include <cstdint>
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

  // These take arrays on the device.
  [[nodiscard]] std::uint64_t count_passing(const Array& values, kernels::Predicate predicate) const {
    return chain.length(chain.compact(values, chain.mask(values, predicate)));
  }
  void write(const Array& results) const { output.results().write_column(chain.view(results)); }
  void write(const Array& keys, const Array& results) const {
    output.write(chain.view(keys), chain.view(results));
  }
};

inline Array positions_of(const Array& array) { return kernels::positions<std::uint32_t>(array.size); }

inline kernels::Scalar sum_type(kernels::Scalar type) {
  return is_signed_integer(type) ? kernels::Scalar::kI64 : kernels::Scalar::kU64;
}

// Rounds as the column was, so that --eq 0.1 finds the 0.1 of an FP32 one.
inline kernels::Predicate predicate_for(kernels::Scalar type, Test test) {
  const kernels::Number number =
      type == kernels::Scalar::kF32 ? static_cast<float>(test.number) : test.number;
  return kernels::predicate_for(type, test.comparison, number);
}

// summaries.cpp
void histogram(const Job& job);
void reduce(const Job& job, kernels::Reduction reduction);

// join.cpp
void join(const Job& job);

}  // namespace hrxdb::column
