// All the kernels of documents.h but the scans.
#include "kernels/gpu/documents.h"

#include "kernels/gpu/block.h"
#include "kernels/gpu/exact_rows.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;
constexpr unsigned kTeams = kThreads / kTeamLanes;
constexpr unsigned kMostTeams = kMaxBlockThreads / kTeamLanes;

template <typename Value>
HRXDB_DEVICE double team_norm(const Value* values, std::uint32_t dims) {
  return std::sqrt(team_exact_dot(values, values, dims));
}

// One team for each document.
__global__ void __launch_bounds__(kThreads)
    measure_kernel(const GridPart part, const Documents documents, DeviceRowStats* stats) {
  const std::size_t document = team_in_grid(part);
  if (document >= documents.count) return;
  const Rows& rows = documents.vectors;
  const RowRun own = documents.vectors_of(document);
  double longest = 0;
  bool is_bad = own.begin == own.end;
  for (std::size_t row = own.begin; row < own.end; ++row) {
    const double norm = with_row(rows, row, [&](const auto* values) { return team_norm(values, rows.dims); });
    is_bad |= !(norm < HUGE_VAL);
    longest = larger(longest, norm);
  }
  for (std::size_t row = own.begin; rows.wide != nullptr && row < own.end; ++row) {
    write_scaled(rows.wide + row * rows.pitch, rows.dims, longest > 0 ? kScaledNorm / longest : 0,
                 rows.halves + row * rows.pitch, rows.pitch);
  }
  if (lane_index() != 0) return;
  documents.longest[document] = is_bad ? kernels::kNotANumber : longest;
  if (is_bad) {
    atomicAdd(&stats->bad, 1U);
    atomicMin(&stats->first_bad, static_cast<std::uint32_t>(document));
  }
}

// One block for each query.
__global__ void __launch_bounds__(kMaxBlockThreads)
    queries_kernel(const GridPart part, const DocumentSearch search) {
  __shared__ double team_norms[kMostTeams];
  const Rows& rows = search.documents.vectors;
  const DocumentQuery query = search.queries[part.block()];
  const std::uint32_t length = query.vectors.end - query.vectors.begin;
  const float* values = search.values + std::size_t{query.vectors.begin} * rows.dims;

  double norms = 0;
  for (std::size_t i = team_index(); i < length; i += teams_in_block()) {
    double* doubles = search.doubles + (query.vectors.begin + i) * rows.pitch;
    for (std::uint32_t j = lane_index(); j < rows.pitch; j += kTeamLanes)
      doubles[j] = j < rows.dims ? values[i * rows.dims + j] : 0;
    norms += team_norm(values + i * rows.dims, rows.dims);
  }
  if (lane_index() == 0) team_norms[team_index()] = norms;
  __syncthreads();
  norms = 0;
  for (unsigned team = 0; team < teams_in_block(); ++team) norms += team_norms[team];
  if (threadIdx.x == 0) search.queries[part.block()].norms = norms;

  for (std::size_t i = team_index(); i < query.slices() * kSliceVectors; i += teams_in_block()) {
    const std::uint32_t dims = i < length ? rows.dims : 0;
    const double norm = team_norm(values + i * dims, dims);
    const std::size_t row = query.first_slice * kSliceVectors + i;
    write_scaled(values + i * dims, dims, norm > 0 ? kScaledNorm / norm : 0,
                 reinterpret_cast<std::uint16_t*>(search.codes + row * search.code_bytes),
                 search.code_bytes / sizeof(std::uint16_t));
    if (lane_index() != 0) continue;
    search.weights[row] = norm > 0 ? static_cast<float>(norm / norms) : 0;
    if (i % kSliceVectors == 0) search.owners[row / kSliceVectors] = part.block();
  }
}

// One thread for each value of the matrix. Rounding a bound keeps it at or above the rounded score.
__global__ void __launch_bounds__(kThreads)
    bounds_kernel(const GridPart part, const DocumentSearch search, const Bitmap excluded,
                  const bool flushes_subnormals) {
  const std::uint32_t column = part.block(search.query_count) * kThreads + threadIdx.x;
  if (column >= search.pitch) return;
  const std::size_t index = blockIdx.x % search.query_count;
  const DocumentQuery& query = search.queries[index];
  float& value = search.bounds[index * search.pitch + column];
  const std::uint32_t document = search.range.begin + column;
  const bool is_wanted = search.range.has(document) && !excluded.has(document);
  const double longest = is_wanted ? search.documents.longest[document] : kernels::kNotANumber;

  const Rows& rows = search.documents.vectors;
  const bool rounded = rows.wide != nullptr;
  const double unit = (rounded ? longest / kScaledNorm : 1) / kScaledNorm;
  const double error = fp16_scan_error(rows.dims, rounded) + kernels::kMargin + query.slices() * 0x1p-23;
  const double flushed = flushes_subnormals && !rounded ? fp16_flush_error(rows.dims) : 0;
  const auto bound = static_cast<float>(query.norms * (value * unit + error * longest + flushed));
  value = larger(bound, -kernels::kLargestFloat);  // NaN stays.
}

