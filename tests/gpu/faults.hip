// Makes one mistake on purpose, so that scripts/release-check can see each checker find it.
//
//   faults memcheck | racecheck
#include <string_view>

#include "man/examples/example.h"

namespace {

using example::Buffer;

constexpr std::uint32_t kValues = 256;

// A kernel of the library's own reads past the end of its input.
void overrun(const hrxdb::Gpu& gpu) {
  const Buffer<std::uint32_t> values{kValues - 4};
  const Buffer<std::uint64_t> sum{1};
  hrxdb::GpuPrimitives primitives{gpu};
  primitives.reduce(hrxdb::GpuReduction::kSum, hrxdb::GpuArray::of(values.data(), kValues), sum.data(),
                    nullptr);
  static_cast<void>(sum.download());
}

__global__ void reverse_without_barrier(std::uint32_t* values) {
  __shared__ std::uint32_t shared[kValues];
  shared[threadIdx.x] = values[threadIdx.x];
  values[threadIdx.x] = shared[kValues - 1 - threadIdx.x];
}

void race() {
  const Buffer<std::uint32_t> values{kValues};
  reverse_without_barrier<<<1, kValues>>>(values.data());
  static_cast<void>(values.download());
}

}  // namespace

// It always succeeds, so any other status is the checker's.
int main(int argc, char** argv) {
  try {
    const hrxdb::Gpu gpu{example::kBackend};
    if (argc == 2 && std::string_view{argv[1]} == "memcheck") {
      overrun(gpu);
    } else {
      race();
    }
  } catch (const std::exception& failure) {
    std::fprintf(stderr, "%s\n", failure.what());
  }
}
