// scan_tiles: estimate the scores of rows for a batch of queries, as a matrix product.
//
// Work    A block multiplies one tile by a group of queries, as tile_product.h describes.
// Writes  Only through nominate() or, for k-means, write_leaders().
// Order   Blocks that share a tile are neighbours, so its rows come from memory once and then from cache.
// Limit   Memory bandwidth for one group; past that, the Tile's arithmetic and the cache's bandwidth.
#include "kernels/gpu/launch.h"
#include "kernels/gpu/leaders.h"
#include "kernels/gpu/tile_product.h"
#include "kernels/gpu/vendor/matrix_tile.h"

namespace hrxdb::gpu {
namespace {

// Starts copying one step of consecutive vectors.
template <unsigned kVectors>
HRXDB_DEVICE void stage_vectors(StagedVectors staged, const uint4* vectors, std::uint32_t bytes,
                                std::uint32_t step) {
  const std::uint32_t length = bytes / kChunkBytes;
  const auto start_of = [&](unsigned pass) {
    return vectors + CopiedVectors<kVectors>::vector(pass) * length;
  };
  CopiedVectors<kVectors>::stage(staged, start_of, length, step);
}

template <typename Fragments>
HRXDB_DEVICE void finish(const Search& search, const Fragments& fragments, std::uint32_t first_row,
                         std::uint32_t first_query) {
  Candidate slots[CandidateBuffer::kDepth];
  CandidateBuffer buffer{slots};
#pragma unroll
  for (unsigned i = 0; i < kFragmentsPerTeam; ++i) {
    nominate(search, fragments[i], FragmentRows{search.row_coeffs, first_row + 16 * i},
             search.query_coeffs + first_query, QueriesFrom{first_query}, buffer);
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
__global__ void __launch_bounds__(kProductThreads, 2)
    scan_kernel(const GridPart part, const Job job, const Round round) {
  using Product = TileProduct<Tile, Code, kQueries>;
  const std::uint32_t groups = kernels::ceil_div(job.query_count, kQueries);
  const std::uint32_t first_query = blockIdx.x % groups * kQueries;
  const std::uint32_t first_row = round.first_row(part.block(groups));
  const auto stage = [&](StagedVectors rows, StagedVectors queries, std::uint32_t step) {
    stage_vectors<kTileRows>(rows, row_chunks(job.encoded, first_row), job.encoded.row_bytes, step);
    stage_vectors<kQueries>(queries, query_chunks(job, first_query), job.encoded.query_bytes, step);
  };
  typename Product::Sums sums = {};
  Product::add(job.encoded.query_bytes / kStepBytes, stage, sums);
  finish(job, Tile::fragments_of(sums, launch_shared), first_row + Product::team_row(),
         first_query + Product::team_query());
}

template <typename Tile, typename Code, unsigned kQueries, typename Job>
Launched launch_scan(Queue queue, const Job& job, Round round) {
  const LaunchGrid grid{.blocks = round.tiles,
                        .threads = kProductThreads,
                        .shared_bytes = TileProduct<Tile, Code, kQueries>::kSharedBytes,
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
