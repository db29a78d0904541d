// A status line for work that turns out to take longer than a second.
#pragma once

#include <atomic>
#include <cstdint>
#include <functional>
#include <stop_token>
#include <string>
#include <thread>

#include "base/stopwatch.h"
#include "cli/tool.h"

namespace hrxdb::cli {

// "10,000".
std::string with_commas(std::uint64_t number);

// Shown while it lives, if the tool shows progress: "searching: 41% of 10,000 queries, 3,400/s, 0:02 left".
// It has its own clock, so it keeps ticking through a long step.
class Progress {
 public:
  // With no `unit`, only the time is shown. A `total` of 0 is unknown.
  // `trend` is how much longer than the average the last unit takes, as a share of that average:
  // 1 if the time for each rises from nothing, and -1 if it falls to nothing.
  Progress(Tool& tool, std::string activity, std::string unit = {}, std::uint64_t total = 0,
           double trend = 0);

  // Cheap, and safe on any thread.
  void advance(std::uint64_t count) { done_.fetch_add(count, std::memory_order_relaxed); }
  // advance(), for the library to call.
  [[nodiscard]] std::function<void(std::size_t)> counter() {
    return [this](std::size_t count) { advance(count); };
  }

 private:
  void tick(Tool& tool, const std::stop_token& stop) const;
  [[nodiscard]] std::string describe() const;

  std::string activity_;
  std::string unit_;
  std::uint64_t total_;
  double trend_;
  std::atomic<std::uint64_t> done_ = 0;
  Stopwatch elapsed_;
  std::jthread ticker_;  // Last, so that it stops first.
};

}  // namespace hrxdb::cli
