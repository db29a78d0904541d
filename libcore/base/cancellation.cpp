// Keeps each thread's CancelScope.
#include "base/cancellation.h"

#include "hrxdb/cancel.h"
#include "hrxdb/error.h"

namespace hrxdb {

CancelPoll& current_cancel_poll() {
  thread_local CancelPoll poll = nullptr;
  return poll;
}

void throw_if_cancelled() {
  const CancelPoll poll = current_cancel_poll();
  if (poll != nullptr && *poll && (*poll)()) throw Error{ErrorKind::kCancelled, "the call was cancelled"};
}

CancelScope::CancelScope(std::function<bool()> is_cancelled)
    : is_cancelled_{std::move(is_cancelled)}, outer_{std::exchange(current_cancel_poll(), &is_cancelled_)} {}

CancelScope::~CancelScope() { current_cancel_poll() = outer_; }

}  // namespace hrxdb
