// What the queries of an IVF index need before its lists are scanned; see cells.h.
#include "kernels/gpu/block.h"
#include "kernels/gpu/cells.h"
#include "kernels/gpu/exact_rows.h"

namespace hrxdb::gpu {
namespace {

constexpr unsigned kThreads = 128;
constexpr std::uint32_t kSharedKeys = 512;

// If one centroid's bound is above another's by more than this, so is its exact score.
//
// A bound is above the merit by at most twice its slack (contract/bound.h). The rest allows many times over
// for its margins, and for the rounding of the scores to FP32.
HRXDB_DEVICE float bound_width(const Search& search, double query_squares, double longest) {
  const double length = kernels::query_length(query_squares);
  if (length < kernels::kTinyNorm || length > kernels::kHugeNorm || longest > kernels::kHugeNorm)
    return kernels::kInfinity;
  const double norm = kernels::is_cosine(search.metric) ? 1 : longest;
  const double squares_part = kernels::is_euclidean(search.metric) ? length + norm * norm / length : 0;
  return static_cast<float>(2 * fp16_scan_error(search.rows.dims, true) * norm +
                            0x1p-17 * (norm + squares_part) + 4 * kernels::kMaxZoom * kernels::kTinyNorm);
}

// Of keys that are sorted.
HRXDB_DEVICE std::uint32_t count_from(const Key* keys, std::uint32_t count, Key cut) {
  std::uint32_t begin = 0;
  while (begin < count) {
    const std::uint32_t middle = (begin + count) / 2;
    keys[middle] >= cut ? begin = middle + 1 : count = middle;
  }
  return begin;
}

// The lowest key whose value is not under this one. NaN counts as no limit.
HRXDB_DEVICE Key cut_at(float value) { return kernels::lowest_key(fmaxf(value, -kernels::kInfinity)); }

// One block for each query. It only matters which centroids are the k nearest, so exact scores are needed
// only for those whose bounds are close to the k-th.
__global__ void __launch_bounds__(kThreads) choose_kernel(const Search search, double longest_centroid) {
  __shared__ BlockScratch scratch;
  __shared__ Key shared_keys[kSharedKeys];
  const std::uint32_t query = blockIdx.x;
  const std::uint32_t k = search.k;
  const float width = bound_width(search, search.states[query].squares, longest_centroid);
  Key* keys = search.candidates_of(query);

  const Key rough_cut = find_cut({keys, search.rows.count}, k, k / 8 + 8, scratch);
  const std::uint32_t count = keep_from(
      keys, search.rows.count, rough_cut == 1 ? 1 : cut_at(kernels::key_value(rough_cut) - width), scratch);
  if (count <= kSharedKeys) {
    for (std::uint32_t i = threadIdx.x; i < count; i += blockDim.x) shared_keys[i] = keys[i];
    keys = shared_keys;
  }
  sort_keys(keys, count);
  if (count > k) {
    const float last = kernels::key_value(keys[k - 1]);
    const RowRun doubtful{
        last + width < kernels::kInfinity ? count_from(keys, k - 1, cut_at(last + width)) : 0,
        count_from(keys, count, cut_at(last - width))};
    __syncthreads();
    for (std::uint32_t first = doubtful.begin + team_index() * kRowsAtOnce; first < doubtful.end;
         first += teams_in_block() * kRowsAtOnce) {
      const std::uint32_t i = first + lane_index();
      const bool wanted = lane_index() < kRowsAtOnce && i < doubtful.end;
      const std::uint32_t row = wanted ? kernels::key_row(keys[i]) : 0;
      const float score = exact_scores(search, query, search.doubles_of(query), wanted, row);
      if (wanted) keys[i] = kernels::make_key(kernels::oriented(search.metric, score), row);
    }
    sort_keys(keys + doubtful.begin, doubtful.size());
  }
  for (std::uint32_t i = threadIdx.x; i < k; i += blockDim.x)
    search.results[std::size_t{query} * k + i] = i < count ? keys[i] : 0;
}

// One team for each query. The padding of its code is zero already.
__global__ void __launch_bounds__(kThreads)
    encode_kernel(const Search search, const ProductCodes products, const kernels::QueryScale* scales) {
  const std::size_t query = team_in_grid();
  if (query >= search.query_count) return;
  const kernels::QueryScale scale = scales[query];
  auto* code = reinterpret_cast<std::int8_t*>(search.query_codes + query * search.encoded.query_bytes);
  for (std::uint32_t subspace = lane_index(); subspace < products.subspaces; subspace += kTeamLanes) {
    const std::uint32_t begin = kernels::subspace_begin(subspace, products.subspaces, search.rows.dims);
    const std::uint32_t end = kernels::subspace_begin(subspace + 1, products.subspaces, search.rows.dims);
    for (std::uint32_t i = begin; i < end; ++i) {
      code[subspace * products.subspace_words * sizeof(std::uint32_t) + i - begin] = static_cast<std::int8_t>(
          kernels::level_of(static_cast<float>(search.doubles_of(query)[i]), scale.factor));
    }
  }
  if (lane_index() == 0) search.query_coeffs[query] = {kernels::kNoFloor, scale.weight, 0};
}

}  // namespace

void choose_probes(Queue queue, const Search& centroids, double longest_centroid) {
  launch(choose_kernel, {centroids.query_count, kThreads}, queue, centroids, longest_centroid);
}

void encode_for_products(Queue queue, const Search& search, const ProductCodes& products,
                         const kernels::QueryScale* scales) {
  launch(encode_kernel, {kernels::ceil_div(search.query_count, kThreads / kTeamLanes), kThreads}, queue,
         search, products, scales);
}

}  // namespace hrxdb::gpu
