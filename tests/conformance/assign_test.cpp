// The step of k-means that must be exact: each row's nearest centroid.
#include <cmath>

#include "backend/assigner.h"
#include "conformance/trial.h"
#include "search/placement.h"

namespace conformance {
namespace {

void check_assignment(const Matrix& rows, DType dtype, const Matrix& centroids) {
  const hrxdb::backend::Source source = hrxdb::source_of(corpus_of(rows, {{dtype}}));
  for (const Metric metric : {Metric::kL2Squared, Metric::kCosineDistance}) {
    Hits expected;
    for (std::size_t row = 0; row < rows.rows(); ++row) {
      const Hits best = oracle::best(metric, oracle::scores(metric, rows.row(row), centroids), 1);
      expected.push_back(best.empty() ? Hit{hrxdb::backend::kNoCluster, 0} : best[0]);
    }
    for (const Variant& variant : variants()) {
      INFO(variant.name(), ", type ", dtype, ", metric ", metric);
      const hrxdb::Device device = hrxdb::find_devices(variant.device, 1).front();
      const auto assigner =
          device.backend->make_assigner(source, nullptr, metric, device.ordinal, variant.options());
      const hrxdb::backend::Assignment assignment = assigner->assign(centroids.values);
      Hits found;
      for (std::size_t row = 0; row < rows.rows(); ++row)
        found.push_back({assignment.labels[row], assignment.scores[row]});
      CHECK(difference(found, expected) == "");
    }
  }
}

// Each rounds to the same FP16 image as some others, or nearly.
Matrix close_centroids(const Matrix& rows, std::size_t count) {
  Matrix centroids = constant(count, rows.dims, 0);
  fixture::Random random{1};
  for (std::size_t i = 0; i < centroids.values.size(); ++i)
    centroids.values[i] =
        rows.values[i % (std::size_t{8} * rows.dims)] * (1 - 0x1p-11F * std::abs(random.normal()));
  return centroids;
}

TEST_CASE("hostile rows find their nearest among centroids that are nearly alike") {
  for (const DType dtype : {DType::kF16, DType::kF32}) {
    const Matrix rows = fixture::hostile_rows(60, 35, 2, dtype);
    check_assignment(rows, dtype, close_centroids(rows, 70));
  }
}

TEST_CASE("wide rows find their nearest centroid, in an odd number of tiles" * doctest::test_suite("large")) {
  for (const std::uint32_t dims : {336U, 344U, 368U, 384U}) {
    const Matrix rows = random_rows(600, dims, dims);
    check_assignment(rows, DType::kF16, close_centroids(rows, 300));
  }
}

}  // namespace
}  // namespace conformance
