// The step of k-means that must be exact: each row's nearest centroid.
#include <algorithm>
#include <cmath>
#include <ranges>
#include <set>

#include "backend/assigner.h"
#include "backend/cpu/sketch_labeller.h"
#include "conformance/trial.h"
#include "search/placement.h"

namespace conformance {
namespace {

Hits nearest_centroids(Metric metric, const Matrix& rows, const Matrix& centroids) {
  Hits nearest;
  for (std::size_t row = 0; row < rows.rows(); ++row) {
    const Hits best = oracle::best(metric, oracle::scores(metric, rows.row(row), centroids), 1);
    nearest.push_back(best.empty() ? Hit{hrxdb::backend::kNoCluster, 0} : best[0]);
  }
  return nearest;
}

Hits hits_of(const hrxdb::backend::Assignment& assignment) {
  Hits hits;
  for (std::size_t row = 0; row < assignment.labels.size(); ++row)
    hits.push_back({assignment.labels[row], assignment.scores[row]});
  return hits;
}

// One assigner takes each pass's centroids in turn.
void check_assignment(const Matrix& rows, DType dtype, const std::vector<Matrix>& passes) {
  const hrxdb::backend::Source source = hrxdb::source_of(corpus_of(rows, {{dtype}}));
  for (const Metric metric : {Metric::kL2Squared, Metric::kCosineDistance}) {
    std::vector<Hits> expected;
    expected.reserve(passes.size());
    for (const Matrix& centroids : passes) expected.push_back(nearest_centroids(metric, rows, centroids));
    for (const Variant& variant : variants()) {
      const hrxdb::Device device = hrxdb::find_devices(variant.device, 1).front();
      const auto assigner =
          device.backend->make_assigner(source, nullptr, metric, device.ordinal, variant.options());
      for (std::size_t pass = 0; pass < passes.size(); ++pass) {
        INFO(variant.name(), ", type ", dtype, ", metric ", metric, ", pass ", pass);
        CHECK(difference(hits_of(assigner->assign(passes[pass].values)), expected[pass]) == "");
      }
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

Matrix joined(Matrix first, const Matrix& second) {
  first.values.insert(first.values.end(), second.values.begin(), second.values.end());
  return first;
}

TEST_CASE("hostile rows find their nearest among centroids that are nearly alike") {
  for (const DType dtype : {DType::kF16, DType::kF32}) {
    const Matrix rows = fixture::hostile_rows(60, 35, 2, dtype);
    check_assignment(rows, dtype, {close_centroids(rows, 70)});
  }
}

TEST_CASE("neither the labels nor the codes of earlier passes change a result") {
  const Matrix rows = fixture::structured_rows(50, 100, 3);
  const Matrix far = fixture::structured_rows(70, 100, 4);
  const Matrix near = close_centroids(rows, 70);
  // In the third pass, many a row's label ties with a lower one. In the fourth, it is out of range.
  check_assignment(rows, DType::kF32, {far, joined(far, near), joined(near, near), close_centroids(rows, 9)});
}

TEST_CASE("the CPU tries heads on the centroids of rows with structure, and keeps one that pays") {
  namespace cpu = hrxdb::backend::cpu;
  if (std::ranges::none_of(variants(), [](const Variant& variant) { return variant.device == "cpu"; }))
    return;
  cpu::Plan plan{128, {.threads = 1}};
  // With these rates a small job is worth a trial on any machine.
  hrxdb::kernels::cpu::Kernels kernels = *plan.kernels;
  kernels.rates = {.rows = 1e12, .codes = 1e8};
  plan.kernels = &kernels;

  for (const bool has_structure : {true, false}) {
    const auto make = [&](std::size_t count, std::uint64_t seed) {
      return has_structure ? fixture::structured_rows(count, plan.dims, seed)
                           : random_rows(count, plan.dims, seed);
    };
    const Matrix rows = make(1000, 1);
    const Matrix centroids = make(300, 2);
    const hrxdb::backend::Source source = hrxdb::backend::source_of(rows.values, plan.dims);
    const hrxdb::backend::Segments segments{source.segments};
    const auto assigner = hrxdb::find_devices("cpu", 1).front().backend->make_assigner(
        source, nullptr, Metric::kL2Squared, 0, {});
    std::vector<std::uint32_t> labels(rows.rows(), hrxdb::backend::kNoCluster);
    std::vector<float> scores(rows.rows());
    const cpu::Labelling job{segments, Metric::kL2Squared, assigner->squares(), labels, scores};

    cpu::SketchLabeller labeller{source, job, plan, hrxdb::Sketch::kAuto, UINT64_MAX};
    labeller.begin_pass(centroids.values);
    labeller.label({0, rows.rows()}, 0);
    CHECK(info(labeller.encoding()).is_head() == has_structure);
    CHECK(difference(hits_of({labels, scores}), nearest_centroids(Metric::kL2Squared, rows, centroids)) ==
          "");
  }
}

// Assigns the rows to each pass's centroids in turn on each GPU, and compares all with the CPU's results.
// `by_head` is the number of rows that each pass must label by their heads.
void check_rounds(const Matrix& rows, DType dtype, const std::vector<Matrix>& passes,
                  const hrxdb::DeviceOptions& options, const std::vector<std::uint64_t>& by_head) {
  const hrxdb::backend::Source source = hrxdb::source_of(corpus_of(rows, {{dtype}}));
  std::set<std::string> gpus;
  for (const Variant& variant : variants()) gpus.insert(variant.device);
  gpus.erase("cpu");
  for (const std::string& gpu : gpus) {
    for (const Metric metric : {Metric::kL2Squared, Metric::kCosineDistance}) {
      const float largest =
          std::ranges::max(rows.values | std::views::transform([](float value) { return std::abs(value); }));
      const double scale = 0x1p40 / (metric == Metric::kL2Squared ? largest : 1);
      const auto start = [&](const std::string& name, const hrxdb::DeviceOptions& own_options) {
        const hrxdb::Device device = hrxdb::find_devices(name, 1).front();
        auto assigner = device.backend->make_assigner(source, nullptr, metric, device.ordinal, own_options);
        assigner->start_sums(static_cast<std::uint32_t>(passes.front().rows()), scale);
        return assigner;
      };
      const auto reference = start("cpu", {});
      const auto assigner = start(gpu, options);
      for (std::size_t pass = 0; pass < passes.size(); ++pass) {
        INFO(gpu, ", type ", dtype, ", metric ", metric, ", pass ", pass);
        const hrxdb::backend::Assignment expected = reference->assign(passes[pass].values);
        const hrxdb::backend::Assignment found = assigner->assign(passes[pass].values);
        CHECK(difference(hits_of(found), nearest_centroids(metric, rows, passes[pass])) == "");
        CHECK(std::ranges::equal(found.sums, expected.sums));
        CHECK(found.moved == expected.moved);
        CHECK(found.rows_by_head == by_head[pass]);
      }
    }
  }
}

TEST_CASE("a GPU's later rounds find each row's rivals by its head") {
  Matrix rows = fixture::structured_rows(300, 100, 1);
  // One cluster has more rows than its list of candidates holds.
  for (std::size_t i = rows.dims; i < std::size_t{200} * rows.dims; ++i)
    rows.values[i] = rows.values[i % rows.dims];
  const Matrix near = fixture::structured_rows(20, 100, 2);
  const Matrix first = joined(constant(20, 100, 9), near);
  // In the third pass each row's label ties with a lower one. In the last, every centroid is a rival, which
  // is too many.
  const std::vector passes{first, first, joined(near, near), constant(40, 100, 1)};
  check_rounds(rows, DType::kF32, passes, {.schedule = "head=64"}, {0, 300, 300, 0});
  // Of the three parts of each pass, only the last is short enough to keep all those.
  check_rounds(rows, DType::kF32, passes, {.schedule = "head=64,chunk_rows=128"}, {0, 300, 300, 44});
}

TEST_CASE("a GPU finds the rivals among hundreds of centroids, of any length" *
          doctest::test_suite("large")) {
  const Matrix rows = fixture::structured_rows(5000, 200, 1);
  const Matrix first = fixture::structured_rows(300, 200, 2);
  Matrix second = first;
  std::ranges::copy(rows.row(0), second.row(5).begin());
  for (const auto& [centroid, factor] : {std::pair{0, 0x1p-60F}, {1, 0x1p50F}, {299, 0.5F}}) {
    for (float& value : second.row(centroid)) value *= factor;
  }
  check_rounds(rows, DType::kF32, {first, first, second}, {.schedule = "head=128"}, {0, 5000, 5000});
}

TEST_CASE("hostile rows keep every rival, among centroids that are nearly alike") {
  for (const DType dtype : {DType::kF16, DType::kF32}) {
    const Matrix rows = fixture::hostile_rows(140, 35, 2, dtype);
    // So few centroids cannot be too many rivals.
    const Matrix centroids = close_centroids(rows, 7);
    Matrix alike = close_centroids(rows, 56);
    for (std::size_t i = 0; i < centroids.values.size(); ++i)
      alike.values[i] = alike.values[i / rows.dims * 8 * rows.dims + i % rows.dims];
    alike.values.resize(centroids.values.size());
    check_rounds(rows, dtype, {centroids, alike, alike, centroids}, {.schedule = "head=32"},
                 {0, 140, 140, 140});
  }
}

TEST_CASE("a GPU sets aside a head that loses time until fewer rows move, and takes none unasked") {
  const Matrix rows = fixture::structured_rows(300, 128, 1);
  const Matrix first = fixture::structured_rows(7, 128, 2);
  const Matrix second = fixture::structured_rows(7, 128, 3);
  check_rounds(rows, DType::kF32, {first, second, second, second}, {.schedule = "free_heads=1"},
               {0, 300, 0, 300});
  check_rounds(rows, DType::kF32, {first, second}, {}, {0, 0});
  check_rounds(rows, DType::kF32, {first, second}, {.sketch = hrxdb::Sketch::kNone, .schedule = "head=64"},
               {0, 0});
}

TEST_CASE("wide rows find their nearest centroid, in an odd number of tiles" * doctest::test_suite("large")) {
  for (const std::uint32_t dims : {336U, 344U, 368U, 384U}) {
    const Matrix rows = random_rows(600, dims, dims);
    check_assignment(rows, DType::kF16, {close_centroids(rows, 300)});
  }
}

}  // namespace
}  // namespace conformance
