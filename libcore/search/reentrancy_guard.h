// Refuses a call that begins while another of the same object is running, as both would use one workspace.
#pragma once

#include <atomic>

#include "base/errors.h"

namespace hrxdb {

// Marks an object as busy for the guard's lifetime. Nothing else may touch the `is_busy` flag.
class ReentrancyGuard {
 public:
  explicit ReentrancyGuard(bool& is_busy) : is_busy_{is_busy} {
    if (!is_busy_.exchange(true)) return;
    throw usage_error("the object is in the middle of another call",
                      "make one for each thread, and one for calls from within a handler");
  }
  ReentrancyGuard(const ReentrancyGuard&) = delete;
  ReentrancyGuard& operator=(const ReentrancyGuard&) = delete;
  ~ReentrancyGuard() { is_busy_.store(false); }

 private:
  std::atomic_ref<bool> is_busy_;
};

}  // namespace hrxdb
