// Searches rows against those that follow them in the order of their guesses, for pair_once.h.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/aligned_buffer.h"
#include "jobs/graph/guesses.h"
#include "jobs/graph/row_queries.h"

namespace hrxdb::jobs {

struct LaterPair {
  std::uint32_t rows[2];
  float score;  // Oriented.
};

// A *place* is a position in Guesses::rows.
class LaterRows {
 public:
  // The engine's corpus is the job's own or, if `is_reordered`, the guessed rows in their order.
  LaterRows(Job& job, const SearchOptions& options, const Guesses& guesses, backend::Engine& engine,
            bool is_reordered);

  [[nodiscard]] std::size_t batch_places() const { return batch_rows(job_, engine_, 1); }
  // Appends the pairs that reach the guesses of these places. Returns false if they cannot all be listed.
  bool search(Slice places, std::vector<LaterPair>& pairs);

 private:
  bool search(std::span<const std::size_t> places, std::uint64_t depth, std::vector<LaterPair>& pairs,
              std::vector<std::size_t>& open);
  [[nodiscard]] std::vector<std::size_t> valid_places(std::span<const std::size_t> places) const;
  [[nodiscard]] std::uint64_t engine_row(std::size_t place) const {
    return is_reordered_ ? place : guesses_.rows[place];
  }
  [[nodiscard]] std::uint32_t corpus_row(std::uint64_t row) const {
    return static_cast<std::uint32_t>(is_reordered_ ? guesses_.rows[row] : row);
  }

  Job& job_;
  const SearchOptions& options_;
  const Guesses& guesses_;
  backend::Engine& engine_;
  const bool is_reordered_;
  const std::uint64_t engine_rows_ = is_reordered_ ? guesses_.rows.size() : job_.corpus.rows();
  const Parallel parallel_{job_.given.device.threads};
  RowQueries queries_;
  std::vector<ScoreBounds> bounds_;
  AlignedBuffer<Hit> hits_{0};
  std::vector<std::uint64_t> counts_;
};

}  // namespace hrxdb::jobs
