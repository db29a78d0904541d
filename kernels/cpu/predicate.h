// Comparisons with a number, as predicates on ranks. They are made on the host, for any device.
#pragma once

#include <cstdint>

#include "kernels/contract/primitives.h"

namespace hrxdb::kernels {

enum class Comparison : std::uint8_t { kEqual, kNotEqual, kLess, kLessOrEqual, kGreater, kGreaterOrEqual };

// Holds every value of every Scalar exactly.
using Number = long double;

Number number_of_rank(std::uint64_t rank, Scalar type);

// Passes the values x for which `x comparison number` is true. The number need not be one that the type
// has. NaN equals NaN, and is neither less nor greater than anything.
Predicate predicate_for(Scalar type, Comparison comparison, Number number);

}  // namespace hrxdb::kernels
