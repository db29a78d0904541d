// A value that is computed on first use. Any thread may ask for it.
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
  // Both are pointers, so that the owner can be moved and Value can be an incomplete type.
  std::unique_ptr<std::mutex> mutex_ = std::make_unique<std::mutex>();
  mutable std::shared_ptr<const Value> value_;
};

}  // namespace hrxdb
