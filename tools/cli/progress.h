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

// Shown while it lives, if the tool shows progress: "searching: 41% of 10,000 queries, 3,400/s, 0:02 left".
// It has its own clock, so it keeps ticking through a long step.
class Progress {
 public:
  // The arguments are those of a JobStage. With no `unit`, only the time is shown.
  Progress(Tool& tool, std::string activity, std::string unit = {}, std::uint64_t total = 0,
           double trend = 0);

  // Cheap, and safe on any thread.
  void advance(std::uint64_t count) { done_.fetch_add(count, std::memory_order_relaxed); }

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
