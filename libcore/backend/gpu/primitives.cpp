#include "backend/gpu/primitives.h"

#include "backend/chain.h"
#include "backend/gpu/resources.h"
#include "kernels/gpu/primitives.h"

namespace hrxdb::gpu {
namespace {

static_assert(backend::kMaxChainValues <= kMaxArraySize);

class Primitives final : public backend::Primitives {
 public:
  explicit Primitives(int ordinal) : stream_{ordinal} {}

  [[nodiscard]] bool is_host() const override { return false; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    static_cast<void>(stream_.enter());
    const auto buffer = std::make_shared<DeviceBuffer>();
    return {buffer, buffer->hold(bytes)};
  }

  void upload(void* device, const void* host, std::size_t bytes) override {
    static_cast<void>(stream_.enter());
    if (bytes != 0) stream_.upload(static_cast<char*>(device), static_cast<const char*>(host), bytes);
    stream_.finish();
  }
  void download(void* host, const void* device, std::size_t bytes) override {
    static_cast<void>(stream_.enter());
    if (bytes != 0) stream_.download(static_cast<char*>(host), static_cast<const char*>(device), bytes);
    stream_.finish();
  }

  double time(const std::function<void()>& work) override {
    static_cast<void>(stream_.enter());
    return stream_.time(std::cref(work));
  }

  void mask(const Array& values, kernels::Predicate predicate, std::uint64_t* mask) override {
    gpu::mask(stream_.enter(), values, predicate, mask);
  }
  void scan(const Array& values, kernels::Scan kind, void* sums) override {
    const Queue queue = stream_.enter();
    check(gpu::scan(queue, values, kind, sums, scratch_.hold(scan_scratch_bytes(values.size))), "scan");
  }
  void compact(const Array& values, const std::uint64_t* mask, void* kept, std::uint64_t* count) override {
    const Queue queue = stream_.enter();
    void* scratch = scratch_.hold(compact_scratch_bytes(values.size));
    check(gpu::compact(queue, values, mask, kept, count, scratch), "compact");
  }
  void gather(const Array& values, const Array& places, void* gathered) override {
    gpu::gather(stream_.enter(), values, places, gathered);
  }
  void sort(const kernels::Sort& job) override {
    const Queue queue = stream_.enter();
    check(gpu::sort(queue, job, scratch_.hold(sort_scratch_bytes(job.keys.size, job.keys.type))), "sort");
  }
  void run_length(const Array& values, const kernels::Runs& runs) override {
    const Queue queue = stream_.enter();
    void* scratch = scratch_.hold(run_length_scratch_bytes(values.size));
    check(gpu::run_length(queue, values, runs, scratch), "find runs");
  }
  void histogram(const Array& values, kernels::Bins bins, std::uint64_t* counts) override {
    gpu::histogram(stream_.enter(), values, bins, counts);
  }
  void reduce(const kernels::Reduce& job) override {
    const Queue queue = stream_.enter();
    gpu::reduce(queue, job, scratch_.hold(reduce_scratch_bytes(job)));
  }
  void walsh_hadamard(const kernels::WalshHadamard& job) override {
    gpu::walsh_hadamard(stream_.enter(), job);
  }

  void build_table(std::span<const kernels::KeyBatch> batches, kernels::HashBuild build,
                   kernels::HashReport* report) override {
    gpu::build_table(stream_.enter(), batches, build, report);
  }
  void probe(kernels::HashTable table, const kernels::KeyBatch& batch, std::uint64_t* rows,
             std::uint64_t* matches) override {
    gpu::probe(stream_.enter(), table, batch, rows, matches);
  }

 private:
  Stream stream_;
  DeviceBuffer scratch_;
};

}  // namespace

std::unique_ptr<backend::Primitives> make_primitives(int ordinal) {
  return std::make_unique<Primitives>(ordinal);
}

}  // namespace hrxdb::gpu
