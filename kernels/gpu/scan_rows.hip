// scan_rows: estimate the scores of rows for a few queries.
//
// Work    A few lanes share a row, enough that three loads each usually cover it, and each lane works on four
//         rows at once. So all of a team's loads are in flight together, and teams never wait for each other.
// Writes  Only through place() and spill().
// Exact   A row is dropped only if its bound is under the query's floor, so it cannot be a hit.
// Tail    Padding rows and padding queries have coefficients that never pass. Zeros alone would not do:
//         0 beats every negative score.
// Limit   Memory bandwidth. Judge a change against read_control, which shares for_each_chunk().
#include "kernels/gpu/codes.h"
#include "kernels/gpu/launch.h"
#include "kernels/gpu/nominate.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kRowsPerLane = 4;
constexpr unsigned kStepsInFlight = 3;

// Where this lane's rows start among those of the round. They may lie past its end.
HRXDB_DEVICE std::uint32_t first_position(std::uint32_t block, unsigned lanes) {
  return block * (blockDim.x / lanes * kRowsPerLane) + threadIdx.x / lanes * kRowsPerLane;
}

// Calls use(index, chunks) with this lane's chunks of its rows, one position after another.
template <typename Use>
HRXDB_DEVICE void for_each_chunk(const EncodedRows& encoded, std::uint32_t first_row, unsigned lanes,
                                 Use use) {
  const std::uint32_t row_length = encoded.row_bytes / kChunkBytes;
  const uint4* chunks = row_chunks(encoded, first_row);
  for (std::uint32_t first = threadIdx.x & (lanes - 1); first < row_length; first += kStepsInFlight * lanes) {
    uint4 loaded[kStepsInFlight][kRowsPerLane];
#pragma unroll
    for (unsigned step = 0; step < kStepsInFlight; ++step) {
      const std::uint32_t index = first + step * lanes;
#pragma unroll
      for (unsigned row = 0; row < kRowsPerLane; ++row) {
        if (index < row_length) loaded[step][row] = load_once(chunks + row * row_length + index);
      }
    }
#pragma unroll
    for (unsigned step = 0; step < kStepsInFlight; ++step) {
      const std::uint32_t index = first + step * lanes;
      if (index < row_length) use(index, loaded[step]);
    }
  }
}

// The total for row (lane mod 4), over the lanes that share the rows. Each of the first two exchanges
// halves the rows that a lane still adds up.
template <typename Dot>
HRXDB_DEVICE Dot total_of_own_row(const Dot (&dots)[kRowsPerLane], unsigned lanes) {
  const auto exchange = [](Dot low, Dot high, unsigned mask) {
    const bool keeps_high = (threadIdx.x & mask) != 0;
    return (keeps_high ? high : low) + team_swap(keeps_high ? low : high, mask);
  };
  const Dot first_pair = exchange(dots[0], dots[1], 1);
  const Dot second_pair = exchange(dots[2], dots[3], 1);
  Dot total = exchange(first_pair, second_pair, 2);
  for (unsigned mask = kRowsPerLane; mask < lanes; mask *= 2) total += team_swap(total, mask);
  return total;
}

