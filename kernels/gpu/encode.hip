// Encodes rows and queries as sketch codes (kernels/contract/sketch.h). One team serves one vector at a time.
//
// Limit   Shared-memory bandwidth, for the rotation's passes.
#include "kernels/contract/sketch.h"
#include "kernels/gpu/launch.h"
#include "kernels/gpu/team.h"

namespace hrxdb::gpu {
namespace {

using kernels::CodeSquares;
using kernels::sketch_dims;

constexpr unsigned kMinTeams = 2;  // A whole wave on any chip.
constexpr unsigned kMaxTeams = 8;
constexpr std::size_t kSharedBytes = 48 * 1024;

// A pass of the rotation reads one vector and writes another.
HRXDB_SHARED std::size_t team_floats(std::uint32_t dims) { return 2 * std::size_t{sketch_dims(dims)}; }

HRXDB_DEVICE float* team_memory(const SketchBasis& basis, std::uint32_t dims) {
  return basis.scratch != nullptr
             ? basis.scratch + team_in_grid() * team_floats(dims)
             : reinterpret_cast<float*>(launch_shared) + team_index() * team_floats(dims);
}

// A unit vector, split along the axis and rotated.
struct TeamRotated {
  const float* rest;
  std::uint32_t length;
  double along;
  float largest;
  float squares;
};

template <typename Value>
HRXDB_DEVICE TeamRotated rotate(const Value* values, std::uint32_t dims, double norm,
                                const SketchBasis& basis) {
  const std::uint32_t length = sketch_dims(dims);
  const double shrink = norm > 0 ? 1 / norm : 0;
  const double along = team_exact_dot(basis.axis, values, dims) * shrink;
  const double scale = kernels::rotation_scale(length);
  float* in = team_memory(basis, dims);
  float* out = in + length;

  team_sync();
  for (std::uint32_t i = lane_index(); i < length; i += kTeamLanes) {
    const double rest = i < dims ? widen(values[i]) * shrink - along * basis.axis[i] : 0;
    in[i] = static_cast<float>(rest * (kernels::flips_sign(i) ? -scale : scale));
  }
  for (unsigned pass = kernels::rotation_passes(length); pass > 0; --pass) {
    team_sync();
    for (std::uint32_t i = lane_index(); i < length / 2; i += kTeamLanes) {
      const float a = in[i];
      const float b = in[i + length / 2];
      reinterpret_cast<float2*>(out)[i] = {a + b, a - b};
    }
    float* const written = out;
    out = in;
    in = written;
  }
  team_sync();

  float largest = 0;
  float squares = 0;
  for (std::uint32_t i = lane_index(); i < length; i += kTeamLanes) {
    largest = std::fmax(largest, std::fabs(in[i]));
    squares = std::fma(in[i], in[i], squares);
  }
  return {in, length, along, team_max(largest), team_sum(squares)};
}

// Rotates the vector itself or, for a head, its products with the directions and the length of its tail.
template <typename Value>
HRXDB_DEVICE TeamRotated rotate_for_code(const Value* values, std::uint32_t dims, double norm,
                                         std::size_t index, std::uint32_t length, const SketchBasis& basis) {
  if (basis.directions == nullptr) return rotate(values, dims, norm, basis);
  float* const head = basis.heads + index * length;
  const double squares = team_exact_dot(head, head, length - 1);
  if (lane_index() == 0) head[length - 1] = kernels::tail_length(squares, dims, length);
  team_sync();
  return rotate(head, length, 1, basis);
}

// Writes the code of the rotated vector times `to_steps`, in the layout that codes.h reads.
template <unsigned kBits>
HRXDB_DEVICE CodeSquares write_code(const TeamRotated& vector, float to_steps, std::byte* code) {
  CodeSquares squares;
  const auto four_bytes = [&](std::uint32_t first) {
    const float4 four = *reinterpret_cast<const float4*>(vector.rest + first);
    const float values[] = {four.x, four.y, four.z, four.w};
    std::uint32_t word = 0;
#pragma unroll
    for (unsigned i = 0; i < 4; ++i) {
      const int byte = kernels::quantise(kBits, values[i] * to_steps);
      const auto level = static_cast<float>(byte);
      const float residual = values[i] * to_steps - level;
      squares.residual = std::fma(residual, residual, squares.residual);
      squares.code = std::fma(level, level, squares.code);
      word |= (static_cast<std::uint32_t>(byte) & 0xFFU) << (8 * i);
    }
    return word;
  };
  for (std::uint32_t word = lane_index(); word < vector.length * kBits / 32; word += kTeamLanes) {
    const std::uint32_t low = word / 4 * 32 + word % 4 * 4;
    reinterpret_cast<std::uint32_t*>(code)[word] =
        kBits == 8 ? four_bytes(4 * word)
                   : (four_bytes(low) >> 4 & 0x0F0F0F0FU) | (four_bytes(low + 16) & 0xF0F0F0F0U);
  }
  return {team_sum(squares.residual), team_sum(squares.code)};
}

template <unsigned kBits>
__global__ void __launch_bounds__(kMaxTeams* kTeamLanes)
    rows_kernel(const Rows rows, const EncodedRows encoded, const SketchBasis basis) {
  for (std::size_t row = team_in_grid(); row < rows.count; row += teams_in_grid()) {
    const double norm = std::sqrt(rows.squares[row]);
    const TeamRotated vector = with_row(rows, row, [&](const auto* values) {
      return rotate_for_code(values, rows.dims, norm, row, encoded.code_length, basis);
    });
    const float step = kernels::row_step(kBits, vector.largest, vector.squares, vector.length);
    const CodeSquares squares = write_code<kBits>(vector, 1 / step, encoded.rows + row * encoded.row_bytes);
    if (lane_index() == 0) {
      encoded.sketch_rows[row] =
          kernels::sketch_row(norm, vector.along, step, squares.residual, squares.code, vector.length);
    }
  }
}

// Must run after prepare_queries(), whose results it completes.
__global__ void __launch_bounds__(kMaxTeams* kTeamLanes) queries_kernel(const Search search) {
  for (std::size_t query = team_in_grid(); query < search.query_count; query += teams_in_grid()) {
    QueryState& state = search.states[query];
    const TeamRotated vector =
        rotate_for_code(search.doubles_of(query), search.rows.dims, std::sqrt(state.squares), query,
                        search.encoded.code_length, search.basis);
    const float step = kernels::query_step(vector.length);
    std::byte* code = search.query_codes + query * search.encoded.query_bytes;

    float zoom = kernels::first_zoom(vector.largest, vector.squares, vector.length);
    while (!kernels::query_code_fits(write_code<8>(vector, zoom / step, code).residual, vector.length)) {
      zoom *= kernels::kZoomRetry;
    }
    if (lane_index() != 0) continue;
    state.zoom = zoom;
    search.query_coeffs[query].floor = search.floor_of(state);
    search.query_coeffs[query].weight *= zoom;
    search.query_coeffs[query].along = static_cast<float>(vector.along * zoom);
  }
}

unsigned teams_in_shared_memory(std::uint32_t dims) {
  const std::size_t fitting = kSharedBytes / (team_floats(dims) * sizeof(float));
  return static_cast<unsigned>(smaller<std::size_t>(fitting / kMinTeams * kMinTeams, kMaxTeams));
}

LaunchGrid grid_for(Queue queue, std::uint32_t dims, std::uint32_t vectors) {
  const unsigned teams = teams_in_shared_memory(dims);
  if (teams == 0) return {queue.processors, kMinTeams * kTeamLanes};
  return {smaller(kernels::ceil_div(vectors, teams), 32 * queue.processors), teams * kTeamLanes,
          teams * team_floats(dims) * sizeof(float)};
}

}  // namespace

std::size_t sketching_scratch_floats(unsigned processors, std::uint32_t dims) {
  return teams_in_shared_memory(dims) == 0 ? std::size_t{processors} * kMinTeams * team_floats(dims) : 0;
}

void encode_rows(Queue queue, const Rows& rows, const EncodedRows& encoded, SketchBasis basis) {
  if (basis.directions != nullptr) project_rows(queue, rows, basis, encoded.code_length);
  launch(info(encoded.encoding).bits == 8 ? rows_kernel<8> : rows_kernel<4>,
         grid_for(queue, encoded.code_length, rows.count), queue, rows, encoded, basis);
}

void encode_queries(Queue queue, const Search& search) {
  if (search.scans_head()) project_queries(queue, search);
  launch(queries_kernel, grid_for(queue, search.encoded.code_length, search.query_count), queue, search);
}

}  // namespace hrxdb::gpu
