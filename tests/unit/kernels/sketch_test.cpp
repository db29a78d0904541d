// The promise of contract/sketch.h, as the CPU's encoder and scans keep it.
#include "kernels/contract/sketch.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "backend/head_basis.h"
#include "base/axis.h"
#include "base/unit_length.h"
#include "kernels/cpu/sketch_encoder.h"
#include "support/fixture.h"
#include "support/oracle.h"

namespace hrxdb::kernels::cpu {
namespace {

using fixture::Matrix;

template <typename Vector>
long double inner(const Vector& a, const Vector& b) {
  long double sum = 0;
  for (std::size_t i = 0; i < a.size(); ++i) sum += static_cast<long double>(a[i]) * b[i];
  return sum;
}

RowBlock block_of(const Matrix& rows) {
  return {reinterpret_cast<const std::byte*>(rows.values.data()), rows.rows(), rows.dims, DType::kF32,
          rows.dims * sizeof(float)};
}

std::vector<float> rotated_basis_vector(const Kernels& table, std::uint32_t length, std::uint32_t index) {
  std::vector<double> values(length);
  const std::vector<double> axis(length);
  const std::vector<double> signs(length, rotation_scale(length));
  std::vector<float> scratch(2 * std::size_t{length});
  values[index] = 1;
  const float* rest =
      table.rotate(values.data(), 1, 0, {axis.data(), signs.data(), length}, scratch.data()).rest;
  return {rest, rest + length};
}

struct Encoded {
  Encoded(const Kernels& table, const Matrix& values, std::span<const float> axis, Encoding encoding,
          unsigned threads = 1, std::span<const float> directions = {})
      : rows(values.rows()),
        codes(codes_bytes(encoding, values.dims, values.rows()), std::byte{0x55}),
        view{encoding,
             values.dims,
             values.rows(),
             axis.data(),
             rows.data(),
             codes.data(),
             directions.empty() ? nullptr : directions.data()} {
    Parallel parallel{threads};
    encode_rows(parallel, table, block_of(values), axis, {encoding, rows.data(), codes.data()}, directions);
  }

  std::vector<SketchRow> rows;
  std::vector<std::byte> codes;
  SketchView view;
};

// What a scan makes of each eligible row for one query, when there is no floor.
struct Scanned {
  Scanned(const Kernels& table, const SketchView& sketch, Metric metric, std::span<const float> query)
      : values(4 * round_up<std::size_t>(sketch.count, kCodeBlockRows)), candidates(values.size()) {
    std::vector<double> padded(sketch_dims(sketch.dims));
    std::vector<std::int8_t> code(table.query_bytes(sketch.encoding, sketch.dims));
    std::ranges::copy(query, padded.begin());
    squares = table.exact_dot(padded.data(), padded.data(), sketch.dims);
    coded = SketchEncoder{table, sketch.axis_values(), sketch.direction_values()}.encode_query(
        sketch.encoding, metric, padded.data(), squares, code.data());

    const std::size_t rows = values.size() / 4;
    coeffs = {values.data(), &values[rows], &values[2 * rows], &values[3 * rows]};
    for (std::size_t row = 0; row < rows; ++row) coeffs.set(row, {});
    table.make_sketch_coeffs(metric, sketch, coeffs);
    candidates.resize(
        table.for_sketch(sketch.encoding)
            .scan_codes(sketch, coeffs, {code.data(), &coded, &kNoFloor, 1}, candidates.data()));
  }

