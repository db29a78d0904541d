#include "bench/self_test/sample.h"

#include <memory>
#include <numeric>
#include <utility>

#include "base/half.h"
#include "base/random.h"
#include "base/thread_pool.h"

namespace hrxdb::self_test {
namespace {

template <typename Value, typename Make>
Corpus corpus_of(DType dtype, std::uint64_t rows, std::uint32_t dims, std::uint64_t seed, Make value_of) {
  const std::shared_ptr<Value[]> values = std::make_unique_for_overwrite<Value[]>(rows * dims);
  Parallel{}.for_each(rows * dims, 1 << 20, [&, data = values.get()](std::size_t i, unsigned) {
    data[i] = value_of(random_word(seed, i));
  });
  return Corpus::from_memory(values.get(), dtype, rows, dims, values);
}

float number_of(std::uint64_t word) { return static_cast<float>(static_cast<std::int32_t>(word)) * 0x1p-31F; }

}  // namespace

Corpus random_corpus(DType dtype, std::uint64_t rows, std::uint32_t dims, std::uint64_t seed) {
  if (dtype == DType::kF32) return corpus_of<float>(dtype, rows, dims, seed, number_of);
  if (dtype == DType::kU8) {
    return corpus_of<std::uint8_t>(dtype, rows, dims, seed,
                                   [](std::uint64_t word) { return static_cast<std::uint8_t>(word); });
  }
  return corpus_of<std::uint16_t>(dtype, rows, dims, seed,
                                  [](std::uint64_t word) { return float_to_half(number_of(word)); });
}

std::vector<float> random_queries(DType dtype, std::size_t count, std::uint32_t dims, std::uint64_t seed) {
  std::vector<std::uint64_t> rows(count);
  std::iota(rows.begin(), rows.end(), 0);
  std::vector<float> values(count * dims);
  random_corpus(dtype, count, dims, seed).gather(rows, values);
  return values;
}

Sample::Sample(SampleSize of_size)
    : size{std::move(of_size)},
      halves{random_corpus(DType::kF16, size.rows, size.dims, 1)},
      floats{random_corpus(DType::kF32, size.rows, size.dims, 2)},
      bytes{random_corpus(DType::kU8, size.rows, size.dims, 3)},
      float_queries{random_queries(DType::kF32, query_count(), size.dims, 4)},
      byte_queries{random_queries(DType::kU8, query_count(), size.dims, 5)} {}

std::span<const float> Sample::queries_for(const Corpus& corpus, std::size_t count) const {
  return std::span{corpus.dtype() == DType::kU8 ? byte_queries : float_queries}.first(count * size.dims);
}

}  // namespace hrxdb::self_test
