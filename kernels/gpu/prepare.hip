// What is worked out once for each row or query, so that scans need only multiply and compare.
#include "kernels/gpu/launch.h"
#include "kernels/gpu/team.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;
constexpr unsigned kTeams = kThreads / kTeamLanes;

// One team for each row. It sums Σx², counts the row if it is bad or zero, and writes the scaled FP16 copy of
// an FP32 row.
__global__ void __launch_bounds__(kThreads)
    measure_kernel(const GridPart part, const Rows rows, const RowRun range, DeviceRowStats* row_stats) {
  const std::size_t row = range.begin + team_in_grid(part);
  if (row >= range.end) return;
  const double squares =
      with_row(rows, row, [&](const auto* values) { return team_exact_dot(values, values, rows.dims); });
  const double norm = std::sqrt(squares);
  const bool bad = !(norm < kernels::kInfinity);
  if (rows.wide != nullptr) {
    write_scaled(rows.wide + row * rows.pitch, rows.dims, norm > 0 ? kScaledNorm / norm : 0,
                 rows.halves + row * rows.pitch, rows.pitch);
  }
  if (lane_index() != 0) return;
  rows.squares[row] = bad ? kernels::kNotANumber : squares;
  if (norm == 0) atomicAdd(&row_stats->zero, 1U);
  if (bad) {
    atomicAdd(&row_stats->bad, 1U);
    atomicMin(&row_stats->first_bad, static_cast<std::uint32_t>(row));
  }
}

HRXDB_DEVICE BoundCoeffs fp16_coeffs(const Rows& rows, Metric metric, double norm) {
  if (!(norm >= 0)) return {};
  const bool rounded = rows.wide != nullptr;
  const double unit = (rounded ? norm / kScaledNorm : 1) / kScaledNorm;
  float error = fp16_scan_error(rows.dims, rounded);
  if (kFlushesSubnormals && !rounded && norm > 0)
    error += static_cast<float>(fp16_flush_error(rows.dims) / norm);
  return kernels::row_coeffs(metric, norm, unit, error);
}

HRXDB_DEVICE BoundCoeffs bit_coeffs(const Rows& rows, std::uint32_t row) {
  const auto* words = reinterpret_cast<const Key*>(rows.packed + std::size_t{row} * rows.pitch);
  std::uint32_t ones = 0;
  for (std::uint32_t word = 0; word < rows.pitch / sizeof(Key); ++word) ones += count_ones(words[word]);
  return kernels::BitMerit{rows.count, rows.dims}.coeffs(row, ones);
}

// Padding, bad and excluded rows get coefficients that reach no floor, so no other kernel tests for them.
__global__ void __launch_bounds__(kThreads)
    coeffs_kernel(const Search search, const RowRun range, const Bitmap excluded, BoundCoeffs* coeffs) {
  const std::uint32_t row = range.begin + blockIdx.x * kThreads + threadIdx.x;
  if (row >= range.end) return;
  if (row >= search.rows.count || excluded.has(row)) {
    coeffs[row] = {};
  } else if (search.encoded.encoding == Encoding::kBits) {
    coeffs[row] = bit_coeffs(search.rows, row);
  } else if (search.encoded.encoding == Encoding::kValues) {
    coeffs[row] = fp16_coeffs(search.rows, search.metric, std::sqrt(search.rows.squares[row]));
  } else {
    const float query_step = kernels::query_step(search.encoded.code_length);
    coeffs[row] = kernels::sketch_coeffs(search.metric, search.encoded.sketch_rows[row], query_step);
  }
}

// Copies a query across the bus, with many loads in flight. Each lane later reads only what it wrote.
template <typename Value>
HRXDB_DEVICE void fetch_query(const Value* query, std::uint32_t dims, double* values, std::uint32_t pitch) {
  constexpr unsigned kLoadsInFlight = 16;
  for (std::uint32_t first = lane_index(); first < pitch; first += kLoadsInFlight * kTeamLanes) {
    float loaded[kLoadsInFlight];
#pragma unroll
    for (unsigned j = 0; j < kLoadsInFlight; ++j) {
      const std::uint32_t i = first + j * kTeamLanes;
      loaded[j] = i < dims ? widen(query[i]) : 0;
    }
#pragma unroll
    for (unsigned j = 0; j < kLoadsInFlight; ++j) {
      if (first + j * kTeamLanes < pitch) values[first + j * kTeamLanes] = loaded[j];
    }
  }
}

