// The bound itself, apart from any search: a search shows a wrong bound only when it hits a winning row.
#include "kernels/contract/bound.h"

#include <doctest/doctest.h>

#include <cmath>
#include <functional>
#include <numeric>

#include "kernels/cpu/kernels.h"
#include "support/fixture.h"
#include "support/oracle.h"

namespace hrxdb::kernels {
namespace {

using fixture::Matrix;
using Vector = std::span<const float>;

constexpr std::array kMetrics{Metric::kCosine, Metric::kInnerProduct, Metric::kCosineDistance, Metric::kL2,
                              Metric::kL2Squared};

long double dot(Vector a, Vector b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0L, std::plus{},
                            [](long double x, long double y) { return x * y; });
}

double squares_of(Vector values) {
  return exact_sums(false, values.data(), values.data(), static_cast<std::uint32_t>(values.size())).pair;
}

// The floor that a row meets when the k-th best so far ties with it. It must survive that.
float tie_floor(Metric metric, Vector query, Vector row) {
  return merit_floor(metric, oracle::score(metric, query, row), squares_of(query));
}

// Hostile rows, and queries among which are some of those very rows.
struct Hostile {
  Hostile(std::uint32_t dims, DType type)
      : dtype{type},
        rows{fixture::hostile_rows(64, dims, dims, type)},
        queries{fixture::hostile_rows(8, dims, dims, type)} {
    queries.append(fixture::hostile_rows(8, dims, dims + 1, DType::kF32));
    rows.fill_row(63, 127);  // Equal terms round the same way every time.
    queries.fill_row(15, 0.1F);
    bytes = fixture::encode(rows.values, type);
  }

  [[nodiscard]] RowBlock row(std::size_t index) const {
    const std::size_t stride = rows.dims * value_bytes(dtype);
    return {reinterpret_cast<const std::byte*>(bytes.data()) + index * stride, 1, rows.dims, dtype, stride};
  }

