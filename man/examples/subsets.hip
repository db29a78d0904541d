// For each even row, the nearest odd one, both counted within their own subset. One gathered subset is
// adopted as a corpus, and the other gives the queries.
#include "example.h"

struct Subset {
  // Every second row, from `first` on.
  Subset(const hrxdb::GpuCorpus& corpus, std::uint64_t first, hipStream_t stream)
      : count{(corpus.rows() + 1 - first) / 2},
        pitch{(corpus.dims() + 7) / 8 * 8},  // Adopted rows are padded to 16 bytes, with zeros.
        rows{numbers(first)},
        halves{count * pitch},
        matrix{halves.data(), hrxdb::DType::kF16, count, corpus.dims(), pitch * sizeof(std::uint16_t)} {
    corpus.gather({rows.data(), count, halves.data(), matrix.dtype, matrix.stride_bytes}, stream);
  }

  std::vector<std::uint64_t> numbers(std::uint64_t first) const {
    std::vector<std::uint64_t> all(count);
    for (std::size_t i = 0; i < count; ++i) all[i] = first + 2 * i;
    return all;
  }

  std::uint64_t count;
  std::uint32_t pitch;
  example::Buffer<std::uint64_t> rows;
  example::Buffer<std::uint16_t> halves;
  hrxdb::GpuMatrix matrix;
};

int main(int argc, char** argv) {
  return example::run(argc, argv, [](const hrxdb::GpuCorpus& corpus, hipStream_t stream) {
    const Subset even{corpus, 0, stream};
    const Subset odd{corpus, 1, stream};

    hrxdb::GpuSearcher searcher{hrxdb::GpuCorpus::adopt(corpus.gpu(), odd.matrix, stream)};
    hrxdb::GpuResults nearest{corpus.gpu()};
    searcher.search(even.matrix, {.k = 1}, nearest, stream);
    example::print(nearest);
  });
}
