// A buffer of uninitialised values that starts on a cache line, so that no SIMD load straddles two lines.
#pragma once

#include <cstddef>
#include <memory>
#include <new>

namespace hrxdb {

inline constexpr std::size_t kCacheLineBytes = 64;

template <typename T>
class AlignedBuffer {
 public:
  explicit AlignedBuffer(std::size_t size = 0) { reserve(size); }

  // If the buffer has to grow, its contents are lost.
  void reserve(std::size_t size) {
    if (size <= size_) return;
    values_.reset(static_cast<T*>(::operator new(size * sizeof(T), kAlignment)));
    size_ = size;
  }

  [[nodiscard]] T* data() { return values_.get(); }
  [[nodiscard]] const T* data() const { return values_.get(); }

 private:
  static constexpr std::align_val_t kAlignment{kCacheLineBytes};
  struct AlignedDelete {
    void operator()(T* values) const { ::operator delete(values, kAlignment); }
  };

  std::unique_ptr<T, AlignedDelete> values_;
  std::size_t size_ = 0;
};

}  // namespace hrxdb
