// What an IVF index asks of a device: the best rows among those of each query's lists.
#pragma once

#include <cstdint>
#include <memory>
#include <span>

#include "backend/engine.h"
#include "kernels/contract/product_code.h"

namespace hrxdb::backend {

// Views of an index. Each array for rows is in the order of the lists.
struct InvertedLists {
  std::span<const std::uint32_t> rows;  // Distinct.
  // The rest is empty for a flat index. kernels/contract/product_code.h describes it.
  std::uint32_t code_bytes = 0;
  std::span<const float> codebook;
  std::span<const std::uint8_t> codes;  // These two have whole groups.
  std::span<const float> terms;
};

struct ListBatch {
  Batch batch;  // Its range lies within the corpus.
  std::size_t probes_each = 0;
  const kernels::Probe* probes = nullptr;
  const kernels::TableScale* scales = nullptr;  // One for each query.
  std::uint32_t depth = 0;                      // How many of the highest estimates are candidates.

  [[nodiscard]] std::span<const kernels::Probe> probes_of(std::size_t query) const {
    return {probes + query * probes_each, probes_each};
  }
};

class ListScanner {
 public:
  virtual ~ListScanner() = default;

  // The corpus, if the scanner has it on its own device. One for a flat index always does.
  [[nodiscard]] virtual std::shared_ptr<Resident> rows() const = 0;
  // With rows(): the hits among the candidates or, if there are no codes, among all eligible rows of the
  // lists. Without: the candidates, in any order and with any score, for which k is the depth.
  virtual void search(const ListBatch& batch, HitLists lists) = 0;
  virtual void report(SearchStats& stats) const = 0;
};

}  // namespace hrxdb::backend
