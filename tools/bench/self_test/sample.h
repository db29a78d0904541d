// The seeded data that the self-test's jobs run on.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "hrxdb/corpus.h"

namespace hrxdb::self_test {

struct SampleSize {
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;
  std::vector<std::size_t> batches;  // Sizes of batches of queries, in ascending order.
};

// `dtype` is kF16, kF32 or kU8. Numbers lie between -1 and 1.
Corpus random_corpus(DType dtype, std::uint64_t rows, std::uint32_t dims, std::uint64_t seed);
// The same values as a corpus of that type would have.
std::vector<float> random_queries(DType dtype, std::size_t count, std::uint32_t dims, std::uint64_t seed);

struct Sample {
  explicit Sample(SampleSize of_size);

  // The first queries that suit the corpus.
  [[nodiscard]] std::span<const float> queries_for(const Corpus& corpus, std::size_t count) const;
  [[nodiscard]] std::size_t query_count() const { return size.batches.back(); }

  SampleSize size;
  Corpus halves;
  Corpus floats;
  Corpus bytes;
  std::vector<float> float_queries;
  std::vector<float> byte_queries;
};

}  // namespace hrxdb::self_test
