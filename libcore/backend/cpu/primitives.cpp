// The CPU's implementation of Primitives, which passes each call on to kernels/cpu.
#include <algorithm>

#include "backend/cpu/backend.h"
#include "backend/primitives.h"
#include "base/aligned_buffer.h"
#include "base/stopwatch.h"
#include "kernels/cpu/hash_index.h"
#include "kernels/cpu/primitives.h"

namespace hrxdb::backend::cpu {
namespace {

namespace on_cpu = kernels::cpu;

class CpuPrimitives final : public Primitives {
 public:
  explicit CpuPrimitives(unsigned threads) : parallel_{threads} {}

  [[nodiscard]] bool is_host() const override { return true; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    const auto buffer = std::make_shared<AlignedBuffer<std::byte>>(bytes);
    return {buffer, buffer->data()};
  }

  void upload(void* device, const void* host, std::size_t bytes) override { download(device, host, bytes); }
  void download(void* host, const void* device, std::size_t bytes) override {
    std::copy_n(static_cast<const std::byte*>(device), bytes, static_cast<std::byte*>(host));
  }

  double time(const std::function<void()>& work) override {
    const Stopwatch stopwatch;
    work();
    return stopwatch.seconds();
  }

  void mask(const Array& values, kernels::Predicate predicate, std::uint64_t* mask) override {
    on_cpu::mask(parallel_, values, predicate, mask);
  }
  void scan(const Array& values, kernels::PrefixSum kind, void* sums) override {
    on_cpu::scan(parallel_, values, kind, sums);
  }
  void compact(const Array& values, const std::uint64_t* mask, void* kept, std::uint64_t* count) override {
    *count = on_cpu::compact(parallel_, values, mask, kept);
  }
  void gather(const Array& values, const Array& places, void* gathered) override {
    on_cpu::gather(parallel_, values, places, gathered);
  }
  void sort(const kernels::Sort& job) override { on_cpu::sort(parallel_, job); }
  void run_length(const Array& values, const kernels::RunOutputs& runs) override {
    on_cpu::run_length(parallel_, values, runs);
  }
  void histogram(const Array& values, kernels::Bins bins, std::uint64_t* counts) override {
    on_cpu::histogram(parallel_, values, bins, counts);
  }
  void reduce(const kernels::Reduce& job) override { on_cpu::reduce(parallel_, job); }
  void walsh_hadamard(const kernels::WalshHadamard& job) override { on_cpu::walsh_hadamard(parallel_, job); }

  void build_table(std::span<const kernels::KeyBatch> batches, kernels::HashBuild build,
                   kernels::HashReport* report) override {
    *report = on_cpu::build_table(parallel_, batches, build);
  }
  void probe(kernels::HashTable table, const kernels::KeyBatch& batch, std::uint64_t* rows,
             std::uint64_t* matches) override {
    *matches = on_cpu::probe(parallel_, table, batch, rows);
  }

 private:
  Parallel parallel_;
};

}  // namespace

std::unique_ptr<Primitives> CpuBackend::make_primitives(int /*ordinal*/, const DeviceOptions& options) {
  return std::make_unique<CpuPrimitives>(options.threads);
}

}  // namespace hrxdb::backend::cpu
