// The promise of contract/sketch.h, as the CPU's encoder and scans keep it.
#include "kernels/contract/sketch.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <bit>
#include <cmath>

#include "base/axis.h"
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
          unsigned threads = 1)
      : rows(values.rows()),
        codes(codes_bytes(encoding, values.dims, values.rows()), std::byte{0x55}),
        view{encoding, values.dims, values.rows(), axis.data(), rows.data(), codes.data()} {
    Parallel parallel{threads};
    encode_rows(parallel, table, block_of(values), axis, {encoding, rows.data(), codes.data()});
  }

  std::vector<SketchRow> rows;
  std::vector<std::byte> codes;
  SketchView view;
};

// What a scan makes of each eligible row for one query, when there is no floor.
struct Scanned {
  Scanned(const Kernels& table, const SketchView& sketch, Metric metric, std::span<const float> query)
      : values(4 * round_up<std::size_t>(sketch.count, kCodeBlockRows)), nominees(values.size()) {
    std::vector<double> padded(sketch_dims(sketch.dims));
    std::vector<std::int8_t> code(padded.size());
    std::ranges::copy(query, padded.begin());
    squares = table.exact_dot(padded.data(), padded.data(), sketch.dims);
    coded = SketchEncoder{table, {sketch.axis, sketch.dims}}.encode_query(metric, padded.data(), squares,
                                                                          code.data());

    const std::size_t rows = values.size() / 4;
    coeffs = {values.data(), &values[rows], &values[2 * rows], &values[3 * rows]};
    for (std::size_t row = 0; row < rows; ++row) coeffs.set(row, {});
    table.make_sketch_coeffs(metric, sketch, coeffs);
    nominees.resize(table.by_sketch[sketch.encoding].scan_codes(
        sketch, coeffs, {code.data(), &coded, &kNoFloor, 1}, nominees.data()));
  }

  std::vector<float> values;
  std::vector<CodeCandidate> nominees;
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
    REQUIRE(std::ssize(scan.nominees) ==
            std::ranges::count_if(scores, [](float score) { return !std::isnan(score); }));

    for (const auto [row, column, bound] : scan.nominees) {
      INFO("metric ", metric, ", row ", row);
      REQUIRE(bound >= merit_floor(metric, scores[row], scan.squares, scan.coded.zoom));
      if (metric != Metric::kCosine) continue;
      // Here the slack is the bound on the error, which must hold on both sides.
      const long double cosine =
          inner(query, rows.row(row)) / std::sqrt(inner(query, query) * inner(rows.row(row), rows.row(row)));
      const float slack = scan.coeffs.slack[row];
      REQUIRE(std::fabs(bound - slack - scan.coded.zoom * cosine) <= slack);
    }
  }
}

TEST_CASE("the rotation is orthogonal at any length") {
  for (const std::uint32_t length : {32, 96, 160}) {
    std::vector<std::vector<float>> images;
    for (std::uint32_t i = 0; i < length; ++i) {
      images.push_back(rotated_basis_vector(*supported_kernels().front(), length, i));
      for (std::uint32_t j = 0; j <= i; ++j)
        REQUIRE(std::fabs(inner(images[i], images[j]) - (i == j ? 1 : 0)) < 1e-6);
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
    for (const auto [row, column, bound] : scan.nominees) {
      const float estimate = (bound - scan.coeffs.slack[row]) / scan.coded.zoom;
      errors.row(row)[i] = oracle::score(Metric::kCosine, probe, rows.row(row)) - estimate;
    }
  }
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    check_bounds(table, sketch, rows, errors.row(row));
    const Scanned scan{table, sketch.view, Metric::kCosine, errors.row(row)};
    const float merit = scan.coded.zoom * oracle::score(Metric::kCosine, errors.row(row), rows.row(row));
    CHECK(scan.nominees[row].bound - merit < 0.5 * scan.coeffs.slack[row]);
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
      for (const int value : {127, -127}) {
        const std::vector query(kDims, static_cast<std::int8_t>(value));
        const CodedQuery coded{.sum = value * int{kDims}};
        CodeCandidate nominee{};
        REQUIRE(table->by_sketch[encoding].scan_codes({encoding, kDims, 1, nullptr, nullptr, codes.data()},
                                                      coeffs, {query.data(), &coded, &kNoFloor, 1},
                                                      &nominee) == 1);
        CHECK(nominee.bound == static_cast<float>(level * coded.sum));
      }
    }
  }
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
