// Runs a sequence of array primitives on one device. Intermediate results stay there until they are fetched:
//
//   const Array scores = chain.put(array_of(on_host));
//   const Array high = chain.compact(scores, chain.mask(scores, above_zero));
//   const std::vector<float> sorted = chain.fetch<float>(chain.sort(high).keys);
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <utility>
#include <vector>

#include "backend/primitives.h"

namespace hrxdb::backend {

inline constexpr std::uint64_t kMaxChainValues = INT32_MAX;

struct SortOrder {
  unsigned key_bits = 64;
  bool descending = false;
};

class Chain {
 public:
  struct Sorted {
    Array keys;
    Array payload;
  };
  struct Runs {
    Array values;
    Array lengths;
  };
  struct BuiltIndex {
    kernels::HashTable table;
    kernels::HashReport report;
    unsigned rebuilds = 0;
  };
  struct Matches {
    Array rows;
    Array count;  // One value.
  };

  // Releases the results made during its lifetime; without a Scope, they last as long as the chain. Their
  // memory is reused, so a loop with a Scope in its body allocates only in its first iteration.
  class Scope {
   public:
    explicit Scope(Chain& chain) : chain_{chain}, used_{chain.used_}, views_{chain.views_.size()} {}
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;
    ~Scope() {
      chain_.used_ = used_;
      chain_.views_.resize(views_);
    }

   private:
    Chain& chain_;
    std::size_t used_;
    std::size_t views_;
  };

  explicit Chain(std::unique_ptr<Primitives> device) : device_{std::move(device)} {}

  [[nodiscard]] Primitives& device() const { return *device_; }

  // Uploads an array. Keep the host's values alive, as the CPU uses them in place. Throws if there are more
  // than kMaxChainValues.
  Array put(const Array& on_host);
  const std::uint64_t* put_words(std::span<const std::uint64_t> words);
  kernels::KeyBatch put(const kernels::KeyBatch& on_host);

  // These three wait for the device. view() returns an array in host memory, which lasts as long as a result.
  std::uint64_t length(const Array& array);
  Array view(const Array& array);
  template <typename T>
  std::vector<T> fetch(const Array& array) {
    std::vector<T> values(length(array));
    device_->download(values.data(), array.values, values.size() * sizeof(T));
    return values;
  }

  const std::uint64_t* mask(const Array& values, kernels::Predicate predicate);
  Array scan(const Array& values, kernels::PrefixSum kind);
  Array compact(const Array& values, const std::uint64_t* mask);
  Array gather(const Array& values, const Array& places);
  Sorted sort(const Array& keys, SortOrder order = {}, const std::optional<Array>& payload = {});
  Runs run_length(const Array& values);
  Array histogram(const Array& values, kernels::Bins bins);
  // Reduces the whole array, or each run of it. Results are 64 bits wide; see kernels::Reduction.
  Array reduce(kernels::Reduction reduction, const Array& values);
  Array reduce(kernels::Reduction reduction, const Array& values, const Runs& runs);
  // Transforms each row of `width` FP32 values.
  Array walsh_hadamard(const Array& matrix, std::uint32_t width, float scale);

  // Builds a hash table of the keys, and waits for it. If a key does not fit, it rebuilds with a larger
  // capacity. A `capacity` of 0 means one chosen from the number of keys.
  BuiltIndex index(std::span<const kernels::KeyBatch> batches, std::uint64_t capacity = 0);
  Matches probe(kernels::HashTable table, const kernels::KeyBatch& batch);

 private:
  struct Allocation {
    std::shared_ptr<void> memory;
    std::size_t bytes = 0;
  };

  void* allocate_bytes(std::size_t bytes);
  template <typename T>
  T* allocate(std::size_t count) {
    return static_cast<T*>(allocate_bytes(count * sizeof(T)));
  }
  void* allocate_like(const Array& array) { return allocate_bytes(array.size * bytes_of(array.type)); }

  std::unique_ptr<Primitives> device_;
  std::vector<Allocation> blocks_;
  std::size_t used_ = 0;
  std::vector<std::vector<std::uint64_t>> views_;
};

}  // namespace hrxdb::backend
