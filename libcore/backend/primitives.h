// The interface to a device's array primitives (sort, scan, reduce and so on) and its hash index. Chain wraps
// it and manages the memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "kernels/contract/hash_index.h"
#include "kernels/contract/primitives.h"

namespace hrxdb::backend {

using kernels::Array;

// Each operation does what the function of the same name in kernels/cpu does, but on device memory. It may
// return before the device has finished.
class Primitives {
 public:
  virtual ~Primitives() = default;

  // Whether the device's memory is the host's, so that nothing need be copied.
  [[nodiscard]] virtual bool is_host() const = 0;
  virtual std::shared_ptr<void> allocate(std::size_t bytes) = 0;
  // upload() and download() wait for all earlier work.
  virtual void upload(void* device, const void* host, std::size_t bytes) = 0;
  virtual void download(void* host, const void* device, std::size_t bytes) = 0;
  // Returns the device time, in seconds, of the operations that `work` calls.
  virtual double time(const std::function<void()>& work) = 0;

  virtual void mask(const Array& values, kernels::Predicate predicate, std::uint64_t* mask) = 0;
  virtual void scan(const Array& values, kernels::PrefixSum kind, void* sums) = 0;
  virtual void compact(const Array& values, const std::uint64_t* mask, void* kept, std::uint64_t* count) = 0;
  virtual void gather(const Array& values, const Array& places, void* gathered) = 0;
  virtual void sort(const kernels::Sort& job) = 0;
  virtual void run_length(const Array& values, const kernels::RunOutputs& runs) = 0;
  virtual void histogram(const Array& values, kernels::Bins bins, std::uint64_t* counts) = 0;
  virtual void reduce(const kernels::Reduce& job) = 0;
  virtual void walsh_hadamard(const kernels::WalshHadamard& job) = 0;

  virtual void build_table(std::span<const kernels::KeyBatch> batches, kernels::HashBuild build,
                           kernels::HashReport* report) = 0;
  virtual void probe(kernels::HashTable table, const kernels::KeyBatch& batch, std::uint64_t* rows,
                     std::uint64_t* matches) = 0;
};

}  // namespace hrxdb::backend
