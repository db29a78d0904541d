// One device's part in a join by cells (kernels/contract/cells.h): it labels some rows, and joins some cells.
//
// A device that cannot hold the corpus holds only the members of the cells that it is given, and all the rows
// pass by them in windows.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backend/joiner.h"
#include "search/device.h"

namespace hrxdb {

struct LabelledRows {
  backend::RowStats stats;  // Numbered from the first of the rows.
  double longest_squares = 0;
};

// Rows are numbered as in the Source that the worker was made for.
class CellWorker {
 public:
  virtual ~CellWorker() = default;

  [[nodiscard]] virtual std::string device() const = 0;
  // For one call of join().
  [[nodiscard]] virtual std::uint64_t most_members() const = 0;
  // Keeps the corpus on the device, if the worker holds all of it.
  [[nodiscard]] virtual std::shared_ptr<void> loaded_rows() const { return nullptr; }
  // Writes each row's nearest centroid, or kNoCluster if it has no score.
  virtual LabelledRows label(std::span<const float> centroids, RowRange rows,
                             std::span<std::uint32_t> labels) = 0;
  // As Joiner::join(), with a label for every row.
  virtual void join(const backend::CellMembers& cells, std::span<const std::uint32_t> labels,
                    const backend::PairHandler& handler) = 0;
  // The kernel and the rows rescored.
  [[nodiscard]] virtual SearchStats stats() const = 0;
};

// `budget_bytes` is all that it may take of the device. Unless it `may_hold_all`, it never loads the whole
// corpus.
std::unique_ptr<CellWorker> make_cell_worker(backend::Source source, const backend::JoinRule& rule,
                                             Device device, std::uint64_t budget_bytes, bool may_hold_all,
                                             DeviceOptions options);

}  // namespace hrxdb
