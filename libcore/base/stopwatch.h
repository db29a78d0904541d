// Measures the wall-clock time since its construction.
#pragma once

#include <chrono>

namespace hrxdb {

class Stopwatch {
 public:
  [[nodiscard]] double seconds() const {
    return std::chrono::duration<double>(Clock::now() - start_).count();
  }

 private:
  using Clock = std::chrono::steady_clock;
  Clock::time_point start_ = Clock::now();
};

// Adds its own lifetime, in seconds, to a total.
class ScopedTimer {
 public:
  explicit ScopedTimer(double& total_seconds) : total_seconds_{total_seconds} {}
  ~ScopedTimer() { total_seconds_ += stopwatch_.seconds(); }

 private:
  double& total_seconds_;
  Stopwatch stopwatch_;
};

}  // namespace hrxdb