// The exact score, in the block's first thread. Each team finds the maximum for one query vector at a time.
HRXDB_DEVICE float block_maxsim(const DocumentSearch& search, std::uint32_t query, std::uint32_t document) {
  __shared__ double maxima[kMostTeams];
  const Rows& rows = search.documents.vectors;
  const RowRun asked = search.queries[query].vectors;
  const RowRun own = search.documents.vectors_of(document);
  double sum = 0;
  for (std::uint32_t first = asked.begin; first < asked.end; first += teams_in_block()) {
    const double* vector = search.doubles + std::size_t{first + team_index()} * rows.pitch;
    double highest = -kernels::kInfinity;
    for (std::uint32_t row = own.begin; first + team_index() < asked.end && row < own.end;
         row += kRowsAtOnce) {
      // The last vector is repeated, which changes no maximum.
      const std::uint32_t lanes_row = smaller(row + lane_index() / kLanesPerSum, own.end - 1);
      highest = larger(highest, with_row(rows, lanes_row, [&](const auto* values) {
                         return exact_pair_sum<false>(vector, values, rows.pitch);
                       }));
    }
    highest = team_max(highest);
    if (lane_index() == 0) maxima[team_index()] = highest;
    __syncthreads();
    for (unsigned i = 0; threadIdx.x == 0 && i < smaller(teams_in_block(), asked.end - first); ++i)
      sum += maxima[i];
    __syncthreads();
  }
  return kernels::finish_score(Metric::kMaxSim, {sum}, 0);
}

// One block for each nominee.
template <unsigned kBlockThreads>
__global__ void __launch_bounds__(kBlockThreads)
    nominees_kernel(const GridPart part, const DocumentSearch search, const Nominations nominations) {
  const std::uint32_t query = part.block() / nominations.depth;
  const Key bound = nominations.highest[part.block()];
  const std::uint32_t column = kernels::key_row(bound);
  const bool is_wanted = bound >= nominations.floors[query];
  const float score =
      is_wanted ? block_maxsim(search, query, search.range.begin + column) : kernels::kNotANumber;
  if (threadIdx.x != 0) return;
  nominations.nominees[part.block()] = {bound, score};
  if (is_wanted) search.bounds[std::size_t{query} * search.pitch + column] = kernels::kNotANumber;
}

// One block for each pair.
__global__ void __launch_bounds__(kThreads)
    pairs_kernel(const GridPart part, const DocumentSearch search, const QueryRow* pairs, float* scores) {
  const QueryRow pair = pairs[part.block()];
  const bool is_good = search.documents.longest[pair.row] >= 0;
  const float score = is_good ? block_maxsim(search, pair.query, pair.row) : kernels::kNotANumber;
  if (threadIdx.x == 0) scores[part.block()] = score;
}

// A few blocks cannot fill the chip, so they are as large as can be.
LaunchGrid block_for_each(Queue queue, std::size_t items) {
  return {items, items <= queue.processors ? kMaxBlockThreads : kThreads};
}

}  // namespace

void measure_documents(Queue queue, const Documents& documents, DeviceRowStats* stats) {
  launch_in_parts(measure_kernel, {ceil_div(documents.count, kTeams), kThreads}, queue, documents, stats);
}

void prepare_queries(Queue queue, const DocumentSearch& search) {
  launch_in_parts(queries_kernel, block_for_each(queue, search.query_count), queue, search);
}

void bound_scores(Queue queue, const DocumentSearch& search, Bitmap excluded, bool flushes_subnormals) {
  const LaunchGrid grid{
      .blocks = ceil_div(search.pitch, kThreads), .threads = kThreads, .copies = search.query_count};
  launch_in_parts(bounds_kernel, grid, queue, search, excluded, flushes_subnormals);
}

void rescore_nominees(Queue queue, const DocumentSearch& search, const Nominations& nominations) {
  const LaunchGrid grid = block_for_each(queue, std::size_t{search.query_count} * nominations.depth);
  launch_in_parts(grid.threads == kThreads ? nominees_kernel<kThreads> : nominees_kernel<kMaxBlockThreads>,
                  grid, queue, search, nominations);
}

void score_pairs(Queue queue, const DocumentSearch& search, const QueryRow* pairs, std::uint32_t count,
                 float* scores) {
  launch_in_parts(pairs_kernel, {count, kThreads}, queue, search, pairs, scores);
}

}  // namespace hrxdb::gpu
