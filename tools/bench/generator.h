// Seeded Gaussian vectors in FP16. With no structure they are the hardest data for a search that prunes.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <utility>
#include <vector>

#include "base/random.h"
#include "base/thread_pool.h"
#include "bench/moments.h"
#include "hrxdb/corpus.h"

namespace hrxdb::bench {

// Unrelated sequences from one seed.
enum class Stream : std::uint8_t { kRows, kQueries, kCopies, kFilter, kGroups, kCentres };

constexpr std::uint64_t stream_key(std::uint64_t seed, Stream stream) {
  return random_word(seed, static_cast<std::uint64_t>(stream));
}

struct Distribution {
  std::uint64_t seed = 1;
  // Null for independent values, and vectors of about unit length. Otherwise it fixes the dimensions.
  std::shared_ptr<const Moments> like;
  // If not 0, each vector gets half of its variance from one of this many centres, drawn like the vectors.
  std::uint64_t clusters = 0;
};

// An endless table of vectors. Each depends only on its number, so threads can make them in any order.
class GaussianVectors {
 public:
  GaussianVectors(const Distribution& distribution, Stream stream, std::uint32_t dims);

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

// Vector `number` of an endless table of packed bits, each of which is as likely 0 as 1.
template <typename Value>
void write_random_bytes(std::uint64_t key, std::uint64_t number, std::span<Value> values) {
  const std::uint64_t vector_key = random_word(key, number);
  for (std::size_t i = 0; i < values.size(); ++i) {
    values[i] = static_cast<std::uint8_t>(random_word(vector_key, i / 8) >> (i % 8 * 8));
  }
}

// Generates each corpus once. One with fewer rows is the start of a longer one, and shares its memory.
class GeneratedCorpora {
 public:
  explicit GeneratedCorpora(Distribution distribution) : distribution_{std::move(distribution)} {}

  Corpus get(std::uint64_t rows, std::uint32_t dims, Parallel& parallel);
  // Packed bits, which are small enough to share nothing.
  Corpus get_bytes(std::uint64_t rows, std::uint32_t dims, Parallel& parallel);

 private:
  struct Entry {
    Corpus corpus;
    std::shared_ptr<std::uint16_t> halves;
  };

  Distribution distribution_;
  std::vector<Entry> entries_;
  std::vector<Corpus> byte_corpora_;
};

}  // namespace hrxdb::bench
