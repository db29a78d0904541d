// scan_cells: multiply each cell's members by its visitors (cells.h).
//
// Work    A task is a tile of a cell's members and a group of its visitors, both gathered by their numbers.
//         Only the device knows how many tasks there are, so a fixed number of blocks takes them in turn.
// Writes  For a search, through a CandidateBuffer. For a join, one list of pairs.
// Tail    A short tile or group repeats its last vector, with coefficients that never pass.
// Limit   Memory bandwidth for a few visitors; past that, the cache's bandwidth.
#include "kernels/gpu/cells.h"
#include "kernels/gpu/tile_product.h"
#include "kernels/gpu/vendor/matrix_tile.h"

namespace hrxdb::gpu {
namespace {

constexpr unsigned kBlocksPerProcessor = 2;

// The vectors of a task, as parts of CellVisits::members and CellVisits::visitors.
struct CellTask {
  HRXDB_DEVICE CellTask(const CellVisits& all, std::uint32_t task, std::uint32_t group) : visits{all} {
    std::uint32_t cell = 0;
    for (std::uint32_t end = visits.cells; end - cell > 1;) {
      const std::uint32_t middle = (cell + end) / 2;
      (visits.task_starts[middle] <= task ? cell : end) = middle;
    }
    const std::uint32_t index = task - visits.task_starts[cell];
    const std::uint32_t groups = kernels::ceil_div(visits.visitor_counts[cell], group);
    members = visits.members_of(cell);
    members.begin += index / groups * kTileRows;
    visitors = {visits.visitor_starts[cell] + index % groups * group,
                visits.visitor_starts[cell] + visits.visitor_counts[cell]};
    first_place = members.begin - visits.member_starts[cell];
  }

  [[nodiscard]] HRXDB_DEVICE bool has_member(unsigned i) const { return members.has(members.begin + i); }
  [[nodiscard]] HRXDB_DEVICE bool has_visitor(unsigned i) const { return visitors.has(visitors.begin + i); }
  [[nodiscard]] HRXDB_DEVICE std::uint32_t member(unsigned i) const {
    return visits.members[smaller(members.begin + i, members.end - 1)];
  }
  [[nodiscard]] HRXDB_DEVICE Key visitor(unsigned i) const {
    return visits.visitors[smaller(visitors.begin + i, visitors.end - 1)];
  }

  const CellVisits& visits;
  RowRun members;
  RowRun visitors;
  std::uint32_t first_place;
};

// Which of the team's rows and queries a lane's dot product i of a group belongs to.
HRXDB_DEVICE unsigned row_of(unsigned fragment, unsigned i) {
  return 16 * fragment + i / 2 * 8 + fragment_row();
}
HRXDB_DEVICE unsigned query_of(unsigned group, unsigned i) { return 8 * group + fragment_query() + i % 2; }

// Each of the next two says where a job's vectors are, what its last step must know of each, and takes that
// step.

class Probes {
 public:
  static constexpr unsigned kGroup = kProbingGroup;

  struct Member {
    BoundCoeffs coeffs;
    std::uint32_t row;
    std::uint32_t place;
  };
  struct Visitor {
    QueryCoeffs coeffs;
    std::uint32_t query;
    std::uint32_t skipped;
  };

  HRXDB_DEVICE Probes(const Search& search, CandidateBuffer& buffer) : search_{search}, buffer_{buffer} {}

  [[nodiscard]] HRXDB_DEVICE RowRun tasks() const { return {0, UINT32_MAX}; }
  [[nodiscard]] HRXDB_DEVICE const EncodedRows& member_codes() const { return search_.encoded; }
  [[nodiscard]] HRXDB_DEVICE std::uint32_t visitor_bytes() const { return search_.encoded.query_bytes; }
  [[nodiscard]] HRXDB_DEVICE const uint4* visitor_code(std::uint32_t query) const {
    return query_chunks(search_, query);
  }

  [[nodiscard]] HRXDB_DEVICE Member member(const CellTask& task, unsigned i) const {
    const std::uint32_t row = task.member(i);
    const bool counts = task.has_member(i) && search_.range.has(row);
    return {counts ? search_.row_coeffs[row] : BoundCoeffs{}, row, task.first_place + i};
  }
  [[nodiscard]] HRXDB_DEVICE Visitor visitor(const CellTask& task, unsigned i) const {
    const Key key = task.visitor(i);
    const std::uint32_t query = kernels::key_row(key);
    return {search_.query_coeffs[query], query,
            task.has_visitor(i) ? static_cast<std::uint32_t>(key >> 32) : UINT32_MAX};
  }

