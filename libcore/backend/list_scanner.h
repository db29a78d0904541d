// The interface through which an IVF index searches on a device: it finds the best rows in the inverted lists
// that each query probes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "backend/engine.h"
#include "kernels/contract/product_code.h"

namespace hrxdb::backend {

// A view of an IVF index. The arrays with an entry for each row are ordered list by list.
struct InvertedLists {
  std::span<const float> centroids;
  std::span<const std::uint32_t> starts;  // Where each list starts, and then where the last ends.
  std::span<const std::uint32_t> rows;    // Row numbers in the corpus. None appears twice.
  // The rest is empty for a flat index. kernels/contract/product_code.h describes it.
  std::uint32_t code_bytes = 0;
  std::span<const float> codebook;      // A scanner takes it as levels.
  std::span<const std::uint8_t> codes;  // This and `terms` are padded to whole groups of rows.
  std::span<const float> terms;
};

// The corpus of an index.
struct IndexedRows {
  Source source;
  // Puts all of it on the scanner's device, or shares the copy that `is_loaded` there.
  std::function<std::shared_ptr<Resident>()> load;
  bool is_loaded = false;
};

// The metric for searching the centroids. A centroid's score under it is the base of its rows' estimates.
inline Metric routing_metric(Metric metric) {
  return kernels::is_cosine(metric)      ? Metric::kCosine
         : kernels::is_euclidean(metric) ? Metric::kL2Squared
                                         : metric;
}

struct ListBatch {
  Batch batch;  // Its range lies within the corpus.
  std::size_t probes_each = 0;
  const kernels::Probe* probes = nullptr;       // Null if the scanner chooses_lists().
  const kernels::QueryScale* scales = nullptr;  // One for each query.
  std::uint32_t depth = 0;  // How many rows with the best estimated scores become candidates.
  bool is_rough = false;    // If set, any good rows of the lists will do in place of the best.

  [[nodiscard]] std::span<const kernels::Probe> probes_of(std::size_t query) const {
    return {probes + query * probes_each, probes_each};
  }
};

class ListScanner {
 public:
  virtual ~ListScanner() = default;

  // The corpus, if the scanner holds it on a GPU, or else null.
  [[nodiscard]] virtual std::shared_ptr<Resident> rows() const { return nullptr; }
  // Whether it finds each query's nearest lists itself.
  [[nodiscard]] virtual bool chooses_lists() const { return false; }
  // Whether it can score rows exactly.
  [[nodiscard]] virtual bool has_values() const { return rows() != nullptr; }
  // If it has_values(), it writes the best eligible rows by their exact scores: of all the rows in the probed
  // lists of a flat index, and otherwise of the candidates. If not, it writes candidates. Those of a flat
  // index are as Nominator::nominate() has them. The others come in any order and with meaningless scores,
  // and k must equal the depth.
  virtual void search(const ListBatch& batch, HitLists lists) = 0;
  virtual void report(SearchStats& stats) const = 0;
};

}  // namespace hrxdb::backend
