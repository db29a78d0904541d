// The outcome of voting for one row.
#pragma once

#include <cstdint>

namespace hrxdb::kernels {

inline constexpr unsigned kMaxFamilies = 64;

struct alignas(16) Votes {
  std::uint64_t row = 0;
  std::uint64_t families = 0;  // Bit f is set if some query of family f has the row as a hit.

  bool operator==(const Votes&) const = default;
};

}  // namespace hrxdb::kernels
