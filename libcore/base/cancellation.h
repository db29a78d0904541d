// The library's side of CancelScope: long loops poll it, and threads that help a call take on its scope.
#pragma once

#include <functional>
#include <utility>

namespace hrxdb {

using CancelPoll = const std::function<bool()>*;

// That of the innermost CancelScope that this thread works for, or null.
CancelPoll& current_cancel_poll();

void throw_if_cancelled();

// Has this thread poll on behalf of another, for as long as it lives.
class BorrowedCancelPoll {
 public:
  explicit BorrowedCancelPoll(CancelPoll poll) : own_{std::exchange(current_cancel_poll(), poll)} {}
  BorrowedCancelPoll(const BorrowedCancelPoll&) = delete;
  BorrowedCancelPoll& operator=(const BorrowedCancelPoll&) = delete;
  ~BorrowedCancelPoll() { current_cancel_poll() = own_; }

 private:
  CancelPoll own_;
};

}  // namespace hrxdb
