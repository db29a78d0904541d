// The GPU's implementation of Primitives, which provides scratch memory and queues the kernels.
#include "backend/gpu/backend.h"

#include <algorithm>

#include "backend/chain.h"
#include "backend/gpu/resources.h"
#include "backend/gpu/upload.h"
#include "kernels/gpu/primitives.h"
#include "kernels/gpu/stream_api.h"
#include "kernels/gpu/top_k.h"

namespace hrxdb::gpu {
namespace {

static_assert(backend::kMaxChainValues <= kMaxArraySize);

// The keys that top_k() needs for its buffers and its results. The number never falls as k grows.
std::size_t top_k_keys(std::size_t rows, std::uint32_t k) {
  const std::uint64_t slots = default_top_k_slots(k);
  return rows * (k + (slots > kMaxSharedSlots ? slots : 0));
}

class GpuStreamPrimitives final : public backend::StreamPrimitives {
 public:
  explicit GpuStreamPrimitives(int ordinal) : stream_{ordinal} {}

  [[nodiscard]] bool is_host() const override { return false; }

  std::shared_ptr<void> allocate(std::size_t bytes) override {
    static_cast<void>(stream_.enter());
    const auto buffer = std::make_shared<DeviceBuffer>();
    return {buffer, buffer->hold(bytes)};
  }

  void upload(void* device, const void* host, std::size_t bytes) override {
    upload_unpinned(stream_, device, host, bytes);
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
  void scan(const Array& values, kernels::PrefixSum kind, void* sums) override {
    const Queue queue = stream_.enter();
    gpu::scan(queue, values, kind, sums, scratch_.hold(scan_scratch_bytes(values.size)));
  }
  void compact(const Array& values, const std::uint64_t* mask, void* kept, std::uint64_t* count) override {
    const Queue queue = stream_.enter();
    void* scratch = scratch_.hold(compact_scratch_bytes(values.size));
    gpu::compact(queue, values, mask, kept, count, scratch);
  }
  void gather(const Array& values, const Array& places, void* gathered) override {
    gpu::gather(stream_.enter(), values, places, gathered);
  }
  void sort(const kernels::Sort& job) override {
    const Queue queue = stream_.enter();
    gpu::sort(queue, job, scratch_.hold(sort_scratch_bytes(job.keys.size, job.keys.type)));
  }
  void run_length(const Array& values, const kernels::RunOutputs& runs) override {
    const Queue queue = stream_.enter();
    void* scratch = scratch_.hold(run_length_scratch_bytes(values.size));
    gpu::run_length(queue, values, runs, scratch);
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

  void on(GpuStream stream, const std::function<void()>& work) override { stream_.on(stream, work); }

  void reserve(std::uint64_t values) override {
    stream_.catch_up();
    scratch_.hold(
        std::max({scan_scratch_bytes(values), compact_scratch_bytes(values), run_length_scratch_bytes(values),
                  sort_scratch_bytes(values, kernels::Scalar::kU32),
                  sort_scratch_bytes(values, kernels::Scalar::kU64)}));
  }
  void reserve_top_k(std::size_t rows, std::uint32_t k) override {
    stream_.catch_up();
    scratch_.hold<Key>(top_k_keys(rows, k));
  }

  void top_k(const GpuMatrix& scores, const kernels::HitArrays& hits) override {
    const Queue queue = stream_.enter();
    Key* best = scratch_.hold<Key>(top_k_keys(hits.queries, hits.width));
    const TopK job{.scores = static_cast<const float*>(scores.values),
                   .rows = hits.queries,
                   .width = scores.columns,
                   .pitch = scores.stride_bytes / sizeof(float),
                   .k = hits.width,
                   .threads = kDefaultTopKThreads,
                   .slots = static_cast<std::uint32_t>(
                       std::min<std::uint64_t>(default_top_k_slots(hits.width), scores.columns)),
                   .buffers = best + std::size_t{hits.queries} * hits.width,
                   .best = best};
    if (hits.width != 0) select_top_k(queue, job);
    publish_hits(queue, {.keys = best, .pitch = hits.width}, hits);
  }
  void histogram_between(const Array& values, const Array& edges, std::uint64_t* counts) override {
    const Queue queue = stream_.enter();
    auto* ranks = scratch_.hold<std::uint64_t>(edges.size);
    rank_values(queue, edges, ranks);
    gpu::histogram(queue, values, {static_cast<std::uint32_t>(edges.size - 1), ranks}, counts);
  }
  void widen_ranks(std::uint64_t* ranks, std::uint64_t count, kernels::Scalar type) override {
    gpu::widen_ranks(stream_.enter(), ranks, count, type);
  }

 private:
  Stream stream_;
  DeviceBuffer scratch_;
};

}  // namespace

std::unique_ptr<backend::StreamPrimitives> make_stream_primitives(int ordinal) {
  return std::make_unique<GpuStreamPrimitives>(ordinal);
}

std::unique_ptr<backend::Primitives> GpuBackend::make_primitives(int ordinal,
                                                                 const DeviceOptions& /*options*/) {
  return make_stream_primitives(ordinal);
}

}  // namespace hrxdb::gpu
