// Searches rows that are grouped in cells, for queries that each visit a few cells. Flat indexes and joins
// share it.
//
// The visits of a pass are sorted by cell, so that a cell's sketch is read once and multiplied by all its
// visitors. That sketch is in the cell's own order, and is built once the cell has had enough visitors to
// repay it.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "backend/cpu/sketch_worker.h"
#include "base/thread_pool.h"

namespace hrxdb::backend::cpu {

struct Visit {
  std::uint32_t cell;
  std::uint32_t query;
};

class CellScanner {
 public:
  // Cell c has rows[starts[c]] to rows[starts[c + 1] - 1]. `frame` gives the sketch's encoding, axis and
  // directions, and no rows; without an axis there is no sketch. The first four arguments must outlive the
  // scanner.
  CellScanner(const Source& source, std::span<const std::uint32_t> starts,
              std::span<const std::uint32_t> rows, const kernels::cpu::SketchView& frame,
              const DeviceOptions& options);

  // The most queries of a pass.
  [[nodiscard]] std::size_t pass_queries() const { return pass_queries_; }
  // The caller then starts selection() with the result. The batch must live until the pass ends.
  Pass begin_pass(const Batch& batch);
  [[nodiscard]] Selection& selection() { return selection_; }
  // A pass may have several scans, so that the later ones start with good floors.
  void scan(const Pass& pass, std::span<const Visit> visits);

  void report(SearchStats& stats) const;

 private:
  // A cell, or a part of a large one. One thread scans it.
  struct Piece {
    std::uint32_t cell = 0;
    std::span<const std::uint32_t> rows;
    std::uint64_t first_code = 0;  // Counted in rows.
    std::uint64_t visits = 0;      // So far, until it is encoded.
    bool is_encoded = false;
  };

  void scan(Piece& piece, std::span<const std::uint32_t> queries, const Pass& pass, SketchWorker& worker);
  void encode(const Piece& piece);
  [[nodiscard]] kernels::SketchRow* sketch_rows() const;

  const Source& source_;
  const Segments segments_{source_.segments};
  Plan plan_;
  Parallel parallel_{plan_.threads};
  const kernels::cpu::SketchView frame_;
  const std::uint64_t visits_to_encode_;
  std::size_t pass_queries_;

  std::vector<Piece> pieces_;
  std::uint64_t code_bytes_ = 0;
  std::uint64_t sketch_bytes_ = 0;
  std::shared_ptr<std::byte> sketch_;  // The codes, and then their SketchRows. Null if there is no room.

  PreparedQueries queries_{plan_};
  Selection selection_;
  std::vector<std::optional<SketchWorker>> workers_{parallel_.size()};
  std::vector<std::uint32_t> visitor_starts_;
  std::vector<std::uint32_t> visitors_;
  std::uint64_t rows_rescored_ = 0;
};

}  // namespace hrxdb::backend::cpu
