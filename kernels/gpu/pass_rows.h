// What the k-means kernels do with the rows of one pass: score them against a centroid, and settle them in a
// cluster. Four lanes share each row.
#pragma once

#include "kernels/contract/clustering.h"
#include "kernels/gpu/assign.h"
#include "kernels/gpu/exact_rows.h"

namespace hrxdb::gpu {

inline constexpr std::uint32_t kNoLabel = UINT32_MAX;

// The row that a lane works on. Lanes past the end of the pass repeat its last row.
struct OwnRow {
  std::uint32_t index;  // In the pass.
  bool speaks;          // True in one lane for each row, which writes its results.
  bool usable;          // Whether the row has a score.
};

template <typename Value>
struct PassRows {
  const Assign& job;
  const Value* values;

  [[nodiscard]] HRXDB_DEVICE const Value* row(std::size_t index) const {
    return values + (job.range.begin + index) * job.rows.pitch;
  }
  [[nodiscard]] HRXDB_DEVICE double squares(std::size_t index) const {
    return job.rows.squares[job.range.begin + index];
  }

  // The team takes kRowsAtOnce rows, from this one on.
  [[nodiscard]] HRXDB_DEVICE OwnRow own_row(std::size_t first) const {
    const std::size_t count = job.range.size();
    const std::size_t own = first + lane_index() / kLanesPerSum;
    const auto turn = static_cast<std::uint32_t>(smaller(own, count - 1));
    const std::uint32_t index = job.order != nullptr ? job.order[turn] : turn;
    return {index, own < count && lane_index() % kLanesPerSum == 0,
            kernels::has_score(job.metric, squares(index))};
  }

  // Each group of four lanes scores one row against one centroid. A centroid past the last gives 0.
  [[nodiscard]] HRXDB_DEVICE Key score(std::size_t index, std::uint32_t centroid) const {
    const bool wanted = centroid < job.query_count;
    const float* other = job.centroids.wide + (wanted ? std::size_t{centroid} * job.centroids.pitch : 0);
    const std::uint32_t pitch = wanted ? job.rows.pitch : 0;
    const double pair = kernels::is_euclidean(job.metric) ? exact_pair_sum<true>(other, row(index), pitch)
                                                          : exact_pair_sum<false>(other, row(index), pitch);
    if (!wanted) return 0;
    const float distance =
        kernels::finish_score(job.metric, {pair, job.centroids.squares[centroid]}, squares(index));
    return kernels::make_key(-distance, centroid);
  }

  // Gives each row the label and score of its best key, and updates the sums. The whole team calls this.
  HRXDB_DEVICE void settle(OwnRow own, Key best) const {
    const std::uint32_t label = own.usable ? kernels::key_row(best) : kNoLabel;
    const std::uint32_t old_label = own.speaks ? job.labels[own.index] : label;
    std::uint32_t moved = team_ballot(job.sums != nullptr && own.usable && label != old_label);
    if (moved != 0 && lane_index() == 0) atomicAdd(job.moved, static_cast<unsigned long long>(__popc(moved)));
    while (moved != 0) {
      const unsigned lane = take_lowest(moved);
      move(team_read(own.index, lane), team_read(old_label, lane), team_read(label, lane));
    }
    if (!own.speaks) return;
    job.labels[own.index] = label;
    job.scores[own.index] = own.usable ? -kernels::key_value(best) : 0;
  }

  // Moves a row from one cluster's sums to another's. The whole team calls this.
  HRXDB_DEVICE void move(std::size_t index, std::uint32_t from, std::uint32_t to) const {
    const double factor = kernels::fixed_point_factor(job.metric, job.scale, squares(index));
    const std::size_t width = std::size_t{job.rows.dims} + 1;
#pragma unroll 4
    for (std::uint32_t i = lane_index(); i < width; i += kTeamLanes) {
      const auto term = static_cast<unsigned long long>(
          i < job.rows.dims ? kernels::to_fixed_point(widen(row(index)[i]), factor) : 1);
      if (term == 0) continue;
      atomicAdd(&job.sums[to * width + i], term);
      if (from != kNoLabel) atomicAdd(&job.sums[from * width + i], 0 - term);
    }
  }
};

}  // namespace hrxdb::gpu
