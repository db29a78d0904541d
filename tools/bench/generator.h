// Generates the rows and queries of a benchmark from a seed. The default is Gaussian FP16 vectors, whose lack
// of structure is the worst case for a search that prunes.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/random.h"
#include "base/thread_pool.h"
#include "hrxdb/corpus.h"

namespace hrxdb::bench {

// Zeroed memory for rows x row_bytes, in huge pages where the system offers them. Nothing is touched
// here, so the threads that fill it share the page faults.
std::shared_ptr<void> map_pages(std::uint64_t rows, std::size_t row_bytes);

template <class Value>
std::shared_ptr<Value> allocate_rows(std::uint64_t rows, std::uint32_t dims) {
  return std::static_pointer_cast<Value>(map_pages(rows, dims * sizeof(Value)));
}

// Runs work(slice, thread) over the vectors [0, count).
template <class Work>
void for_each_slice(Parallel& parallel, std::uint64_t count, std::uint32_t dims, const Work& work) {
  // A slice spans a few huge pages, so that two threads seldom wait for the same page fault.
  parallel.for_each_slice(count, (std::size_t{1} << 22) / dims, work);
}

// Selects one of several independent random sequences from the same seed.
enum class RandomStream : std::uint8_t { kRows, kQueries, kCopies, kFilter, kGroups, kCentres };

constexpr std::uint64_t stream_key(std::uint64_t seed, RandomStream stream) {
  return random_word(seed, static_cast<std::uint64_t>(stream));
}

// The mean and covariance of real embeddings, stored as a linear map that gives random vectors the same ones.
class Moments {
 public:
  // Measures an evenly spaced sample of up to 100,000 rows. Throws if their values are too large for FP16.
  Moments(const Corpus& rows, Parallel& parallel);

  [[nodiscard]] std::uint32_t dims() const { return dims_; }

  // Replaces each of `count` FP16 vectors z, whose values have variance 1 / dims, by mean + L z, where
  // L L^T is dims times the covariance. No vector's result depends on the others.
  void impose(std::uint16_t* halves, std::size_t count) const;

 private:
  std::uint32_t dims_;
  // The map, in panels of consecutive outputs: each panel's means, then its weights for each input that it
  // uses.
  std::vector<float> panels_;
};

struct Distribution {
  std::uint64_t seed = 1;
  // If set, the vectors get this mean, covariance and dimension. If null, they have independent values and
  // about unit length.
  std::shared_ptr<const Moments> like;
  // If not 0, each vector gets half of its variance from one of this many centres, drawn like the vectors.
  std::uint64_t clusters = 0;
};

// An endless table of vectors. Each depends only on its number, so threads can make them in any order.
class GaussianVectors {
 public:
  GaussianVectors(const Distribution& distribution, RandomStream stream, std::uint32_t dims);

  // Writes the `dims` FP16 values of each of `count` vectors, from vector `first` on.
  void write(std::uint64_t first, std::uint64_t count, std::uint16_t* halves) const;

 private:
  void write_independent(std::uint64_t vector_key, std::uint16_t* halves) const;
  void write_clustered(std::uint64_t vector_key, std::uint16_t* halves) const;

  std::shared_ptr<const Moments> like_;
  std::uint64_t key_;
  std::uint64_t clusters_;
  std::uint64_t centres_key_;
  std::uint32_t dims_;
  std::vector<std::uint16_t> quantiles_;  // Sixteen random bits pick one of these.
};

// Writes vector `number` of an endless table of uniformly random packed bits.
template <typename Value>
void write_random_bytes(std::uint64_t key, std::uint64_t number, std::span<Value> values) {
  const std::uint64_t vector_key = random_word(key, number);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<std::uint8_t>(random_word(vector_key, i / 8) >> (i % 8 * 8));
  }
}

// A cache of generated corpora. A corpus with fewer rows is a prefix of a longer one, and shares its memory.
class GeneratedCorpora {
 public:
  explicit GeneratedCorpora(Distribution distribution) : distribution_{std::move(distribution)} {}

  Corpus get(std::uint64_t rows, std::uint32_t dims, Parallel& parallel);
  // Rows of packed bits. They are small, so a shorter corpus does not share a longer one.
  Corpus get_bytes(std::uint64_t rows, std::uint32_t dims, Parallel& parallel);

 private:
  struct GeneratedRows {
    Corpus corpus;
    std::shared_ptr<std::uint16_t> halves;
  };

  Distribution distribution_;
  std::vector<GeneratedRows> entries_;
  std::vector<Corpus> byte_corpora_;
};

// An endless, numbered sequence of queries, of which any part can be made again.
class QueryGenerator {
 public:
  // Vectors with the distribution of the generated rows, but independent of them.
  static QueryGenerator gaussian(const Distribution& distribution, std::uint32_t dims);
  // Uniformly random packed bits.
  static QueryGenerator random_bytes(std::uint64_t seed, std::uint32_t dims);
  // The rows in order, starting over after the last.
  static QueryGenerator rows_in_order(Corpus rows, std::string description);
  // Rows drawn at random, since the corpus's order may be meaningful. Zero and bad rows are skipped.
  static QueryGenerator random_rows(Corpus corpus, std::uint64_t seed);

  // The same queries, except that the first of each batch is query 0.
  [[nodiscard]] QueryGenerator with_first_in_each(std::uint64_t batch) const;

  [[nodiscard]] const std::string& description() const { return description_; }

  // Fills `values` with query `number` and those after it.
  void fill(std::uint64_t number, std::span<float> values, Parallel& parallel) const;
  [[nodiscard]] std::vector<float> first(std::uint64_t count, Parallel& parallel) const;

 private:
  using MakeQuery = std::function<void(std::uint64_t number, std::span<float> values)>;
  QueryGenerator(std::string description, std::uint32_t dims, MakeQuery make)
      : description_{std::move(description)}, dims_{dims}, make_{std::move(make)} {}

  std::string description_;
  std::uint32_t dims_;
  MakeQuery make_;
};

}  // namespace hrxdb::bench
