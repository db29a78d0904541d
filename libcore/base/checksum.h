// The checksum of everything that hrxdb stores: XXH3, 64 bits, unseeded.
#pragma once

#define XXH_INLINE_ALL  // Saves every process from loading a shared library.
#include <xxhash.h>

#include <cstddef>
#include <cstdint>

namespace hrxdb {

class Checksum {
 public:
  Checksum() { XXH3_64bits_reset(&state_); }

  Checksum& add(const void* data, std::size_t bytes) {
    XXH3_64bits_update(&state_, data, bytes);
    return *this;
  }
  [[nodiscard]] std::uint64_t value() const { return XXH3_64bits_digest(&state_); }

 private:
  XXH3_state_t state_{};
};

}  // namespace hrxdb
