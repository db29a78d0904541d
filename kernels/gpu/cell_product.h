// A block's matrix products for one task of a search of cells (cells.h).
//
// The members stream through shared memory a step at a time, as in tile_product.h, and the copies run on from
// one tile into the next. Visitors whose codes fit the stages are copied only once.
//
// What the vectors are, and what becomes of their products, is up to a Work:
//
//   Code                       how the vectors are multiplied
//   Visitors                   what it must know of the visitors
//   visitor_bytes()            the length of a visitor's code
//   visitor_code(number)       where that code is
//   stage_members(...)         starts copying one step of a tile
//   stage_coeffs(...)          starts copying a member's coefficients, and returns whether the member counts
//   describe_visitor(...)      fills in one of the Visitors
//   take(tile, fragments)      gets a team's products of one tile
//   end_task(...)              follows the last tile
#pragma once

#include "kernels/gpu/cell_task.h"

namespace hrxdb::gpu {

// In place of a member or a visitor that does not count.
inline constexpr std::uint32_t kNobody = UINT32_MAX;

// The members of one tile that a thread helps to copy.
struct CopiedMembers {
  HRXDB_DEVICE CopiedMembers(const CellTask& task, std::uint32_t tile) : first{tile * kTileRows} {
#pragma unroll
    for (unsigned pass = 0; pass < MemberCopies::kPasses; ++pass)
      rows[pass] = task.member(first + MemberCopies::vector(pass));
  }

  HRXDB_DEVICE void stage(StagedVectors staged, const EncodedRows& encoded, std::uint32_t step) const {
    MemberCopies::stage(
        staged, [&](unsigned pass) { return row_chunks(encoded, rows[pass]); },
        encoded.row_bytes / kChunkBytes, step);
  }

  std::uint32_t first;  // The tile's, in the task.
  std::uint32_t rows[MemberCopies::kPasses];
};

// What a team is given with its products.
template <typename Work>
struct TeamTile {
  const CellTask& task;
  std::uint32_t first;  // The team's first member, in the task.
  const BoundCoeffs* coeffs;
  const std::uint32_t* rows;
  const typename Work::Visitors& visitors;
  unsigned first_visitor;
};

template <typename Tile, typename Work>
class CellProduct {
  using Product = TileProduct<Tile, typename Work::Code, kProbingGroup>;
  using VisitorCopies = CopiedVectors<kProbingGroup>;

  struct Stage {
    uint4 members[kTileRows * kStepChunks];
    uint4 visitors[kProbingGroup * kStepChunks];
    // These two come with a tile's last step.
    BoundCoeffs coeffs[kTileRows];
    std::uint32_t rows[kTileRows];
  };

 public:
  struct Shared {
    Stage stages[kCopyStages];
    typename Work::Visitors visitors;
  };

  HRXDB_DEVICE CellProduct(Work& work, const CellTask& task) : work_{work}, task_{task} {
#pragma unroll
    for (unsigned pass = 0; pass < VisitorCopies::kPasses; ++pass)
      visitors_[pass] = kernels::key_row(task.visitor(VisitorCopies::vector(pass)));
  }

  // The whole block calls this.
  HRXDB_DEVICE void run() {
    __syncthreads();  // The last task has finished with the stages.
    for (unsigned slot = 0; slot < kCopyStages - 1; ++slot) fetch(slot);
    if (threadIdx.x < kProbingGroup) work_.describe_visitor(task_, threadIdx.x, shared().visitors);

    const bool is_busy = task_.has_visitor(Product::team_query());
    unsigned slot = kCopyStages - 1;
    for (std::uint32_t tile = 0; tile < task_.tiles(); ++tile) {
      typename Product::Sums sums = {};
      for (std::uint32_t step = 0; step < steps_; ++step) {
        await_copy_stages<kCopyStages - 2>();
        __syncthreads();  // The next slot has arrived, and this one is free.
        fetch(slot);
        slot = slot + 1 < kCopyStages ? slot + 1 : 0;
        if (!is_busy) continue;
        Tile::template multiply<typename Work::Code, Product::kTeamQueries / 8>(
            StagedVectors{shared().stages[slot].members}.from(Product::team_row()),
            visitors_of(slot, step).from(Product::team_query()), sums);
      }
      Stage& last = shared().stages[slot];
      const auto& fragments = Tile::fragments_of(sums, last.members);
      if (is_busy) work_.take(team_tile(tile, last), fragments);
    }
    if (is_busy) work_.end_task(team_tile(0, shared().stages[slot]));
  }

 private:
  static HRXDB_DEVICE Shared& shared() { return *reinterpret_cast<Shared*>(launch_shared); }

  [[nodiscard]] HRXDB_DEVICE bool visitors_stay() const { return steps_ <= kCopyStages; }
  [[nodiscard]] HRXDB_DEVICE StagedVectors visitors_of(unsigned slot, std::uint32_t step) const {
    return {shared().stages[visitors_stay() ? step : slot].visitors};
  }

  [[nodiscard]] HRXDB_DEVICE TeamTile<Work> team_tile(std::uint32_t tile, const Stage& stage) const {
    const unsigned row = Product::team_row();
    return {task_,
            tile * kTileRows + row,
            stage.coeffs + row,
            stage.rows + row,
            shared().visitors,
            Product::team_query()};
  }

  // Starts copying the next step, if there is one.
  HRXDB_DEVICE void fetch(unsigned slot) {
    if (task_.has_member(fetched_.first)) {
      Stage& stage = shared().stages[slot];
      work_.stage_members({stage.members}, task_, fetched_, fetched_step_);
      if (fetched_.first == 0 || !visitors_stay()) {
        VisitorCopies::stage(
            visitors_of(slot, fetched_step_),
            [&](unsigned pass) { return work_.visitor_code(visitors_[pass]); },
            work_.visitor_bytes() / kChunkBytes, fetched_step_);
      }
      if (++fetched_step_ == steps_) end_tile(stage);
    }
    end_copy_stage();
  }

  // Of the threads that copy a member's code, one also copies its coefficients.
  HRXDB_DEVICE void end_tile(Stage& stage) {
    const unsigned own_pass = threadIdx.x % kStepChunks;
    std::uint32_t row = 0;
#pragma unroll
    for (unsigned pass = 0; pass < MemberCopies::kPasses; ++pass)
      row = pass == own_pass ? fetched_.rows[pass] : row;
    if (own_pass < MemberCopies::kPasses) {
      const unsigned i = MemberCopies::vector(own_pass);
      const bool counts = work_.stage_coeffs(stage.coeffs[i], row, task_.place(fetched_.first + i));
      stage.rows[i] = counts && task_.has_member(fetched_.first + i) ? row : kNobody;
    }
    fetched_step_ = 0;
    fetched_ = next_;
    next_ = {task_, next_.first / kTileRows + 1};
  }

  Work& work_;
  const CellTask& task_;
  const std::uint32_t steps_ = kernels::ceil_div(work_.visitor_bytes(), kStepBytes);
  std::uint32_t visitors_[VisitorCopies::kPasses];
  CopiedMembers fetched_{task_, 0};
  CopiedMembers next_{task_, 1};  // Loaded a tile ahead, so that no copy waits for its row's number.
  std::uint32_t fetched_step_ = 0;
};

}  // namespace hrxdb::gpu
