// scan_lists: rank the rows of each query's lists, by their product codes.
//
// Work    A query's lists are cut into steps, which are dealt out to the teams of its blocks. A step is
//         two groups of codes, so that a lane loads a word for four rows.
// Writes  Each block's best rows, to the query's candidates or hits. Ties go to the lower row, so the number
//         of blocks does not matter.
// Limit   Look-ups in shared memory, which collide about three ways; just under that, memory bandwidth.
#include "kernels/gpu/block.h"
#include "kernels/gpu/lists.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;
using kernels::kCodewords;
using kernels::kListGroupRows;
using kernels::Probe;

constexpr unsigned kTeams = kListThreads / kTeamLanes;
constexpr unsigned kTableQueries = 8;  // The queries that share one read of the codebook.
// The shared memory that an AMD block has left for a table.
constexpr std::size_t kSharedTableBytes = 52 * 1024;

// The start of a scan's shared memory, which the table follows. launch() allows none to be static.
struct alignas(kChunkBytes) ScanShared {
  BlockScratch scratch;
  std::uint32_t count;
  bool ended;
};

// A block makes one subspace's entries for a few queries, with a thread for each codeword.
__global__ void __launch_bounds__(kCodewords) tables_kernel(const ListSearch job) {
  constexpr unsigned kStepDims = kCodewords / kTableQueries;
  __shared__ float values[kTableQueries][kStepDims];
  const Search& search = job.search;
  const std::uint32_t subspace = blockIdx.x % job.lists.code_bytes;
  const std::uint32_t first_query = blockIdx.x / job.lists.code_bytes * kTableQueries;
  const std::uint32_t end = kernels::subspace_begin(subspace + 1, job.lists.code_bytes, search.rows.dims);

  float sums[kTableQueries] = {};
  for (std::uint32_t first = kernels::subspace_begin(subspace, job.lists.code_bytes, search.rows.dims);
       first < end; first += kStepDims) {
    const std::uint32_t query = smaller(first_query + threadIdx.x / kStepDims, search.query_count - 1);
    const std::uint32_t dim = smaller(first + threadIdx.x % kStepDims, end - 1);
    __syncthreads();
    values[threadIdx.x / kStepDims][threadIdx.x % kStepDims] =
        kernels::scaled_value(static_cast<float>(search.doubles_of(query)[dim]), job.scales[query]);
    __syncthreads();
    for (std::uint32_t i = 0; i < smaller(kStepDims, end - first); ++i) {
      const float word = job.lists.codebook[std::size_t{first + i} * kCodewords + threadIdx.x];
#pragma unroll
      for (unsigned j = 0; j < kTableQueries; ++j) sums[j] += values[j][i] * word;
    }
  }
#pragma unroll
  for (unsigned j = 0; j < kTableQueries; ++j) {
    if (first_query + j >= search.query_count) break;
    job.tables[(first_query + j) * job.table_entries() + subspace * kCodewords + threadIdx.x] =
        static_cast<std::int16_t>(kernels::bits_as<std::uint32_t>(sums[j] + kernels::kEntryRounder));
  }
}

// A team's place in a query's lists.
class ListCursor {
 public:
  static constexpr unsigned kStepRows = kListRowsPerLane * kTeamLanes;

  HRXDB_DEVICE ListCursor(const Probe* probes, std::uint32_t count) : next_{probes}, end_{probes + count} {}

  [[nodiscard]] HRXDB_DEVICE bool ends_before(std::uint32_t place) const { return place >= probe_.end; }
  [[nodiscard]] HRXDB_DEVICE bool ended() const { return ends_before(first_); }
  [[nodiscard]] HRXDB_DEVICE std::uint32_t first() const { return first_; }
  [[nodiscard]] HRXDB_DEVICE float base() const { return probe_.base; }
  [[nodiscard]] HRXDB_DEVICE bool has(std::uint32_t place) const {
    return place >= probe_.begin && place < probe_.end;
  }

  HRXDB_DEVICE void advance(std::uint32_t steps) {
    while (true) {
      const std::uint32_t left = ended() ? 0 : ceil_div(probe_.end - first_, kStepRows);
      if (steps < left || next_ == end_) {
        first_ += smaller(steps, left) * kStepRows;
        return;
      }
      steps -= left;
      probe_ = *next_++;
      first_ = probe_.begin - probe_.begin % kListGroupRows;
    }
  }

 private:
  const Probe* next_;
  const Probe* end_;
  Probe probe_;
  std::uint32_t first_ = 0;
};

HRXDB_DEVICE bool is_eligible(const ListSearch& job, std::uint32_t row) {
  return job.search.range.has(row) && !job.excluded.has(row);
}

// Gives each lane the keys of its rows in one step, with 0 for those that cannot beat `worst`.
struct CodeRanker {
  static constexpr unsigned kLaneRows = kListRowsPerLane;
  const std::int16_t* table;
  float unit;