__global__ void __launch_bounds__(kThreads) fetch_kernel(const Search search, const RowRun range) {
  const std::size_t query = range.begin + team_in_grid();
  if (query >= range.end) return;
  fetch_query(search.queries + query * search.rows.dims, search.rows.dims, search.doubles_of(query),
              search.rows.pitch);
}

// Writes `length` bytes: the values, then zeros. Returns the number of 1 bits.
HRXDB_DEVICE float write_bits(const double* values, std::uint32_t dims, std::byte* encoded,
                              std::uint32_t length) {
  int ones = 0;
  for (std::uint32_t i = lane_index(); i < length; i += kTeamLanes) {
    const std::uint8_t byte = i < dims ? kernels::byte_of(static_cast<float>(values[i])) : 0;
    encoded[i] = static_cast<std::byte>(byte);
    ones += __popc(byte);
  }
  return static_cast<float>(team_sum(ones));
}

// One team for each query, padding included. For a sketch it leaves zeros, which encode_queries fills in.
__global__ void __launch_bounds__(kThreads) queries_kernel(const Search search) {
  const std::size_t query = team_in_grid();
  const bool padding = query >= search.query_count;
  const std::uint32_t dims = padding ? 0 : search.rows.dims;
  double* values = search.doubles_of(padding ? 0 : query);
  if (!padding && search.queries != nullptr)
    fetch_query(search.queries + query * dims, dims, values, search.rows.pitch);
  if (!padding && search.query_rows != nullptr) {
    with_row(search.rows, search.query_rows[query],
             [&](const auto* row) { fetch_query(row, dims, values, search.rows.pitch); });
  }
  const double squares = team_exact_dot(values, values, dims);

  std::byte* encoded = search.query_codes + query * search.encoded.query_bytes;
  float weight = kernels::query_weight(search.metric, squares);
  if (search.encoded.encoding == Encoding::kBits) {
    weight = write_bits(values, dims, encoded, search.encoded.query_bytes);
  } else {
    write_scaled(values, search.encoded.encoding == Encoding::kValues ? dims : 0,
                 kScaledNorm / kernels::query_length(squares), reinterpret_cast<std::uint16_t*>(encoded),
                 search.encoded.query_bytes / sizeof(std::uint16_t));
  }
  if (lane_index() != 0) return;
  const QueryState state{squares,
                         padding || search.bands == nullptr ? kernels::ScoreBand{} : search.bands[query]};
  search.query_coeffs[query] = {padding ? kernels::kNotANumber : search.floor_of(state), weight, 0};
  if (!padding) search.states[query] = state;
  if (query == 0) *search.overflow_count = 0;
  if (query == 0 && search.spills.slots != 0) *search.spills.count = 0;
}

}  // namespace

hipError_t probe_kernels() {
  hipFuncAttributes attributes{};
  return hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(queries_kernel));
}

void measure_rows(Queue queue, const Rows& rows, RowRun range, DeviceRowStats* row_stats) {
  launch_in_parts(measure_kernel, {ceil_div(range.end - range.begin, kTeams), kThreads}, queue, rows, range,
                  row_stats);
}

void make_row_coeffs(Queue queue, const Search& search, RowRun range, Bitmap excluded, BoundCoeffs* coeffs) {
  launch(coeffs_kernel, {ceil_div(range.end - range.begin, kThreads), kThreads}, queue, search, range,
         excluded, coeffs);
}

void fetch_queries(Queue queue, const Search& search, RowRun range) {
  launch(fetch_kernel, {ceil_div(range.end - range.begin, kTeams), kThreads}, queue, search, range);
}

void prepare_queries(Queue queue, const Search& search) {
  launch(queries_kernel, {kernels::round_up(search.query_count, kQueryGroup) / kTeams, kThreads}, queue,
         search);
}

}  // namespace hrxdb::gpu
