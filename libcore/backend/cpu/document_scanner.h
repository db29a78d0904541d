// Bounds the MaxSim scores of documents from above, with the panel kernels.
//
// The score is Σ |q| max u·x, over the query's vectors q = |q| u, with the maximum over the document's
// vectors x. kernels/contract/bound.h bounds each u·x, with a margin that also covers the FP64 error of the
// exact product. The maximum of those bounds is a bound on the maximum, and no |q| is negative, so their
// weighted sum is a bound on the score.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <span>
#include <vector>

#include "backend/cpu/plan.h"
#include "backend/engine.h"
#include "base/aligned_buffer.h"

namespace hrxdb::backend::cpu {

// The vectors of a batch's queries, end to end in panels. All threads share it.
class QueryVectors {
 public:
  void prepare(const Plan& plan, const Batch& batch);

  [[nodiscard]] std::size_t query_count() const { return starts_.size() - 1; }
  [[nodiscard]] std::size_t vector_count() const { return norms_.size(); }
  // The panel that starts with this vector.
  [[nodiscard]] kernels::cpu::QueryPanel panel(std::size_t first) const {
    return {.words = words_.data() + first * vector_words_, .count = vector_count() - first};
  }
  // Turns the bounds on each vector's highest product into one on the query's score. NaN rules nothing out.
  [[nodiscard]] float score_bound(std::size_t query, const float* maxima) const;
  [[nodiscard]] std::size_t bytes() const {
    return vector_count() * vector_words_ * sizeof(kernels::cpu::Word);
  }

 private:
  AlignedBuffer<kernels::cpu::Word> words_;
  std::size_t vector_words_ = 0;
  std::vector<double> norms_;
  std::vector<std::size_t> starts_{0};
};

// One thread's workspace. It collects the vectors of consecutive documents in a tile, and scans that when it
// is full. A long document spans several tiles, and its maxima carry over from each to the next.
class DocumentScanner {
 public:
  // Takes a document's row, and for each query vector the bound on its highest product. `maxima` is null for
  // a document that holds NaN or infinity.
  using Handler = std::function<void(std::uint64_t row, const float* maxima)>;

  explicit DocumentScanner(const Plan& plan);

  void start(const QueryVectors& queries, Handler handler);
  // `vectors` must not be empty. The handler gets the documents in this order, by finish() at the latest.
  void add(std::uint64_t row, const RowBlock& vectors);
  void finish() { scan_tile(false); }

  [[nodiscard]] std::size_t bytes() const;

 private:
  struct OpenDocument {
    std::uint64_t row = 0;
    bool is_bad = false;
  };
  // Vectors that are evenly spaced in memory, and so can be packed in one call.
  struct Run {
    RowBlock vectors;
    std::size_t first = 0;  // Its place in the tile, which starts a group.
  };

  [[nodiscard]] std::size_t whole_groups(std::size_t rows) const {
    return kernels::round_up(rows, kernels_.group_rows);
  }
  [[nodiscard]] kernels::cpu::TileCoeffs coeffs_from(std::size_t first);
  [[nodiscard]] float* maxima_of(std::size_t document) { return &maxima_[document * stride_]; }
  std::size_t append(const RowBlock& vectors);
  void pack(const Run& run);
  void scan_tile(bool continues);

  const kernels::cpu::Kernels& kernels_;
  const std::uint32_t dims_;
  const std::size_t tile_rows_;
  const QueryVectors* queries_ = nullptr;
  Handler handler_;

  std::vector<OpenDocument> documents_;
  std::vector<Run> runs_;
  std::vector<std::uint32_t> owners_;  // For each row of the tile, its index in documents_.
  AlignedBuffer<kernels::cpu::Word> packed_;
  std::vector<float> squares_;
  std::vector<float> coeffs_;
  std::vector<float> maxima_;  // stride_ values for each of documents_.
  std::size_t stride_ = 0;
};

}  // namespace hrxdb::backend::cpu
