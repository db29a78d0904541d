// The last step of a scan of documents: keeps each query vector's highest product with the present document.
//
// Query vectors take the place of rows in the matrix product. So each lane holds products with many of the
// document's vectors, and lanes exchange values only at a document's end.
#pragma once

#include "kernels/gpu/documents.h"
#include "kernels/gpu/nominate.h"

namespace hrxdb::gpu {

// Consecutive documents, which one team takes from start to end. Strips have about equally many vectors.
struct Strip {
  // The whole team calls this.
  HRXDB_DEVICE Strip(const DocumentSearch& search, std::uint32_t index, std::uint32_t strips) {
    const RowRun all = search.range_vectors;
    const std::uint32_t length = kernels::ceil_div(all.end - all.begin, strips);
    documents = {first_from(search, all.begin + index * length),
                 first_from(search, all.begin + (index + 1) * length)};
    vectors = {search.documents.starts[documents.begin], search.documents.starts[documents.end]};
  }

  RowRun documents;
  RowRun vectors;

 private:
  // The first document of the range that does not start before this vector. Each lane tries one.
  static HRXDB_DEVICE std::uint32_t first_from(const DocumentSearch& search, std::uint32_t vector) {
    RowRun left = search.range;
    while (left.begin < left.end) {
      const std::uint32_t step = kernels::ceil_div(left.end - left.begin, kTeamLanes);
      const std::uint32_t tried = left.begin + lane_index() * step;
      const auto before = static_cast<std::uint32_t>(
          __popc(team_ballot(tried < left.end && search.documents.starts[tried] < vector)));
      if (before == 0) break;
      left = {left.begin + (before - 1) * step + 1, smaller(left.begin + before * step, left.end)};
    }
    return left.begin;
  }
};

// A team's maxima for one slice of a query, as it goes through a strip.
class RunningMaxima {
 public:
  HRXDB_DEVICE RunningMaxima(const DocumentSearch& search, const Strip& strip, std::uint32_t slice)
      : starts_{search.documents.starts}, documents_{strip.documents} {
    if (slice >= search.slices) {
      documents_.end = documents_.begin;
    } else {
      sum_ = search.bounds + std::size_t{search.owners[slice]} * search.pitch + documents_.begin -
             search.range.begin;
      weights_[0] = search.weights[slice * kSliceVectors + fragment_row()];
      weights_[1] = search.weights[slice * kSliceVectors + fragment_row() + 8];
    }
    end_ = end_of(documents_.begin);
    next_end_ = end_of(documents_.begin + 1);
  }

  // Takes the products with the strip's next vectors, of which the first is `first_vector`.
  template <unsigned kGroups>
  HRXDB_DEVICE void add(const Fragment<float, kGroups>& fragment, std::uint32_t first_vector) {
    if (end_ == kNever) return;
#pragma unroll
    for (unsigned group = 0; group < kGroups; group += kRunGroups) {
      const std::uint32_t first = first_vector + 8 * group;
      if (end_ >= first + kRunVectors) {
        raise(fragment, group, [](unsigned) { return true; });
        while (end_ == first + kRunVectors) close_document();
        continue;
      }
      for (std::uint32_t begin = 0; begin < kRunVectors;) {
        const RowRun own{begin, smaller(end_ - first, kRunVectors)};
        raise(fragment, group, [&](unsigned vector) { return own.has(vector); });
        begin = own.end;
        while (end_ == first + begin) close_document();
      }
    }
  }

 private:
  // Only a run of vectors in which a document ends needs a test for each product.
  static constexpr unsigned kRunGroups = 4;
  static constexpr std::uint32_t kRunVectors = 8 * kRunGroups;
  static constexpr std::uint32_t kNever = UINT32_MAX;

  [[nodiscard]] HRXDB_DEVICE std::uint32_t end_of(std::uint32_t document) const {
    return document < documents_.end ? starts_[document + 1] : kNever;
  }

  template <unsigned kGroups, typename Counts>
  HRXDB_DEVICE void raise(const Fragment<float, kGroups>& fragment, unsigned group, const Counts& counts) {
#pragma unroll
    for (unsigned i = 0; i < 2 * kRunGroups; ++i) {
      if (!counts(i / 2 * 8 + fragment_query() + i % 2)) continue;
      maxima_[0] = std::fmax(maxima_[0], fragment.dots[group + i / 2][i % 2]);
      maxima_[1] = std::fmax(maxima_[1], fragment.dots[group + i / 2][2 + i % 2]);
    }
  }

  HRXDB_DEVICE void close_document() {
    float sum = 0;
#pragma unroll
    for (unsigned i = 0; i < 2; ++i) {
      sum += weights_[i] * team_max<4>(maxima_[i]);
      maxima_[i] = -kernels::kInfinity;
    }
#pragma unroll
    for (unsigned mask = 4; mask < kTeamLanes; mask *= 2) sum += team_swap(sum, mask);
    if (lane_index() == 0) atomicAdd(sum_, sum);
    ++sum_;
    end_ = next_end_;
    next_end_ = end_of(++documents_.begin + 1);
  }

  const std::uint32_t* starts_;
  RowRun documents_;        // Those that are left.
  std::uint32_t end_;       // Of the present document.
  std::uint32_t next_end_;  // It is loaded a document ahead, so that nothing waits for it.
  float* sum_ = nullptr;
  float weights_[2] = {};
  float maxima_[2] = {-kernels::kInfinity, -kernels::kInfinity};
};

// How many strips to cut the range into, if `groups` blocks take each and the chip has room for `resident`.
// Those blocks share their reads through the cache, which needs strips to be short enough for them to keep
// pace.
inline std::uint32_t count_strips(const DocumentSearch& search, std::uint32_t groups,
                                  std::uint32_t resident) {
  constexpr std::uint32_t kStripVectors = 1 << 15;
  if (groups == 1) return resident;
  const std::uint64_t least =
      kernels::ceil_div(search.range_vectors.end - search.range_vectors.begin, kStripVectors);
  return static_cast<std::uint32_t>(kernels::round_up<std::uint64_t>(least * groups, resident) / groups);
}

}  // namespace hrxdb::gpu
