// Finds the vectors of one task of a scan of cells (cells.h).
#pragma once

#include "kernels/gpu/cells.h"
#include "kernels/gpu/tile_product.h"

namespace hrxdb::gpu {

// The members and visitors of a task, each numbered from 0. Past the last, the last is repeated.
class CellTask {
 public:
  static HRXDB_SHARED std::uint32_t count(const CellVisits& visits) {
    return visits.cells != 0 ? visits.task_starts[visits.cells]
                             : visits.tasks_for(visits.sample.rows, visits.sample.visitors);
  }

  // Neighbouring tasks share their members, which therefore come from memory once and then from the cache.
  HRXDB_DEVICE CellTask(const CellVisits& visits, std::uint32_t task)
      : visits_{visits}, members_{0, visits.sample.rows}, visitors_{0, visits.sample.visitors} {
    if (visits.cells != 0) {
      const std::uint32_t cell = cell_of(task);
      task -= visits.task_starts[cell];
      members_ = visits.members_of(cell);
      visitors_ = {visits.visitor_starts[cell], visits.visitor_starts[cell] + visits.visitor_counts[cell]};
    }
    const std::uint32_t groups = kernels::ceil_div(visitors_.size(), visits.group);
    visitors_.begin += task % groups * visits.group;

    const std::uint32_t runs = kernels::ceil_div(tiles(), visits.task_tiles);
    const std::uint32_t run = task / groups;
    const std::uint32_t least = tiles() / runs;
    const std::uint32_t longer_runs = tiles() % runs;
    members_.begin += (run * least + smaller(run, longer_runs)) * kTileRows;
    members_.end =
        members_.begin + smaller(members_.size(), (least + (run < longer_runs ? 1 : 0)) * kTileRows);
  }

  [[nodiscard]] HRXDB_DEVICE std::uint32_t tiles() const {
    return kernels::ceil_div(members_.size(), kTileRows);
  }
  [[nodiscard]] HRXDB_DEVICE bool has_member(unsigned i) const { return i < members_.size(); }
  [[nodiscard]] HRXDB_DEVICE bool has_visitor(unsigned i) const { return i < visitors_.size(); }

  // In CellVisits::members, or in the sample.
  [[nodiscard]] HRXDB_DEVICE std::uint32_t place(unsigned i) const {
    return members_.begin + smaller(i, members_.size() - 1);
  }
  [[nodiscard]] HRXDB_DEVICE std::uint32_t member(unsigned i) const {
    return visits_.cells != 0 ? visits_.members[place(i)]
                              : visits_.sample.first + place(i) * visits_.sample.stride;
  }
  [[nodiscard]] HRXDB_DEVICE Key visitor(unsigned i) const {
    const std::uint32_t index = visitors_.begin + smaller(i, visitors_.size() - 1);
    return visits_.cells != 0 ? visits_.visitors[index] : kernels::make_key(0, index);
  }

 private:
  [[nodiscard]] HRXDB_DEVICE std::uint32_t cell_of(std::uint32_t task) const {
    std::uint32_t cell = 0;
    for (std::uint32_t end = visits_.cells; end - cell > 1;) {
      const std::uint32_t middle = (cell + end) / 2;
      (visits_.task_starts[middle] <= task ? cell : end) = middle;
    }
    return cell;
  }

  const CellVisits& visits_;
  RowRun members_;
  RowRun visitors_;
};

using MemberCopies = CopiedVectors<kTileRows>;

// Which of a team's members and visitors a lane's dot product i of a fragment and a group belongs to.
HRXDB_DEVICE unsigned member_of(unsigned fragment, unsigned i) {
  return 16 * fragment + i / 2 * 8 + fragment_row();
}
HRXDB_DEVICE unsigned visitor_of(unsigned group, unsigned i) { return 8 * group + fragment_query() + i % 2; }

}  // namespace hrxdb::gpu
