// A value that is made when it is first asked for, on whichever thread that is.
#pragma once

#include <memory>
#include <mutex>

namespace hrxdb {

template <typename Value>
class Lazy {
 public:
  // If make() throws, the next call tries again.
  template <typename Make>
  const Value& get(Make make) const {
    const std::scoped_lock lock{*mutex_};
    if (!value_) value_ = std::make_shared<const Value>(make());
    return *value_;
  }

 private:
  // Pointers both, so that an owner can be moved, and needs no more than a declaration of Value.
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  mutable std::shared_ptr<const Value> value_;
};

}  // namespace hrxdb
