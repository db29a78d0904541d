// scan_tiles: estimate the scores of rows for a batch of queries, as a matrix product.
//
// Work    A block owns a tile and a group of queries, and streams both through shared memory a step at a
//         time. Its eight teams split the rows four ways and the queries two ways.
// Writes  Only through nominate() or, for k-means, write_leaders().
// Tail    A row's last step is filled with zeros, as what follows it in memory may be NaN.
// Order   Blocks that share a tile are neighbours, so its rows come from memory once and then from cache.
// Limit   Memory bandwidth for one group; past that, the Tile's arithmetic and the cache's bandwidth.
#include "kernels/gpu/launch.h"
#include "kernels/gpu/leaders.h"
#include "kernels/gpu/tile.h"
#include "kernels/gpu/vendor/matrix_tile.h"

namespace hrxdb::gpu {
namespace {

constexpr unsigned kThreads = 256;
constexpr unsigned kTeamsDown = kTileRows / kTeamRows;
constexpr unsigned kTeamsAcross = kThreads / kTeamLanes / kTeamsDown;

// Starts copying one step of kVectors vectors, each `length` chunks long.
template <unsigned kVectors>
HRXDB_DEVICE void stage_vectors(StagedVectors staged, const uint4* vectors, std::uint32_t length,
                                std::uint32_t step) {
  constexpr unsigned kVectorsPerPass = kThreads / kStepChunks;
  static_assert(kVectors % kVectorsPerPass == 0);
  const unsigned chunk = threadIdx.x % kStepChunks;
  const std::uint32_t index = step * kStepChunks + chunk;
#pragma unroll
  for (unsigned first = 0; first < kVectors; first += kVectorsPerPass) {
    const unsigned vector = first + threadIdx.x / kStepChunks;
    copy_async(staged.at(vector, chunk), vectors + vector * length + smaller(index, length - 1),
               index < length);
  }
}

template <typename Fragments>
HRXDB_DEVICE void finish(const Search& search, const Fragments& fragments, std::uint32_t first_row,
                         std::uint32_t first_query) {
  CandidateBuffer::BufferedCandidate slots[CandidateBuffer::kDepth];
  CandidateBuffer buffer{slots};
#pragma unroll
  for (unsigned i = 0; i < kFragmentsPerTeam; ++i) {
    nominate(search, fragments[i], {search.row_coeffs, first_row + 16 * i}, search.query_coeffs + first_query,
             first_query, buffer);
  }
  buffer.flush(search);
}

template <typename Fragments>
HRXDB_DEVICE void finish(const Assign& job, const Fragments& fragments, std::uint32_t first_row,
                         std::uint32_t first_query) {
#pragma unroll
  for (unsigned i = 0; i < kFragmentsPerTeam; ++i)
    write_leaders(job, fragments[i], {job, first_row + 16 * i}, job.centroid_coeffs + first_query,
                  first_query);
}

template <typename Tile, typename Code, unsigned kQueries, typename Job>
__global__ void __launch_bounds__(kThreads, 2)
    scan_kernel(const GridPart part, const Job job, const Round round) {
  constexpr unsigned kTeamQueries = kQueries / kTeamsAcross;
  const std::uint32_t groups = kernels::ceil_div(job.query_count, kQueries);
  const std::uint32_t first_query = blockIdx.x % groups * kQueries;
  const std::uint32_t first_row = round.first_row(part.block(groups));
  const unsigned team_row = team_index() % kTeamsDown * kTeamRows;
  const unsigned team_query = team_index() / kTeamsDown * kTeamQueries;
  const std::uint32_t steps = job.encoded.query_bytes / kStepBytes;

  // A stage holds the rows, then the queries.
  const auto stage_of = [](std::uint32_t step) {
    return StagedVectors{launch_shared}.from(step % kCopyStages * (kTileRows + kQueries));
  };
  const auto fetch = [&](std::uint32_t step) {
    if (step < steps) {
      stage_vectors<kTileRows>(stage_of(step), row_chunks(job.encoded, first_row),
                               job.encoded.row_bytes / kChunkBytes, step);
      stage_vectors<kQueries>(stage_of(step).from(kTileRows), query_chunks(job, first_query),
                              job.encoded.query_bytes / kChunkBytes, step);
    }
    end_copy_stage();
  };

  typename Tile::template Sums<Code, kTeamQueries / 8> sums = {};
  for (std::uint32_t step = 0; step < kCopyStages - 1; ++step) fetch(step);
  for (std::uint32_t step = 0; step < steps; ++step) {
    await_copy_stages<kCopyStages - 2>();
    __syncthreads();  // This step has arrived, and the last one's stage is free.
    fetch(step + kCopyStages - 1);
    Tile::template multiply<Code, kTeamQueries / 8>(stage_of(step).from(team_row),
                                                    stage_of(step).from(kTileRows + team_query), sums);
  }

  finish(job, Tile::fragments_of(sums), first_row + team_row, first_query + team_query);
}

template <typename Tile, typename Code, unsigned kQueries, typename Job>
Launched launch_scan(Queue queue, const Job& job, Round round) {
  const LaunchGrid grid{.blocks = round.tiles,
                        .threads = kThreads,
                        .shared_bytes = std::size_t{kCopyStages} * (kTileRows + kQueries) * kStepBytes,
                        .copies = kernels::ceil_div(job.query_count, kQueries)};
  return launch_in_parts(scan_kernel<Tile, Code, kQueries, Job>, grid, queue, job, round);
}

template <typename Tile, typename Code>
Launched scan_code(Queue queue, const Search& search, Round round, std::uint32_t group) {
  if (group <= 32) return launch_scan<Tile, Code, 32>(queue, search, round);
  if (group <= 64) return launch_scan<Tile, Code, 64>(queue, search, round);
  return launch_scan<Tile, Code, 128>(queue, search, round);
}

template <typename Tile, typename BitTile>
Launched scan_with(Queue queue, const Search& search, Round round, ScanShape shape) {
  Launched launched;
  with_code(search.encoded.encoding, [&](auto code) {
    using Code = decltype(code);
    if constexpr (std::is_same_v<Code, BitCode>) {
      // Rows of packed bits are so short that the size of the group hardly matters, so one kernel serves.
      launched = launch_scan<BitTile, Code, 64>(queue, search, round);
    } else if constexpr (kSuitsMatrixCores<Code>) {
      launched =
          scan_code<Tile, Code>(queue, search, round, shape.group != 0 ? shape.group : search.query_count);
    }
  });
  return launched;
}

}  // namespace

bool has_matrix_tile() { return find_matrix_cores().present; }
bool matrix_tile_flushes_subnormals() { return find_matrix_cores().flush_subnormals; }

Launched scan_plain_tiles(Queue queue, const Search& search, Round round, ScanShape shape) {
  return scan_with<PlainTile, PlainTile>(queue, search, round, shape);
}

Launched scan_matrix_tiles(Queue queue, const Search& search, Round round, ScanShape shape) {
  return scan_with<MatrixTile, BitMatrixTile>(queue, search, round, shape);
}

void assign_plain_tiles(Queue queue, const Assign& job) {
  launch_scan<PlainTile, Fp16Code, kTeamsAcross * kBandCentroids>(queue, job, job.round());
}

void assign_matrix_tiles(Queue queue, const Assign& job) {
  launch_scan<MatrixTile, Fp16Code, kTeamsAcross * kBandCentroids>(queue, job, job.round());
}

}  // namespace hrxdb::gpu