  template <typename Fragments>
  HRXDB_DEVICE void finish(const Fragments& fragments, const Member* members, const Visitor* visitors) {
#pragma unroll
    for (unsigned fragment = 0; fragment < kFragmentsPerTeam; ++fragment) {
#pragma unroll
      for (unsigned group = 0; group < kGroup / kTeamsAcross / 8; ++group) {
        float bounds[4];
        unsigned reached = 0;
#pragma unroll
        for (unsigned i = 0; i < 4; ++i) {
          const Member& member = members[row_of(fragment, i)];
          const Visitor& visitor = visitors[query_of(group, i)];
          bounds[i] = bound_of(fragments[fragment].dots[group][i], member.coeffs, visitor.coeffs);
          if (bounds[i] >= visitor.coeffs.floor && member.place >= visitor.skipped) reached |= 1U << i;
        }
        buffer_.make_room(search_, static_cast<unsigned>(__popc(reached)));
        if (reached == 0) continue;
#pragma unroll
        for (unsigned i = 0; i < 4; ++i) {
          if ((reached >> i & 1) == 0) continue;
          buffer_.add(visitors[query_of(group, i)].query,
                      kernels::make_key(bounds[i], members[row_of(fragment, i)].row));
        }
      }
    }
  }

 private:
  const Search& search_;
  CandidateBuffer& buffer_;
};

class Pairs {
 public:
  static constexpr unsigned kGroup = kJoiningGroup;

  struct Member {
    kernels::PairCoeffs coeffs;
    std::uint32_t row;
  };
  using Visitor = Member;

  explicit HRXDB_DEVICE Pairs(const PairScan& job) : job_{job} {}

  [[nodiscard]] HRXDB_DEVICE RowRun tasks() const { return job_.tasks; }
  [[nodiscard]] HRXDB_DEVICE const EncodedRows& member_codes() const { return job_.members.codes; }
  [[nodiscard]] HRXDB_DEVICE std::uint32_t visitor_bytes() const { return job_.visitors.codes.row_bytes; }
  [[nodiscard]] HRXDB_DEVICE const uint4* visitor_code(std::uint32_t row) const {
    return row_chunks(job_.visitors.codes, row);
  }

  [[nodiscard]] HRXDB_DEVICE Member member(const CellTask& task, unsigned i) const {
    return describe(job_.members.codes, task.member(i), task.has_member(i));
  }
  [[nodiscard]] HRXDB_DEVICE Visitor visitor(const CellTask& task, unsigned i) const {
    return describe(job_.visitors.codes, kernels::key_row(task.visitor(i)), task.has_visitor(i));
  }

  // A lane notes its pairs as bits, so that the team can claim room for them all at once.
  template <typename Fragments>
  HRXDB_DEVICE void finish(const Fragments& fragments, const Member* members, const Visitor* visitors) {
    std::uint32_t close[kFragmentsPerTeam] = {};
    std::uint32_t count = 0;
#pragma unroll
    for (unsigned fragment = 0; fragment < kFragmentsPerTeam; ++fragment) {
#pragma unroll
      for (unsigned bit = 0; bit < kGroup / kTeamsAcross / 2; ++bit) {
        const bool passes = kernels::may_be_close(fragments[fragment].dots[bit / 4][bit % 4],
                                                  members[row_of(fragment, bit % 4)].coeffs,
                                                  visitors[query_of(bit / 4, bit % 4)].coeffs);
        close[fragment] |= (passes ? 1U : 0U) << bit;
      }
      count += __popc(close[fragment]);
    }
    if (team_ballot(count != 0) == 0) return;

    const std::uint32_t sum = team_running_sum(count);
    unsigned long long slot = 0;
    if (lane_index() == kTeamLanes - 1)
      slot = atomicAdd(job_.candidate_count, static_cast<unsigned long long>(sum));
    slot = team_read(slot, kTeamLanes - 1) + sum - count;
#pragma unroll
    for (unsigned fragment = 0; fragment < kFragmentsPerTeam; ++fragment) {
      for (; close[fragment] != 0 && slot < job_.slots; ++slot) {
        const unsigned bit = take_lowest(close[fragment]);
        job_.candidates[slot] = {visitors[query_of(bit / 4, bit % 4)].row,
                                 members[row_of(fragment, bit % 4)].row};
      }
    }
  }

 private:
  [[nodiscard]] HRXDB_DEVICE Member describe(const EncodedRows& codes, std::uint32_t row, bool counts) const {
    if (!counts) return {{}, row};
    return {kernels::pair_coeffs(job_.metric, codes.sketch_rows[row], codes.code_length, job_.distance), row};
  }

