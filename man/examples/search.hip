// The five rows nearest to each of three queries that are on the GPU already.
#include "example.h"

int main(int argc, char** argv) {
  return example::run(argc, argv, [](const hrxdb::GpuCorpus& corpus, hipStream_t stream) {
    // These stand for a model's output. Their length does not matter, and the search reads them in place.
    std::vector<float> values(3 * corpus.dims());
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<float>(i % 7) - 3;
    const example::Buffer queries{values};

    hrxdb::GpuSearcher searcher{corpus};
    hrxdb::GpuResults results{corpus.gpu()};
    searcher.search({queries.data(), hrxdb::DType::kF32, 3, corpus.dims()}, {.k = 5}, results, stream);
    example::print(results);
  });
}
