// scan_cells: multiply each cell's members by its visitors (cells.h).
//
// Work    A block takes one task at a time. Only the device knows how many tasks
//         there are, so a fixed number of blocks takes them in turn.
// Writes  For a search, candidates (cell_probes.h). For a join, one list of pairs (cell_pairs.h).
// Limit   Memory bandwidth for a few visitors; past that, the bandwidth of the cache and of shared memory.
#include "kernels/gpu/cell_pairs.h"
#include "kernels/gpu/cell_probes.h"
#include "kernels/gpu/vendor/matrix_tile.h"

namespace hrxdb::gpu {
namespace {

constexpr unsigned kResidentBlocks = 2;
// A search's tasks differ in length. With many more blocks than fit at once, the chip evens that out.
constexpr unsigned kBlocksPerProcessor = 16;

template <typename Run>
HRXDB_DEVICE void for_each_task(const CellVisits& visits, RowRun tasks, const Run& run) {
  const std::uint32_t end = smaller(tasks.end, CellTask::count(visits));
  for (std::uint32_t index = tasks.begin + blockIdx.x; index < end; index += gridDim.x)
    run(CellTask{visits, index});
}

template <typename Tile, typename Members>
__global__ void __launch_bounds__(kProductThreads, kResidentBlocks)
    probes_scan_kernel(const Search given_search, const CellVisits given_visits, Nominees nominees) {
  const Search& search = keep_in_memory(given_search);
  const CellVisits& visits = keep_in_memory(given_visits);
  Candidate slots[CandidateBuffer::kDepth];
  CandidateBuffer buffer{slots};
  Probes<Members> work{{search, visits}, nominees, buffer};
  for_each_task(visits, {0, UINT32_MAX},
                [&](const CellTask& task) { CellProduct<Tile, Probes<Members>>{work, task}.run(); });
  buffer.flush(search);
}

template <typename Tile>
__global__ void __launch_bounds__(kProductThreads, kResidentBlocks)
    pairs_scan_kernel(const PairScan job, const CellVisits visits) {
  for_each_task(visits, job.tasks, [&](const CellTask& task) { join_task<Tile>(job, task); });
}

template <typename Tile, typename Members>
void launch_probes(Queue queue, const Search& search, const CellVisits& visits, Nominees nominees) {
  const std::uint32_t blocks =
      visits.cells == 0 ? CellTask::count(visits) : kBlocksPerProcessor * queue.processors;
  const LaunchGrid grid{smaller(blocks, queue.max_blocks), kProductThreads,
                        sizeof(typename CellProduct<Tile, Probes<Members>>::Shared)};
  launch(probes_scan_kernel<Tile, Members>, grid, queue, search, visits, nominees);
}

template <typename Tile>
void scan_probes(Queue queue, const Search& search, const CellVisits& visits, Nominees nominees) {
  auto* scan = visits.products.codes != nullptr ? launch_probes<Tile, DecodedMembers>
               : search.encoded.is_sketch()     ? launch_probes<Tile, EncodedMembers<Int8Code>>
                                                : launch_probes<Tile, EncodedMembers<Fp16Code>>;
  scan(queue, search, visits, nominees);
}

template <typename Tile>
void scan_pairs(Queue queue, const PairScan& job, const CellVisits& visits) {
  launch(pairs_scan_kernel<Tile>,
         {std::size_t{kResidentBlocks} * queue.processors, kProductThreads, JoinProduct<Tile>::kSharedBytes},
         queue, job, visits);
}

}  // namespace

CellScans plain_cell_scans() { return {scan_probes<PlainTile>, scan_pairs<PlainTile>}; }
CellScans matrix_cell_scans() { return {scan_probes<MatrixTile>, scan_pairs<MatrixTile>}; }

}  // namespace hrxdb::gpu