  DType dtype;
  Matrix rows;
  Matrix queries;
  std::string bytes;
};

// Calls test(kernels, stored row, its values, query) for all hostile pairs.
void for_each_pair(const std::function<void(const cpu::Kernels&, const RowBlock&, Vector, Vector)>& test) {
  for (const DType dtype : {DType::kF16, DType::kBF16, DType::kF32, DType::kI8}) {
    for (const std::uint32_t dims : {1, 3, 100, 769}) {
      const Hostile hostile{dims, dtype};
      for (const cpu::Kernels* kernels : cpu::supported_kernels()) {
        for (std::size_t pair = 0; pair < hostile.rows.rows() * hostile.queries.rows(); ++pair) {
          const std::size_t row = pair % hostile.rows.rows();
          const std::size_t query = pair / hostile.rows.rows();
          INFO(std::string{kernels->name}, ", type ", dtype, ", ", dims, " dims, row ", row, ", query ",
               query);
          test(*kernels, hostile.row(row), hostile.rows.row(row), hostile.queries.row(query));
        }
      }
    }
  }
}

std::vector<float> unit_query(Vector query) {
  std::vector<float> unit(cpu::padded_dims(query.size()));
  const double length = query_length(squares_of(query));
  for (std::size_t i = 0; i < query.size(); ++i) unit[i] = static_cast<float>(query[i] / length);
  return unit;
}

TEST_CASE("a floor lies just under the merit of its score") {
  const auto just_under = [](float floor, float merit) { return floor < merit && floor > merit - 1e-5F; };
  CHECK(just_under(merit_floor(Metric::kCosine, 0.5F, 9), 0.5F));
  CHECK(just_under(merit_floor(Metric::kCosine, 0, 9), 0));
  CHECK(just_under(merit_floor(Metric::kCosineDistance, 0.25F, 9), 0.75F));
  CHECK(just_under(merit_floor(Metric::kInnerProduct, -6, 9), -2));
  CHECK(just_under(merit_floor(Metric::kL2Squared, 15, 9), -1));
  CHECK(just_under(merit_floor(Metric::kL2, 0, 9), 1.5F));
  CHECK(just_under(merit_floor(Metric::kL2, 2, 0), -2));
}

TEST_CASE("there is no floor where FP32 could not test it") {
  CHECK(merit_floor(Metric::kInnerProduct, -kInfinity, 1) == kNoFloor);
  CHECK(merit_floor(Metric::kInnerProduct, -1e30F, 1e-60) == kNoFloor);
  CHECK(merit_floor(Metric::kL2, kInfinity, 1) == kNoFloor);
  CHECK(merit_floor(Metric::kL2, 1, 0x1p-90) == kNoFloor);
  CHECK(merit_floor(Metric::kL2, 1, 0x1p90) == kNoFloor);
  CHECK(merit_floor(Metric::kInnerProduct, kInfinity, 1) < kInfinity);
}

TEST_CASE("a row survives a floor that ties with it, given the lowest estimate that a scan may make") {
  for (const std::uint32_t dims : {1, 2, 50}) {
    const Matrix rows = fixture::hostile_rows(400, dims, 1, DType::kF32);
    for (std::size_t pair = 0; pair < rows.rows() * 100; ++pair) {
      const Vector row = rows.row(pair % rows.rows());
      const Vector query = rows.row(pair / rows.rows());
      const double norm = std::sqrt(squares_of(row));
      // As a scan would, this one keeps its sums in range by scaling the row.
      const double unit = norm > 0 ? std::ldexp(1.0, std::ilogb(norm)) : 1;
      const auto estimate = static_cast<float>(dot(query, row) / query_length(squares_of(query)) / unit);
      for (const Metric metric : kMetrics) {
        if (std::isnan(oracle::score(metric, query, row))) continue;
        INFO(dims, " dims, pair ", pair, ", metric ", metric);
        const float bound =
            merit_bound(std::nextafter(estimate, -kInfinity), row_coeffs(metric, norm, unit, 0x1p-22F),
                        query_weight(metric, squares_of(query)));
        REQUIRE(bound >= tie_floor(metric, query, row));
      }
    }
  }
}

TEST_CASE("the CPU's estimates are within their error, and its scans keep a row that ties with the floor") {
  std::size_t ordinary_pairs = 0;
  for_each_pair([&](const cpu::Kernels& kernels, const RowBlock& stored, Vector row, Vector query) {
    using Column = std::array<float, 32>;
    Column squares{};
    Column dots{};
    kernels.for_rows(stored).scan_rows(stored, unit_query(query).data(), 1, squares.data(), dots.data(), 0);
    if (!cpu::is_ordinary(squares[0])) return;
    ++ordinary_pairs;

    const double query_squares = squares_of(query);
    const long double error = cpu::sum_error(stored.dims);
    REQUIRE(std::fabs(squares[0] - dot(row, row)) <= error * dot(row, row));
    REQUIRE(std::fabs(dots[0] - dot(query, row) / query_length(query_squares)) <=
            error * std::sqrt(dot(row, row)));

    Column packed_squares{};
    std::vector<cpu::Word> packed(kernels.group_rows * kernels.packed_words(stored.dims));
    kernels.for_rows(stored).pack_rows(stored, packed_squares.data(), packed.data());
    std::vector<cpu::Word> panel(kernels.panel_queries * kernels.packed_words(stored.dims));
    kernels.pack_query(unit_query(query).data(), stored.dims, panel.data());

    for (const Metric metric : kMetrics) {
      if (is_cosine(metric) && query_squares == 0) continue;
      std::array<Column, 4> fields{};
      const cpu::TileCoeffs coeffs{fields[0].data(), fields[1].data(), fields[2].data(), fields[3].data()};

      const Column weights{query_weight(metric, query_squares)};
      const Column floors{tie_floor(metric, query, row)};
      std::array<std::uint32_t, 32> listed{};
      std::array<std::uint32_t, 32> counts{};
      kernels.make_coeffs(metric, cpu::rows_precision(stored.dims), squares.data(), 1, coeffs);
      REQUIRE(kernels.nominate(dots.data(), coeffs, 1, weights[0], floors[0], listed.data()) == 1);
      kernels.make_coeffs(metric, kernels.panel_precision(stored.dims), packed_squares.data(), 1, coeffs);
      std::vector<float> sums(cpu::kSpareRows * kernels.panel_queries);
      kernels.scan_panel(packed.data(), coeffs, 1, stored.dims,
                         {panel.data(), weights.data(), floors.data(), 1},
                         {listed.data(), counts.data(), 1, sums.data()});
      REQUIRE(counts[0] == 1);
      REQUIRE(!(merit_bound(sums[0], coeffs.get(0), weights[0]) < floors[0]));
    }
  });
  CHECK(ordinary_pairs > 10'000);
}

TEST_CASE("the CPU's exact sums have all 64 bits of the definition") {
  for_each_pair([](const cpu::Kernels& kernels, const RowBlock& stored, Vector row, Vector query) {
    std::vector<double> wide_row(cpu::padded_dims(stored.dims), NAN);
    kernels.for_rows(stored).widen_row(stored, 0, wide_row.data());
    std::vector<double> wide_query(query.begin(), query.end());
    wide_query.resize(wide_row.size());

    const ExactSums products = exact_sums(false, query.data(), row.data(), stored.dims);
    REQUIRE(kernels.exact_dot(wide_query.data(), wide_row.data(), stored.dims) == products.pair);
    REQUIRE(kernels.exact_dot(wide_row.data(), wide_row.data(), stored.dims) == products.row_squares);
    REQUIRE(kernels.exact_distance(wide_query.data(), wide_row.data(), stored.dims) ==
            exact_sums(true, query.data(), row.data(), stored.dims).pair);
  });
}

}  // namespace
}  // namespace hrxdb::kernels
