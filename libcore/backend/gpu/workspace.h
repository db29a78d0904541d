// The memory of a search: how much each query gets, and so how many are searched at once.
#pragma once

#include <cstddef>
#include <cstdint>

#include "backend/gpu/encoding_choice.h"
#include "backend/gpu/resources.h"
#include "backend/gpu/scans.h"

namespace hrxdb::gpu {

// More queries at once than this gain nothing.
inline constexpr std::uint32_t kMaxPassQueries = 16384;

// Cuts arrays out of one block of memory. With null for that, it only counts.
class Arena {
 public:
  explicit Arena(std::byte* memory) : memory_{memory} {}

  template <typename T>
  void take(T*& array, std::size_t count) {
    if (memory_ != nullptr && count != 0) array = reinterpret_cast<T*>(memory_ + used_bytes_);
    used_bytes_ += kernels::round_up<std::size_t>(count * sizeof(T), kStepBytes);
  }
  [[nodiscard]] std::size_t used_bytes() const { return used_bytes_; }

 private:
  std::byte* memory_;
  std::size_t used_bytes_ = 0;
};

// Makes `buffer` large enough for the arrays that take_all(arena) takes, and gives them their places in it.
template <typename TakeAll>
void carve_from(DeviceBuffer& buffer, const TakeAll& take_all) {
  Arena counting{nullptr};
  take_all(counting);
  Arena arena{buffer.hold(counting.used_bytes())};
  take_all(arena);
}

struct RoundSizes {
  std::uint32_t first_tiles;  // The most tiles to scan with no floor.
  std::uint32_t growth;       // At least 2.
};

class Workspace {
 public:
  // `budget_bytes` is 0 to choose from what is free, and again whenever that proves wrong.
  Workspace(const GpuSchedule& schedule, unsigned processors, std::uint64_t budget_bytes);

  // Lays out a search for as many of the queries as the budget holds, growing the memory if need be.
  // Throws OutOfMemory if it does not hold one. The queries, bands and results are left to the caller.
  Search lay_out(std::size_t query_count, std::uint32_t k, const ChosenEncoding& chosen);

  // While fixed, the workspace takes fewer queries at once rather than grow, unless not even one fits.
  void set_fixed_size(bool fixed) { fixed_ = fixed; }

  // How fast the search's rounds can grow, for its candidates to fit and to be worth another round.
  [[nodiscard]] RoundSizes round_sizes(const Search& search, double survivors) const;

  // For sort_long_results(), or null if the lists of the last search laid out are not long.
  [[nodiscard]] std::byte* sort_scratch() const { return sort_scratch_; }

  [[nodiscard]] std::size_t bytes() const { return memory_.bytes(); }

 private:
  [[nodiscard]] Search shape(std::uint32_t query_count, std::uint32_t k, const ChosenEncoding& chosen) const;
  Search fit(std::size_t query_count, std::uint32_t k, const ChosenEncoding& chosen);

  GpuSchedule schedule_;
  unsigned processors_;
  bool is_automatic_;
  std::uint64_t budget_bytes_;
  DeviceBuffer memory_;
  std::byte* sort_scratch_ = nullptr;
  bool fixed_ = false;
};

}  // namespace hrxdb::gpu
