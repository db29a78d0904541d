// From row 0, step again and again to the nearest row that has not been visited. The host queues the whole
// walk, and waits only for its end.
#include "example.h"

constexpr std::size_t kSteps = 20;

int main(int argc, char** argv) {
  return example::run(argc, argv, [](const hrxdb::GpuCorpus& corpus, hipStream_t stream) {
    hrxdb::GpuSearcher searcher{corpus};
    searcher.reserve(1, 1);
    hrxdb::GpuResults nearest{corpus.gpu(), 1, 1};
    hrxdb::GpuRowSet visited{corpus.gpu(), corpus.rows()};
    const example::Buffer<float> query{corpus.dims()};
    const example::Buffer<std::uint64_t> path{kSteps + 1};

    const std::uint64_t start[] = {0};
    visited.add(start, stream);
    for (std::uint64_t* here = path.data(); here < path.data() + kSteps; ++here) {
      corpus.gather({.rows = here, .count = 1, .values = query.data()}, stream);
      searcher.search({query.data(), hrxdb::DType::kF32, 1, corpus.dims()}, {.k = 1, .excluded = &visited},
                      nearest, stream);
      visited.add(nearest, stream);
      example::check(hipMemcpyAsync(here + 1, nearest.hits().rows, sizeof *here, hipMemcpyDefault, stream));
    }

    for (const std::uint64_t row : path.download()) {
      if (row != hrxdb::kNoRow) std::printf("%lu\n", row);
    }
  });
}
