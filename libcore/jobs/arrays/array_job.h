// The context that every array operation (hrxdb-column) receives, and the declarations of the larger
// operations.
#pragma once

#include <cstdint>
#include <string>

#include "backend/chain.h"
#include "hrxdb/arrays.h"
#include "jobs/arrays/numbers.h"
#include "jobs/arrays/output.h"

namespace hrxdb::arrays {

struct ArrayJob {
  std::string_view name;
  const ArrayOptions& args;
  const JobControl& control;
  ArrayOutput& output;
  const std::string& device;
  backend::Chain& chain;
  std::string& stats;

  [[nodiscard]] Numbers read() const { return read_numbers(args.paths.front()); }

  // The arguments of these helpers are arrays on the device.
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

// The predicate "value COMPARISON given". For an FP32 array, `given` is rounded to FP32, so that a test for
// 0.1 finds a stored 0.1.
inline kernels::Predicate rounded_predicate(kernels::Scalar type, kernels::Comparison comparison,
                                            kernels::Number given) {
  const kernels::Number number = type == kernels::Scalar::kF32 ? static_cast<float>(given) : given;
  return kernels::predicate_for(type, comparison, number);
}

// summaries.cpp
void histogram(const ArrayJob& job);
void reduce(const ArrayJob& job, kernels::Reduction reduction);

// join.cpp
void join(const ArrayJob& job);

}  // namespace hrxdb::arrays
