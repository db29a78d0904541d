// What the examples share. They are written in HIP, and under nvcc its names stand for CUDA's.
#pragma once

#include <hrxdb/gpu.h>

#include <cstdio>
#include <exception>
#include <memory>
#include <stdexcept>
#include <vector>

#if defined(__NVCC__)
#include <cuda_fp16.h>
#define hipError_t cudaError_t
#define hipFree cudaFree
#define hipGetErrorString cudaGetErrorString
#define hipMalloc cudaMalloc
#define hipMemcpy cudaMemcpy
#define hipMemcpyAsync cudaMemcpyAsync
#define hipMemcpyDefault cudaMemcpyDefault
#define hipStreamCreate cudaStreamCreate
#define hipStreamDestroy cudaStreamDestroy
#define hipStream_t cudaStream_t
#define hipSuccess cudaSuccess
#else
#include <hip/hip_fp16.h>
#include <hip/hip_runtime.h>
#endif

namespace example {

#if defined(__NVCC__)
inline constexpr const char* kBackend = "cuda";
#else
inline constexpr const char* kBackend = "hip";
#endif

inline void check(hipError_t status) {
  if (status != hipSuccess) throw std::runtime_error{hipGetErrorString(status)};
}

// Values in the GPU's memory.
template <typename T>
class Buffer {
 public:
  explicit Buffer(const std::vector<T>& values) : size_{values.size()} {
    void* memory = nullptr;
    check(hipMalloc(&memory, size_ * sizeof(T)));
    memory_.reset(memory, [](void* own) { static_cast<void>(hipFree(own)); });
    check(hipMemcpy(memory, values.data(), size_ * sizeof(T), hipMemcpyDefault));
  }
  explicit Buffer(std::size_t size) : Buffer{std::vector<T>(size)} {}

  T* data() const { return static_cast<T*>(memory_.get()); }

  // Waits for the example's stream, as that is an ordinary one.
  std::vector<T> download() const {
    std::vector<T> values(size_);
    check(hipMemcpy(values.data(), data(), size_ * sizeof(T), hipMemcpyDefault));
    return values;
  }

 private:
  std::size_t size_;
  std::shared_ptr<void> memory_;
};

// A line for each hit: its query, its row and its score.
inline void print(const hrxdb::GpuResults& on_gpu) {
  hrxdb::Results results;
  on_gpu.download(results);
  for (std::size_t query = 0; query < results.size(); ++query) {
    for (const hrxdb::Hit& hit : results.hits(query))
      std::printf("%zu %lu %.9g\n", query, hit.row, hit.score);
  }
}

// Loads the file that the first argument names, and calls body(corpus, stream). Errors end as in the tools.
template <typename Body>
int run(int argc, char** argv, Body body) {
  try {
    if (argc != 2) throw hrxdb::Error{hrxdb::ErrorKind::kUsage, "expected one argument, a file of vectors"};
    const hrxdb::Gpu gpu{kBackend};
    const auto corpus = hrxdb::GpuCorpus::load(gpu, hrxdb::Corpus::open({argv[1]}));
    hipStream_t stream = nullptr;
    check(hipStreamCreate(&stream));
    body(corpus, stream);
    check(hipStreamDestroy(stream));
    return 0;
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s: %s\n", argv[0], failure.what());
    const auto* error = dynamic_cast<const hrxdb::Error*>(&failure);
    return error != nullptr ? static_cast<int>(error->kind()) : 1;
  }
}

}  // namespace example
