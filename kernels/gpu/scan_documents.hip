// scan_documents: estimate the MaxSim scores of documents, as a matrix product that is never stored.
//
// Work    A block multiplies a tile of query vectors by two strips of documents, as tile_product.h describes.
//         Each half of its teams has a strip to itself.
// Writes  Only through RunningMaxima.
// Order   Blocks that share strips are neighbours, so vectors come from memory once and then from cache.
// Limit   The Tile's arithmetic and the cache's bandwidth.
#include "kernels/gpu/maxima.h"
#include "kernels/gpu/tile_product.h"
#include "kernels/gpu/vendor/matrix_tile.h"

namespace hrxdb::gpu {
namespace {

constexpr unsigned kColumns = 128;
constexpr unsigned kStripColumns = kColumns / kTeamsAcross;
constexpr unsigned kTileSlices = kTileRows / kSliceVectors;
constexpr unsigned kBlocksPerProcessor = 2;
static_assert(kTeamsAcross == 2 && kFragmentsPerTeam == 2);

template <typename Tile, typename Code>
__global__ void __launch_bounds__(kProductThreads, kBlocksPerProcessor)
    scan_kernel(const GridPart part, const DocumentSearch search, const std::uint32_t strips) {
  using Product = TileProduct<Tile, Code, kColumns>;
  const std::uint32_t groups = kernels::ceil_div(search.slices, kTileSlices);
  const std::uint32_t first_row = blockIdx.x % groups * kTileRows;
  const Strip left{search, 2 * part.block(groups), strips};
  const Strip right{search, 2 * part.block(groups) + 1, strips};
  const Strip own = Product::team_query() == 0 ? left : right;
  const std::uint32_t slice = (first_row + Product::team_row()) / kSliceVectors;
  RunningMaxima maxima[] = {{search, own, slice}, {search, own, slice + 1}};

  const Rows& vectors = search.documents.vectors;
  const std::uint32_t code_chunks = search.code_bytes / kChunkBytes;
  const std::uint32_t vector_chunks = vectors.pitch * sizeof(std::uint16_t) / kChunkBytes;
  const std::uint32_t length =
      larger(left.vectors.end - left.vectors.begin, right.vectors.end - right.vectors.begin);
  for (std::uint32_t done = 0; done < length; done += kStripColumns) {
    const auto query_vector = [&](unsigned pass) {
      const std::size_t row =
          smaller(first_row + CopiedVectors<kTileRows>::vector(pass), search.slices * kSliceVectors - 1);
      return reinterpret_cast<const uint4*>(search.codes) + row * code_chunks;
    };
    const auto document_vector = [&](unsigned pass) {
      const unsigned column = CopiedVectors<kColumns>::vector(pass);
      const std::uint32_t first = column < kStripColumns ? left.vectors.begin : right.vectors.begin;
      const std::size_t row = smaller(first + done + column % kStripColumns, vectors.count - 1);
      return reinterpret_cast<const uint4*>(vectors.halves) + row * vector_chunks;
    };
    const auto stage = [&](StagedVectors rows, StagedVectors columns, std::uint32_t step) {
      CopiedVectors<kTileRows>::stage(rows, query_vector, code_chunks, step);
      CopiedVectors<kColumns>::stage(columns, document_vector, vector_chunks, step);
    };
    typename Product::Sums sums = {};
    Product::add(search.code_bytes / kStepBytes, stage, sums);
    const auto& fragments = Tile::fragments_of(sums, launch_shared);
    maxima[0].add(fragments[0], own.vectors.begin + done);
    maxima[1].add(fragments[1], own.vectors.begin + done);
    __syncthreads();  // The stages are free again.
  }
}

template <typename Tile>
void launch_scan(Queue queue, const DocumentSearch& search) {
  const std::uint32_t groups = kernels::ceil_div(search.slices, kTileSlices);
  const std::uint32_t pairs = count_strips(search, groups, kBlocksPerProcessor * queue.processors);
  const LaunchGrid grid{.blocks = pairs,
                        .threads = kProductThreads,
                        .shared_bytes = TileProduct<Tile, Fp16Code, kColumns>::kSharedBytes,
                        .copies = groups};
  launch_in_parts(scan_kernel<Tile, Fp16Code>, grid, queue, search, 2 * pairs);
}

}  // namespace

void scan_documents_plain(Queue queue, const DocumentSearch& search) {
  launch_scan<PlainTile>(queue, search);
}
void scan_documents_matrix(Queue queue, const DocumentSearch& search) {
  launch_scan<MatrixTile>(queue, search);
}

}  // namespace hrxdb::gpu
