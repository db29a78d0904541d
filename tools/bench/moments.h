// The mean and covariance of real embeddings, as a map that gives them to independent Gaussian values.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "base/thread_pool.h"
#include "hrxdb/corpus.h"

namespace hrxdb::bench {

class Moments {
 public:
  // Measures an even sample of up to 100,000 rows. Rows that FP16 vectors cannot imitate are a data error.
  Moments(const Corpus& rows, Parallel& parallel);

  [[nodiscard]] std::uint32_t dims() const { return dims_; }

  // Replaces each of `count` FP16 vectors z, whose values have variance 1 / dims, by mean + L z, where
  // L L^T is dims times the covariance. No vector's result depends on the others.
  void impose(std::uint16_t* halves, std::size_t count) const;

 private:
  std::uint32_t dims_;
  // For each panel of consecutive outputs: their means, then their weights for each input that has any.
  std::vector<float> panels_;
};

}  // namespace hrxdb::bench