  std::vector<float> values;
  std::vector<CodeCandidate> candidates;
  TileCoeffs coeffs;
  CodedQuery coded;
  double squares = 0;
};

// Hostile rows, then some on the axis, against it, and a hair beside it.
Matrix rows_about(std::span<const float> axis, std::size_t hostile, std::uint64_t seed) {
  const auto dims = static_cast<std::uint32_t>(axis.size());
  Matrix rows = fixture::hostile_rows(hostile, dims, seed, DType::kF32);
  Matrix near = fixture::random_rows(6, dims, seed, DType::kF32);
  for (std::size_t row = 0; row < near.rows(); ++row) {
    const float stray = std::array{0.0F, 1e-6F, 1e-3F}[row / 2];
    for (std::size_t i = 0; i < dims; ++i)
      near.row(row)[i] = (row % 2 == 0 ? 1.0F : -3.0F) * axis[i] + stray * near.row(row)[i];
  }
  rows.append(near);
  return rows;
}

void check_bounds(const Kernels& table, const Encoded& sketch, const Matrix& rows,
                  std::span<const float> query) {
  for (const Metric metric :
       {Metric::kCosine, Metric::kInnerProduct, Metric::kCosineDistance, Metric::kL2, Metric::kL2Squared}) {
    if (!oracle::is_valid(metric, query)) continue;
    const Scanned scan{table, sketch.view, metric, query};
    const std::vector<float> scores = oracle::scores(metric, query, rows);
    REQUIRE(std::ssize(scan.candidates) ==
            std::ranges::count_if(scores, [](float score) { return !std::isnan(score); }));

    for (const auto [row, column, bound] : scan.candidates) {
      INFO("metric ", metric, ", row ", row);
      REQUIRE(bound >= merit_floor(metric, scores[row], scan.squares, scan.coded.zoom));
      if (metric != Metric::kCosine) continue;
      // Here the slack is the bound on the error, which must hold on both sides, except for a head and for
      // short sums.
      const long double cosine =
          inner(query, rows.row(row)) / std::sqrt(inner(query, query) * inner(rows.row(row), rows.row(row)));
      const float slack = scan.coeffs.slack[row];
      REQUIRE(bound >= scan.coded.zoom * cosine);
      if (sketch.view.directions == nullptr && !table.takes_run_starts(sketch.view.encoding))
        REQUIRE(bound - 2 * slack <= scan.coded.zoom * cosine);
    }
  }
}

TEST_CASE("the rotation is orthogonal at any length") {
  for (const std::uint32_t length : {32, 96, 160}) {
    std::vector<std::vector<float>> rotated;
    for (std::uint32_t i = 0; i < length; ++i) {
      rotated.push_back(rotated_basis_vector(*supported_kernels().front(), length, i));
      for (std::uint32_t j = 0; j <= i; ++j)
        REQUIRE(std::fabs(inner(rotated[i], rotated[j]) - (i == j ? 1 : 0)) < 1e-6);
    }
  }
}

TEST_CASE("at a power of two the rotation is the Walsh-Hadamard transform") {
  for (const Kernels* table : supported_kernels()) {
    for (const std::uint32_t length : {32, 128}) {
      const auto size = static_cast<float>(1 / std::sqrt(length));
      for (std::uint32_t i = 0; i < length; ++i) {
        std::vector<float> expected(length);
        for (std::uint32_t j = 0; j < length; ++j) expected[j] = std::popcount(i & j) % 2 == 0 ? size : -size;
        REQUIRE(rotated_basis_vector(*table, length, i) == expected);
      }
    }
  }
}

TEST_CASE("a sketch's estimate is within its bound, for hostile rows and queries") {
  for (const std::uint32_t dims : {1, 2, 32, 100, 385}) {
    const Matrix seed = fixture::random_rows(1, dims, dims, DType::kF32);
    const Matrix offset = fixture::constant(1, dims, 1);  // Which hostile rows have in common.
    for (const RowBlock& direction : {block_of(seed), block_of(offset)}) {
      const std::vector<float> axis = find_axis({&direction, 1}, dims);
      const Matrix rows = rows_about(axis, 48, dims);
      Matrix queries = rows_about(axis, 8, dims);  // Some of those very rows.
      queries.append(fixture::hostile_rows(8, dims, dims + 1, DType::kF32));
      queries.append(fixture::constant(1, dims, 0));
      for (const Kernels* table : supported_kernels()) {
        for (const Encoding encoding : kSketches) {
          const Encoded sketch{*table, rows, axis, encoding};
          for (std::size_t query = 0; query < queries.rows(); ++query) {
            INFO(std::string{table->name}, ", ", dims, " dims, ", info(encoding).bits, " bits, query ",
                 query);
            check_bounds(*table, sketch, rows, queries.row(query));
          }
        }
      }
    }
  }
}

// Directions of the given kind, before they are certified.
Matrix bad_directions(int kind, std::uint32_t count, std::uint32_t dims) {
  Matrix directions = fixture::random_rows(count, dims, 7, DType::kF32);
  for (std::uint32_t row = 0; row < count; ++row) {
    for (std::uint32_t i = 0; i < dims; ++i) {
      const float noise = directions.row(row)[i];
      // Random, all nearly the same, the coordinates' own but slightly off, or zeros.
      directions.row(row)[i] =
          std::array{noise, 1 + noise / 1000, (i == row ? 1.0F : 0.0F) + noise / 1000, 0.0F}[kind];
    }
  }
  return directions;
}

TEST_CASE("a head's bound holds for any basis, and for hostile rows and queries") {
  for (const auto& [dims, head] :
       {std::pair{5U, Encoding::kHead32}, {31U, Encoding::kHead32}, {130U, Encoding::kHead64}}) {
    const std::uint32_t length = info(head).head_length;
    Matrix rows = fixture::structured_rows(40, dims, 1);
    const auto gather = [rows](std::span<const std::uint64_t> wanted, std::span<float> values) {
      for (std::size_t i = 0; i < wanted.size(); ++i)
        std::ranges::copy(rows.row(wanted[i]), &values[i * rows.dims]);
    };
    const backend::HeadBasis learnt = backend::learn_head_basis({rows.rows(), dims, gather}, Parallel{});
    rows.append(fixture::hostile_rows(24, dims, 2, DType::kF32));
    // Cauchy-Schwarz is tight for a query that is one of the rows.
    Matrix queries{dims, {rows.values.begin() + 36 * dims, rows.values.begin() + 48 * dims}};
    queries.append(fixture::random_rows(2, dims, 3));
    queries.append(fixture::constant(1, dims, 0));

    for (int kind = 0; kind <= 4; ++kind) {
      const std::vector<float> directions =
          kind == 4
              ? learnt.directions
              : backend::certify_directions(bad_directions(kind, length, dims).values, dims, Parallel{});
      const Kernels& table = *supported_kernels()[kind % supported_kernels().size()];
      const Encoded sketch{table, rows, learnt.axes[head],
                           head,  1,    std::span{directions}.first(std::size_t{length} * dims)};
      for (std::size_t query = 0; query < queries.rows(); ++query) {
        INFO(dims, " dims, basis ", kind, ", query ", query);
        check_bounds(table, sketch, rows, queries.row(query));
      }
    }
  }
}

// The codes' own margin would hide a fault as small as rounding, so this goes without them.
TEST_CASE("heads and tails alone bound a cosine, even where the tails are next to nothing") {
  constexpr std::uint32_t kDims = 24;
  constexpr std::uint32_t kLength = 32;
  Matrix turned = fixture::constant(kLength, kDims, 0);
  for (std::uint32_t i = 0; i < kDims; ++i) {
    turned.row(i)[i] = 0.6F;
    turned.row(i)[i ^ 1] = i % 2 == 0 ? 0.8F : -0.8F;
  }
  const std::vector<float> directions = backend::certify_directions(turned.values, kDims, Parallel{});
  Matrix units = fixture::random_rows(200, kDims, 1, DType::kF32);
  for (std::size_t row = 0; row < units.rows(); ++row) scale_to_unit_length(units.row(row));

  Matrix first = fixture::constant(units.rows(), kLength, 0);
  supported_kernels().front()->project(
      {units.values.data(), units.rows(), directions.data(), kLength, kDims, first.values.data()});
  for (const Kernels* table : supported_kernels()) {
    Matrix heads = fixture::constant(units.rows(), kLength, 0);
    table->project(
        {units.values.data(), units.rows(), directions.data(), kLength, kDims, heads.values.data()});
    REQUIRE((heads.values == first.values));
  }
  for (std::size_t row = 0; row < units.rows(); ++row) {
    const std::span head = first.row(row);
    REQUIRE(inner(head, head) <= inner(units.row(row), units.row(row)) + 2 * head_error(kDims, kLength));
    head.back() = tail_length(static_cast<double>(inner(head, head)), kDims, kLength);
    REQUIRE(head.back() < 0.02);
    REQUIRE(inner(head, head) >= 1);
  }
}

TEST_CASE("every table passes the check of its products, and one that drops or changes a product does not") {
  for (const Kernels* table : supported_kernels()) CHECK(multiplies_codes_rightly(*table));
  Kernels broken = kPortable;
  broken.by_sketch[Encoding::kSketch8].scan_codes = [](const SketchView& tile, const TileCoeffs& coeffs,
                                                       const CodePanel& panel, CodeCandidate* found) {
    return kPortable.for_sketch(tile.encoding).scan_codes(tile, coeffs, panel, found) - 1;
  };
  CHECK(!multiplies_codes_rightly(broken));
  broken.by_sketch[Encoding::kSketch8].scan_codes = [](const SketchView& tile, const TileCoeffs& coeffs,
                                                       const CodePanel& panel, CodeCandidate* found) {
    const std::size_t count = kPortable.for_sketch(tile.encoding).scan_codes(tile, coeffs, panel, found);
    found[count / 2].bound += 1;
    return count;
  };
  CHECK(!multiplies_codes_rightly(broken));
}

TEST_CASE("the bound holds for a query that points along a row's rounding error") {
  // Cauchy-Schwarz is tight there, which random pairs never are. The error is found by probing the scan.
  constexpr std::uint32_t kDims = 64;
  const Matrix rows = fixture::random_rows(8, kDims, 1, DType::kF32);
  const RowBlock block = block_of(rows);
  const std::vector<float> axis = find_axis({&block, 1}, kDims);
  const Kernels& table = *supported_kernels().front();
  const Encoded sketch{table, rows, axis, Encoding::kSketch4};

  Matrix errors = fixture::constant(rows.rows(), kDims, 0);
  for (std::size_t i = 0; i < kDims; ++i) {
    std::vector<float> probe(kDims);
    probe[i] = 1;
    const Scanned scan{table, sketch.view, Metric::kCosine, probe};
    for (const auto [row, column, bound] : scan.candidates) {
      const float estimate = (bound - scan.coeffs.slack[row]) / scan.coded.zoom;
      errors.row(row)[i] = oracle::score(Metric::kCosine, probe, rows.row(row)) - estimate;
    }
  }
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    check_bounds(table, sketch, rows, errors.row(row));
    const Scanned scan{table, sketch.view, Metric::kCosine, errors.row(row)};
    const float merit = scan.coded.zoom * oracle::score(Metric::kCosine, errors.row(row), rows.row(row));
    CHECK(scan.candidates[row].bound - merit < 0.5 * scan.coeffs.slack[row]);
  }
}

TEST_CASE("the largest codes multiply without saturating or overflowing") {
  constexpr std::uint32_t kDims = 65536;
  std::vector<float> ones(kCodeBlockRows, 1);
  std::vector<float> zeros(kCodeBlockRows);
  std::vector<float> slacks(kCodeBlockRows, -kInfinity);
  slacks[0] = 0;
  const TileCoeffs coeffs{ones.data(), slacks.data(), zeros.data(), zeros.data()};
  struct Extreme {
    Encoding encoding;
    std::byte stored;
    int level;
  };
  for (const Kernels* table : supported_kernels()) {
    for (const auto [encoding, stored, level] :
         {Extreme{Encoding::kSketch8, std::byte{255}, 127}, Extreme{Encoding::kSketch8, std::byte{1}, -127},
          Extreme{Encoding::kSketch4, std::byte{255}, 120},
          Extreme{Encoding::kSketch4, std::byte{0}, -120}}) {
      const std::vector codes(codes_bytes(encoding, kDims, 1), stored);
      const int largest = table->takes_run_starts(encoding) ? 16 : 127;
      for (const int value : {largest, -largest}) {
        std::vector query(table->query_bytes(encoding, kDims), static_cast<std::int8_t>(value));
        const CodedQuery coded{.excess = finish_query_code({query.data(), kDims}, info(encoding).bits,
                                                           table->takes_run_starts(encoding))};
        CodeCandidate candidate{};
        REQUIRE(table->by_sketch[encoding].scan_codes({encoding, kDims, 1, nullptr, nullptr, codes.data()},
                                                      coeffs, {query.data(), &coded, &kNoFloor, 1},
                                                      &candidate) == 1);
        CHECK(candidate.bound == static_cast<float>(level * value * int{kDims}));
      }
    }
  }
}

// A row against the query makes its short sums wrap, which must only raise them.
TEST_CASE("an estimate is never too low, and for an unrelated row it is hardly ever too high") {
  for (const std::uint32_t dims : {128, 768}) {
    Matrix rows = fixture::random_rows(1000, dims, 1, DType::kF32);
    const Matrix queries = fixture::random_rows(50, dims, 2, DType::kF32);
    const std::size_t unrelated = rows.rows();
    for (const float sign : {1.0F, -1.0F}) {
      Matrix parallel = queries;
      for (float& value : parallel.values) value *= sign;
      rows.append(parallel);
    }
    const RowBlock block = block_of(rows);
    const std::vector<float> axis = find_axis({&block, 1}, dims);
    const Encoded sketch{kPortable, rows, axis, Encoding::kSketch8};
    for (std::size_t query = 0, too_high = 0; query < queries.rows(); ++query) {
      const std::vector<float> cosines = oracle::scores(Metric::kCosine, queries.row(query), rows);
      for (const Kernels* table : supported_kernels()) {
        const Scanned scan{*table, sketch.view, Metric::kCosine, queries.row(query)};
        REQUIRE(scan.coded.zoom > 0.4);
        for (const auto [row, column, bound] : scan.candidates) {
          const float excess = bound - scan.coded.zoom * cosines[row];
          REQUIRE(excess >= 0);
          too_high += row < unrelated && excess > 2 * scan.coeffs.slack[row] ? 1 : 0;
        }
      }
      REQUIRE(too_high <= 10);
    }
  }
}

TEST_CASE("short sums refuse a code with a pair that could saturate, or with too much in one sum") {
  std::vector<std::int8_t> code(2 * kRunValues);
  code[kRunValues + 6] = code[kRunValues + 7] = 64;
  CHECK(short_sum_share(code) == 1);
  code[kRunValues + 7] = 65;
  CHECK(short_sum_share(code) > 1);
  std::ranges::fill(code, -22);
  CHECK(short_sum_share(code) == 1);
  code[1] = 23;
  CHECK(short_sum_share(code) > 1);
}

TEST_CASE("a sketch has the same bytes with every instruction set and any number of threads") {
  Matrix rows = fixture::hostile_rows(301, 100, 1, DType::kF32);
  rows.fill_row(7, 0);
  rows.row(9)[50] = kInfinity;
  const RowBlock block = block_of(rows);
  const std::vector<float> axis = find_axis({&block, 1}, rows.dims);
  for (const Encoding encoding : kSketches) {
    const Encoded expected{kPortable, rows, axis, encoding};
    CHECK(expected.rows[7].norm == 0);
    CHECK(std::isnan(expected.rows[9].norm));
    for (const Kernels* table : supported_kernels()) {
      const Encoded found{*table, rows, axis, encoding, 3};
      CHECK(found.codes == expected.codes);
      CHECK(
          std::ranges::equal(std::as_bytes(std::span{found.rows}), std::as_bytes(std::span{expected.rows})));
    }
  }
}

}  // namespace
}  // namespace hrxdb::kernels::cpu