template <typename Code, unsigned kQueries>
__global__ void __launch_bounds__(kMaxScanThreads)
    scan_kernel(const GridPart part, const Search search, const Round round, unsigned lanes) {
  const std::uint32_t groups = kQueries < kFewQueries ? 1 : ceil_div(search.query_count, kQueries);
  const std::uint32_t first_query = blockIdx.x % groups * kQueries;
  const std::uint32_t position = first_position(part.block(groups), lanes);
  if (position >= round.tiles * kTileRows) return;
  const std::uint32_t first_row = round.first_row(position / kTileRows) + position % kTileRows;
  const unsigned own_row = threadIdx.x & (lanes - 1);  // The first four lanes each test one row's bound.
  const BoundCoeffs coeffs = own_row < kRowsPerLane ? search.row_coeffs[first_row + own_row] : BoundCoeffs{};

  typename Code::Dot dots[kQueries][kRowsPerLane] = {};
  for_each_chunk(search.encoded, first_row, lanes,
                 [&](std::uint32_t index, const uint4(&chunks)[kRowsPerLane]) {
#pragma unroll
                   for (unsigned query = 0; query < kQueries; ++query) {
                     const auto values = Code::match(query_chunks(search, first_query + query), index);
#pragma unroll
                     for (unsigned row = 0; row < kRowsPerLane; ++row) {
                       Code::add_products(values, Code::unpack(chunks[row]), dots[query][row]);
                     }
                   }
                 });

#pragma unroll
  for (unsigned query = 0; query < kQueries; ++query) {
    const auto dot = total_of_own_row(dots[query], lanes);
    const QueryCoeffs query_coeffs = search.query_coeffs[first_query + query];
    const float bound = bound_of(dot, coeffs, query_coeffs);
    const bool reached = bound >= query_coeffs.floor;
    const std::uint32_t slot =
        team_claim(reached, &search.states[smaller(first_query + query, search.query_count - 1)].candidates);
    if (!reached) continue;
    const Candidate candidate{kernels::make_key(bound, first_row + own_row), first_query + query};
    place(search, candidate.query, slot, candidate.key);
    if (slot >= search.candidate_slots && search.spills_overflows()) spill(search, candidate);
  }
}

__global__ void __launch_bounds__(kMaxScanThreads)
    read_kernel(const GridPart part, const EncodedRows encoded, std::uint32_t tiles, unsigned lanes,
                std::uint32_t* sink) {
  const std::uint32_t first_row = first_position(part.block(), lanes);
  if (first_row >= tiles * kTileRows) return;
  std::uint32_t mixed = 0;
  for_each_chunk(encoded, first_row, lanes, [&](std::uint32_t, const uint4(&chunks)[kRowsPerLane]) {
#pragma unroll
    for (const uint4& chunk : chunks) mixed ^= chunk.x ^ chunk.y ^ chunk.z ^ chunk.w;
  });
  if (mixed == 0x9E3779B9U) *sink = mixed;  // Rarely true, but it keeps the compiler from dropping the loads.
}

ScanShape complete(ScanShape shape, const EncodedRows& encoded) {
  if (shape.threads == 0) shape.threads = 128;
  if (shape.lanes == 0) {
    shape.lanes = kRowsPerLane;
    while (shape.lanes < 16 && shape.lanes * kStepsInFlight * kChunkBytes < encoded.row_bytes)
      shape.lanes *= 2;
  }
  return shape;
}

std::size_t blocks_for(std::uint32_t tiles, ScanShape shape) {
  return ceil_div(tiles * kTileRows, shape.threads / shape.lanes * kRowsPerLane);
}

template <typename Code>
Launched scan_with(Queue queue, const Search& search, Round round, ScanShape shape) {
  const std::uint32_t count = search.query_count;
  const auto kernel = count == 1   ? scan_kernel<Code, 1>
                      : count == 2 ? scan_kernel<Code, 2>
                                   : scan_kernel<Code, kFewQueries>;
  const LaunchGrid grid{.blocks = blocks_for(round.tiles, shape),
                        .threads = shape.threads,
                        .copies = ceil_div(count, kFewQueries)};
  return launch_in_parts(kernel, grid, queue, search, round, shape.lanes);
}

}  // namespace

Launched scan_rows(Queue queue, const Search& search, Round round, ScanShape shape) {
  Launched launched;
  with_code(search.encoded.encoding, [&](auto code) {
    launched = scan_with<decltype(code)>(queue, search, round, complete(shape, search.encoded));
  });
  return launched;
}

void read_control(Queue queue, const EncodedRows& encoded, std::uint32_t tiles, ScanShape shape,
                  std::uint32_t* sink) {
  shape = complete(shape, encoded);
  launch_in_parts(read_kernel, {blocks_for(tiles, shape), shape.threads}, queue, encoded, tiles, shape.lanes,
                  sink);
}

}  // namespace hrxdb::gpu