  HRXDB_DEVICE void rank(const ListSearch& job, const ListCursor& cursor, Key worst,
                         Key (&keys)[kLaneRows]) const {
    const Lists& lists = job.lists;
    const std::uint32_t first = cursor.first() + lane_index() * kLaneRows;
    if (cursor.ends_before(first)) return;
    const std::size_t in_group = first % kListGroupRows;
    const auto* words = reinterpret_cast<const std::uint32_t*>(
        lists.codes + (first - in_group) * lists.code_bytes + in_group);
    const float4 loaded = *reinterpret_cast<const float4*>(lists.terms + first);
    const float terms[kLaneRows] = {loaded.x, loaded.y, loaded.z, loaded.w};

    std::int32_t sums[kLaneRows] = {};
#pragma unroll 16
    for (std::uint32_t subspace = 0; subspace < lists.code_bytes; ++subspace) {
      const std::uint32_t word = words[subspace * (kListGroupRows / kLaneRows)];
      const std::int16_t* entries = table + subspace * kCodewords;
#pragma unroll
      for (unsigned i = 0; i < kLaneRows; ++i) sums[i] += entries[word >> (8 * i) & 0xFFU];
    }
#pragma unroll
    for (unsigned i = 0; i < kLaneRows; ++i) {
      const float estimate = kernels::estimate(sums[i], unit, cursor.base(), terms[i]);
      if (!cursor.has(first + i) || kernels::make_key(estimate, 0) <= worst) continue;
      const std::uint32_t row = lists.rows[first + i];
      if (is_eligible(job, row)) keys[i] = kernels::make_key(estimate, row);
    }
  }
};

HRXDB_DEVICE void scan_part(const ListSearch& job, std::uint32_t query, const CodeRanker& ranker) {
  auto& [scratch, count, ended] = *reinterpret_cast<ScanShared*>(launch_shared);
  Key* keys = job.keys + blockIdx.x * job.slots();
  ListCursor cursor{job.probes + std::size_t{query} * job.probes_each, job.probes_each};
  cursor.advance(blockIdx.x % job.parts * kTeams + team_index());
  if (threadIdx.x == 0) count = 0;

  Key worst = 0;
  std::uint32_t held = 0;
  for (bool last = false; !last;) {
    __syncthreads();
    Key found[kListRowsPerLane] = {};
    ranker.rank(job, cursor, worst, found);
#pragma unroll
    for (const Key key : found) team_append(key > worst, key, keys, &count);
    cursor.advance(job.parts * kTeams);
    if (threadIdx.x == 0) ended = cursor.ended();  // The other teams are further on.
    __syncthreads();
    held = count;
    last = ended;
    if (held > (last ? job.depth : job.most_keys())) {
      worst = keep_best(keys, held, job.depth, scratch);
      held = job.depth;
      if (threadIdx.x == 0) count = held;
    }
  }

  QueryState& state = job.search.states[query];
  Key* kept = job.rescores ? job.search.candidates_of(query) : job.search.hits_of(query);
  for (std::uint32_t first = 0; first < held; first += kListThreads) {
    const std::uint32_t slot = first + threadIdx.x;
    team_append(slot < held, slot < held ? keys[slot] : 0, kept,
                job.rescores ? &state.candidates : &state.hits);
  }
}

template <bool kTableIsShared>
__global__ void __launch_bounds__(kListThreads, 3) codes_kernel(const ListSearch job) {
  const std::uint32_t query = blockIdx.x / job.parts;
  const std::int16_t* table = job.tables + query * job.table_entries();
  if (kTableIsShared) {
    uint4* copy = launch_shared + sizeof(ScanShared) / kChunkBytes;
    for (std::size_t i = threadIdx.x; i < job.table_entries() * sizeof *table / kChunkBytes;
         i += kListThreads) {
      copy[i] = reinterpret_cast<const uint4*>(table)[i];
    }
    table = reinterpret_cast<const std::int16_t*>(copy);
  }
  scan_part(job, query, CodeRanker{table, job.scales[query].unit});
}

__global__ void __launch_bounds__(kListThreads) join_kernel(const ListSearch job) {
  __shared__ BlockScratch scratch;
  QueryState& state = job.search.states[blockIdx.x];
  const std::uint32_t count = state.candidates;
  if (count <= job.depth) return;
  keep_best(job.search.candidates_of(blockIdx.x), count, job.depth, scratch);
  if (threadIdx.x == 0) state.candidates = job.depth;
}

}  // namespace

void make_tables(Queue queue, const ListSearch& job) {
  const std::size_t blocks =
      std::size_t{ceil_div(job.search.query_count, kTableQueries)} * job.lists.code_bytes;
  launch(tables_kernel, {blocks, kCodewords}, queue, job);
}

void scan_lists(Queue queue, const ListSearch& job) {
  const std::size_t blocks = std::size_t{job.search.query_count} * job.parts;
  const std::size_t table_bytes = job.table_entries() * sizeof *job.tables;
  if (table_bytes <= kSharedTableBytes) {
    launch(codes_kernel<true>, {blocks, kListThreads, sizeof(ScanShared) + table_bytes}, queue, job);
  } else {
    launch(codes_kernel<false>, {blocks, kListThreads, sizeof(ScanShared)}, queue, job);
  }
}

void join_parts(Queue queue, const ListSearch& job) {
  if (job.parts > 1) launch(join_kernel, {job.search.query_count, kListThreads}, queue, job);
}

}  // namespace hrxdb::gpu
