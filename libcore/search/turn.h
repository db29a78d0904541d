// Refuses a call that begins while another of the same object is running, as both would use one workspace.
#pragma once

#include <atomic>

#include "base/errors.h"

namespace hrxdb {

// Has an object to itself while it lives. Nothing else may touch the object's flag.
class Turn {
 public:
  explicit Turn(bool& is_busy) : is_busy_{is_busy} {
    if (!is_busy_.exchange(true)) return;
    throw usage_error("the object is in the middle of another call",
                      "make one for each thread, and one for calls from within a handler");
  }
  Turn(const Turn&) = delete;
  Turn& operator=(const Turn&) = delete;
  ~Turn() { is_busy_.store(false); }

 private:
  std::atomic_ref<bool> is_busy_;
};

}  // namespace hrxdb
