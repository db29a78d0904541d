// What only a real GPU can show: that reserved work is queued without a wait, and in the right order.
//
// A kernel holds the first stream until the host lets go. All the work is queued behind it meanwhile, by
// turns on that stream and on a second, which only the library's events hold back.
#include <algorithm>
#include <random>

#include "man/examples/example.h"

#if defined(__NVCC__)
#define hipDeviceSynchronize cudaDeviceSynchronize
#define hipEvent_t cudaEvent_t
#define hipHostFree cudaFreeHost
#define hipHostMalloc cudaHostAlloc
#define hipStreamCreateWithFlags cudaStreamCreateWithFlags
#define hipStreamNonBlocking cudaStreamNonBlocking
#define hipStreamWaitEvent cudaStreamWaitEvent
#endif

namespace {

using example::Buffer;
using example::check;
using hrxdb::DType;

constexpr std::uint32_t kDims = 96;
constexpr std::uint64_t kK = 100;
constexpr std::uint64_t kCounts[] = {1, 2, 3, 5, 33, 64, 100, 257, 1000};
constexpr long long kPatienceCycles = 10'000'000'000;

// Leaves the gate at -1 if it gives up. The queries appear only now, so a search that starts early is wrong.
__global__ void hold(volatile int* gate, const float* staged, float* queries, std::size_t values) {
  const long long start = clock64();
  while (*gate == 0 && clock64() - start < kPatienceCycles) {
  }
  if (*gate == 0) *gate = -1;
  for (std::size_t i = threadIdx.x; i < values; i += blockDim.x) queries[i] = staged[i];
}

std::vector<float> random_values(std::size_t count, unsigned seed) {
  std::mt19937 random{seed};
  std::vector<float> values(count);
  for (float& value : values) value = static_cast<float>(random() % 2001) / 1000 - 1;
  return values;
}

void expect(bool truth, const char* what) {
  if (!truth) throw std::runtime_error{what};
}

void run(const hrxdb::Gpu& gpu, std::uint64_t row_count, hrxdb::Sketch sketch) {
  const std::vector rows = random_values(row_count * kDims, 1);
  const std::vector values = random_values(1000 * kDims, 2);
  const auto on_host = hrxdb::Corpus::from_memory(rows.data(), DType::kF32, row_count, kDims);
  const auto corpus = hrxdb::GpuCorpus::load(gpu, on_host);
  hrxdb::GpuSearcher searcher{corpus, {.sketch = sketch}};
  searcher.reserve(1000, kK);
  std::vector<hrxdb::GpuResults> results;
  for (const std::uint64_t count : kCounts) results.emplace_back(gpu, count, kK);
  hrxdb::GpuRowSet seen{gpu, row_count};
  const Buffer staged{values};
  const Buffer<float> queries{values.size()};
  const Buffer<float> gathered{kDims};

  hipStream_t streams[3];
  for (hipStream_t& stream : streams) check(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
  void* gate_memory = nullptr;
  check(hipHostMalloc(&gate_memory, sizeof(int), 0));
  auto* gate = static_cast<volatile int*>(gate_memory);
  *gate = 0;
  check(hipDeviceSynchronize());
  const std::uint64_t bytes = gpu.used_bytes();

  hold<<<1, 32, 0, streams[0]>>>(gate, staged.data(), queries.data(), values.size());
  for (std::size_t i = 0; i < results.size(); ++i) {
    searcher.search({queries.data(), DType::kF32, kCounts[i], kDims}, {.k = kK - 11 * i}, results[i],
                    streams[i % 2]);
  }
  seen.add(std::vector<std::uint64_t>{0}, streams[2]);
  seen.add(results[0], streams[2]);
  check(hipStreamWaitEvent(streams[2], static_cast<hipEvent_t>(results[1].ready()), 0));
  corpus.gather({results[1].hits().rows, 1, gathered.data()}, streams[2]);
  expect(*gate == 0, "a call waited for the stream");
  *gate = 1;
  check(hipDeviceSynchronize());
  expect(gpu.used_bytes() == bytes, "a call allocated");

  hrxdb::Searcher cpu{on_host, {.device = "cpu"}};
  hrxdb::Results expected;
  hrxdb::Results found;
  for (std::size_t i = results.size(); i-- > 0;) {
    cpu.search(std::span{values}.first(kCounts[i] * kDims), {.k = kK - 11 * i}, expected);
    results[i].download(found);
    for (std::size_t query = 0; query < kCounts[i]; ++query)
      expect(std::ranges::equal(found.hits(query), expected.hits(query)), "the hits are not the CPU's");
  }
  const std::uint64_t best = expected.hits(0)[0].row;
  expect(std::ranges::equal(gathered.download(), std::span{rows}.subspan(best * kDims, kDims)),
         "gather ran early");
  std::uint64_t word = 0;
  check(hipMemcpy(&word, seen.words() + best / 64, sizeof word, hipMemcpyDefault));
  expect((word >> best % 64 & 1) != 0, "the set took its rows early");

  for (hipStream_t stream : streams) check(hipStreamDestroy(stream));
  check(hipHostFree(gate_memory));
}

}  // namespace

int main() {
  try {
    const hrxdb::Gpu gpu{example::kBackend};
    using enum hrxdb::Sketch;
    for (const hrxdb::Sketch sketch : {kAuto, kNone, k4Bits, k8Bits})
      run(gpu, sketch == kAuto ? 2'000'000 : 100'000, sketch);
    return 0;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
    return 1;
  }
}