  const PairScan& job_;
};

template <typename Tile, typename Code, typename Work>
HRXDB_DEVICE void run_task(Work& work, const CellTask& task) {
  using Product = TileProduct<Tile, Code, Work::kGroup>;
  using MemberCopies = CopiedVectors<kTileRows>;
  using VisitorCopies = CopiedVectors<Work::kGroup>;
  std::uint32_t members[kTileRows / MemberCopies::kVectorsPerPass];
  std::uint32_t visitors[Work::kGroup / VisitorCopies::kVectorsPerPass];
#pragma unroll
  for (unsigned pass = 0; pass < kTileRows / MemberCopies::kVectorsPerPass; ++pass)
    members[pass] = task.member(MemberCopies::vector(pass));
#pragma unroll
  for (unsigned pass = 0; pass < Work::kGroup / VisitorCopies::kVectorsPerPass; ++pass)
    visitors[pass] = kernels::key_row(task.visitor(VisitorCopies::vector(pass)));

  const EncodedRows& codes = work.member_codes();
  const auto stage = [&](StagedVectors rows, StagedVectors queries, std::uint32_t step) {
    MemberCopies::stage(
        rows, [&](unsigned pass) { return row_chunks(codes, members[pass]); }, codes.row_bytes / kChunkBytes,
        step);
    VisitorCopies::stage(
        queries, [&](unsigned pass) { return work.visitor_code(visitors[pass]); },
        work.visitor_bytes() / kChunkBytes, step);
  };
  typename Product::Sums sums = {};
  Product::add(codes.query_bytes / kStepBytes, stage, sums);
  const auto& fragments = Tile::fragments_of(sums);

  // The stages are free now, so what the last step needs takes their place.
  auto* own_members = reinterpret_cast<typename Work::Member*>(launch_shared);
  auto* own_visitors = reinterpret_cast<typename Work::Visitor*>(own_members + kTileRows);
  __syncthreads();
  if (threadIdx.x < kTileRows) {
    own_members[threadIdx.x] = work.member(task, threadIdx.x);
  } else if (const unsigned i = threadIdx.x - kTileRows; i < Work::kGroup) {
    own_visitors[i] = work.visitor(task, i);
  }
  __syncthreads();
  work.finish(fragments, own_members + Product::team_row(), own_visitors + Product::team_query());
  __syncthreads();
}

template <typename Tile, typename Code, typename Work>
HRXDB_DEVICE void run_tasks(Work work, const CellVisits& visits) {
  const std::uint32_t end = smaller(work.tasks().end, visits.task_starts[visits.cells]);
  for (std::uint32_t task = work.tasks().begin + blockIdx.x; task < end; task += gridDim.x)
    run_task<Tile, Code>(work, {visits, task, Work::kGroup});
}

template <typename Tile, typename Code>
__global__ void __launch_bounds__(kProductThreads, kBlocksPerProcessor)
    probes_scan_kernel(const Search search, const CellVisits visits) {
  CandidateBuffer::BufferedCandidate slots[CandidateBuffer::kDepth];
  CandidateBuffer buffer{slots};
  run_tasks<Tile, Code>(Probes{search, buffer}, visits);
  buffer.flush(search);
}

template <typename Tile, typename Code>
__global__ void __launch_bounds__(kProductThreads, kBlocksPerProcessor)
    pairs_scan_kernel(const PairScan job, const CellVisits visits) {
  run_tasks<Tile, Code>(Pairs{job}, visits);
}

template <typename Tile, unsigned kGroup>
LaunchGrid grid_for(Queue queue) {
  return {std::size_t{kBlocksPerProcessor} * queue.processors, kProductThreads,
          TileProduct<Tile, Int8Code, kGroup>::kSharedBytes};
}

template <typename Tile>
void scan_probes(Queue queue, const Search& search, const CellVisits& visits) {
  launch(search.encoded.is_sketch() ? probes_scan_kernel<Tile, Int8Code> : probes_scan_kernel<Tile, Fp16Code>,
         grid_for<Tile, kProbingGroup>(queue), queue, search, visits);
}

template <typename Tile>
void scan_pairs(Queue queue, const PairScan& job, const CellVisits& visits) {
  launch(pairs_scan_kernel<Tile, Int8Code>, grid_for<Tile, kJoiningGroup>(queue), queue, job, visits);
}

}  // namespace

CellScans plain_cell_scans() { return {scan_probes<PlainTile>, scan_pairs<PlainTile>}; }
CellScans matrix_cell_scans() { return {scan_probes<MatrixTile>, scan_pairs<MatrixTile>}; }

}  // namespace hrxdb::gpu
