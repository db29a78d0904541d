// Where a benchmark's queries come from.
#pragma once

#include <cstdint>
#include <functional>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "base/thread_pool.h"
#include "bench/generator.h"
#include "hrxdb/corpus.h"

namespace hrxdb::bench {

// An endless, numbered sequence of queries, of which any part can be made again.
class QuerySource {
 public:
  // Vectors like the generated rows, and unrelated to them.
  static QuerySource gaussian(const Distribution& distribution, std::uint32_t dims);
  // The same for packed bits.
  static QuerySource random_bytes(std::uint64_t seed, std::uint32_t dims);
  // The rows in order, starting over after the last.
  static QuerySource rows_in_order(Corpus rows, std::string description);
  // Rows from all over the corpus, whose order may mean something. Passes over zero and bad rows.
  static QuerySource random_rows(Corpus corpus, std::uint64_t seed);

  // The same queries, except that the first of each batch is query 0.
  [[nodiscard]] QuerySource with_first_in_each(std::uint64_t batch) const;

  [[nodiscard]] const std::string& description() const { return description_; }

  // Fills `values` with query `number` and those after it.
  void fill(std::uint64_t number, std::span<float> values, Parallel& parallel) const;
  [[nodiscard]] std::vector<float> first(std::uint64_t count, Parallel& parallel) const;

 private:
  using MakeQuery = std::function<void(std::uint64_t number, std::span<float> values)>;
  QuerySource(std::string description, std::uint32_t dims, MakeQuery make)
      : description_{std::move(description)}, dims_{dims}, make_{std::move(make)} {}

  std::string description_;
  std::uint32_t dims_;
  MakeQuery make_;
};

}  // namespace hrxdb::bench
