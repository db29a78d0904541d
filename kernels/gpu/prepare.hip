// What is worked out once for each row or query, so that scans need only multiply and compare.
#include "kernels/gpu/launch.h"
#include "kernels/gpu/team.h"

namespace hrxdb::gpu {
namespace {

using kernels::ceil_div;

constexpr unsigned kThreads = 256;
constexpr unsigned kTeams = kThreads / kTeamLanes;

// Writes `length` FP16 values: the vector times `factor`, then zeros.
template <typename Value>
HRXDB_DEVICE void write_image(const Value* values, std::uint32_t dims, double factor, std::uint16_t* image,
                              std::uint32_t length) {
  for (std::uint32_t i = lane_index(); i < length; i += kTeamLanes) {
    image[i] = to_half(i < dims ? static_cast<float>(values[i] * factor) : 0);
  }
}

// One team for each row: its norm, whether it is odd, and the image of an FP32 row.
__global__ void __launch_bounds__(kThreads)
    measure_kernel(const GridPart part, const Rows rows, const RowRun range, OddRows* odd) {
  const std::size_t row = range.begin + team_in_grid(part);
  if (row >= range.end) return;
  const double squares =
      with_row(rows, row, [&](const auto* values) { return team_exact_dot(values, values, rows.dims); });
  const double norm = std::sqrt(squares);
  const bool bad = !(norm < kernels::kInfinity);
  if (rows.wide != nullptr) {
    write_image(rows.wide + row * rows.pitch, rows.dims, norm > 0 ? kImageNorm / norm : 0,
                rows.halves + row * rows.pitch, rows.pitch);
  }
  if (lane_index() != 0) return;
  rows.squares[row] = bad ? kernels::kNotANumber : squares;
  if (norm == 0) atomicAdd(&odd->zero, 1U);
  if (bad) {
    atomicAdd(&odd->bad, 1U);
    atomicMin(&odd->first_bad, static_cast<std::uint32_t>(row));
  }
}

HRXDB_DEVICE RowTerms fp16_terms(const Rows& rows, Metric metric, double norm) {
  if (!(norm >= 0)) return {};
  const bool rounded = rows.wide != nullptr;
  const double unit = (rounded ? norm / kImageNorm : 1) / kImageNorm;
  float error = fp16_scan_error(rows.dims, rounded);
  if (kFlushesSubnormals && !rounded && norm > 0)
    error += static_cast<float>(fp16_flush_error(rows.dims) / norm);
  return kernels::row_terms(metric, norm, unit, error);
}

HRXDB_DEVICE RowTerms bit_terms(const Rows& rows, std::uint32_t row) {
  const auto* words = reinterpret_cast<const Key*>(rows.packed + std::size_t{row} * rows.pitch);
  std::uint32_t ones = 0;
  for (std::uint32_t word = 0; word < rows.pitch / sizeof(Key); ++word) ones += count_ones(words[word]);
  return kernels::BitMerit{rows.count, rows.dims}.terms(row, ones);
}

// Padding, bad and excluded rows get terms that reach no floor, so no other kernel tests for them.
__global__ void __launch_bounds__(kThreads)
    terms_kernel(const Search search, const RowRun range, const Bitmap excluded, RowTerms* terms) {
  const std::uint32_t row = range.begin + blockIdx.x * kThreads + threadIdx.x;
  if (row >= range.end) return;
  if (row >= search.rows.count || excluded.has(row)) {
    terms[row] = {};
  } else if (search.image.bits == 1) {
    terms[row] = bit_terms(search.rows, row);
  } else if (search.image.bits == 16) {
    terms[row] = fp16_terms(search.rows, search.metric, std::sqrt(search.rows.squares[row]));
  } else {
    const float query_step = kernels::query_step(kernels::sketch_dims(search.rows.dims));
    terms[row] = kernels::sketch_terms(search.metric, search.image.sketch_rows[row], query_step);
  }
}

// Copies a query across the bus, with many loads in flight. Each lane later reads only what it wrote.
HRXDB_DEVICE void fetch_query(const float* query, std::uint32_t dims, double* values, std::uint32_t pitch) {
  constexpr unsigned kLoadsInFlight = 16;
  for (std::uint32_t first = lane_index(); first < pitch; first += kLoadsInFlight * kTeamLanes) {
    float loaded[kLoadsInFlight];
#pragma unroll
    for (unsigned j = 0; j < kLoadsInFlight; ++j) {
      const std::uint32_t i = first + j * kTeamLanes;
      loaded[j] = i < dims ? query[i] : 0;
    }
#pragma unroll
    for (unsigned j = 0; j < kLoadsInFlight; ++j) {
      if (first + j * kTeamLanes < pitch) values[first + j * kTeamLanes] = loaded[j];
    }
  }
}

// Writes `length` bytes: the values, then zeros. Returns their ones.
HRXDB_DEVICE float write_bits(const double* values, std::uint32_t dims, std::byte* image,
                              std::uint32_t length) {
  int ones = 0;
  for (std::uint32_t i = lane_index(); i < length; i += kTeamLanes) {
    const std::uint8_t byte = i < dims ? kernels::byte_of(static_cast<float>(values[i])) : 0;
    image[i] = static_cast<std::byte>(byte);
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
  if (!padding) fetch_query(search.queries + query * dims, dims, values, search.rows.pitch);
  const double squares = team_exact_dot(values, values, dims);

  std::byte* image = search.query_images + query * search.image.query_bytes;
  float weight = kernels::query_weight(search.metric, squares);
  if (search.image.bits == 1) {
    weight = write_bits(values, dims, image, search.image.query_bytes);
  } else {
    write_image(values, search.image.bits == 16 ? dims : 0, kImageNorm / kernels::query_length(squares),
                reinterpret_cast<std::uint16_t*>(image), search.image.query_bytes / sizeof(std::uint16_t));
  }
  if (lane_index() != 0) return;
  const QueryState state{squares, padding || search.bands == nullptr ? kernels::Band{} : search.bands[query]};
  search.query_terms[query] = {padding ? kernels::kNotANumber : search.floor_of(state), weight, 0};
  if (!padding) search.states[query] = state;
  if (query == 0) *search.overflow_count = 0;
}

}  // namespace

hipError_t probe_kernels() {
  hipFuncAttributes attributes{};
  return hipFuncGetAttributes(&attributes, reinterpret_cast<const void*>(queries_kernel));
}

void measure_rows(Queue queue, const Rows& rows, RowRun range, OddRows* odd) {
  launch_in_parts(measure_kernel, {ceil_div(range.end - range.begin, kTeams), kThreads}, queue, rows, range,
                  odd);
}

void make_row_terms(Queue queue, const Search& search, RowRun range, Bitmap excluded, RowTerms* terms) {
  launch(terms_kernel, {ceil_div(range.end - range.begin, kThreads), kThreads}, queue, search, range,
         excluded, terms);
}

void prepare_queries(Queue queue, const Search& search) {
  launch(queries_kernel, {kernels::round_up(search.query_count, kQueryGroup) / kTeams, kThreads}, queue,
         search);
}

}  // namespace hrxdb::gpu
