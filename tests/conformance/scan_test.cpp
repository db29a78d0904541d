// Which scan a GPU ran. A scan that fails its check gives way to a slower one with the same results, so no
// comparison of results can notice.
#include <set>

#include "backend/assigner.h"
#include "conformance/trial.h"
#include "search/placement.h"

namespace conformance {
namespace {

// What the chip should have, told from its name alone.
std::string quickest_scan(const std::string& device_name) {
  const hrxdb::Device device = hrxdb::find_devices(device_name, 1).front();
  const std::string chip = device.backend->gpu_details(device.ordinal).architecture;
  if (chip == "sm_90") return mentions(HRXDB_CUDA_ARCHITECTURES, "90a") ? "wgmma" : "mma";
  for (const char* family : {"sm_", "gfx11", "gfx120", "gfx90a", "gfx942", "gfx950"}) {
    if (chip.starts_with(family)) return "mma";
  }
  return "plain";
}

std::string expected_kernel(const Variant& variant, unsigned bits, std::size_t queries) {
  const std::string fitting = queries <= 4 ? "rows" : quickest_scan(variant.device);
  return (bits == 4                  ? "rows"
          : variant.scan() == "auto" ? fitting
                                     : variant.scan()) +
         "-" + std::to_string(bits);
}

hrxdb::DeviceOptions without_warnings(const Variant& variant) {
  hrxdb::DeviceOptions options = variant.options();
  options.warn = [](const std::string& warning) { FAIL_CHECK(warning); };
  return options;
}

// Each size of batch reaches another kernel of some scan.
void check_scans(const Matrix& rows, DType dtype, Metric metric, const std::vector<std::size_t>& batches) {
  const Corpus corpus = corpus_of(rows, {{dtype}});
  for (const Variant& variant : variants()) {
    if (variant.device == "cpu" || mentions(variant.schedule, "head=")) continue;
    Searcher searcher{corpus, without_warnings(variant)};
    for (const std::size_t count : batches) {
      INFO(variant.name(), ", ", count, " queries");
      const std::vector<Hits> lists = search(searcher, rows.first(count), {.metric = metric, .k = 3});
      for (std::size_t query = 0; query < count; ++query)
        CHECK(difference(lists[query],
                         oracle::best(metric, oracle::scores(metric, rows.row(query), rows), 3)) == "");
      // With so few rows, no sketch is worth building unless the variant asks for it.
      const unsigned bits = metric == Metric::kHamming ? 1
                            : variant.sketch_bits != 0 ? variant.sketch_bits
                                                       : 16;
      CHECK(searcher.stats().kernel == expected_kernel(variant, bits, count));
    }
  }
}

TEST_CASE("a search runs the scan that its schedule names, or the quickest that the chip has") {
  check_scans(random_rows(140, 150, 1), DType::kF16, Metric::kCosine, {1, 2, 4, 5, 40, 130});
}

TEST_CASE("so does a search of packed bits") {
  Matrix rows = constant(140, 150, 0);
  fixture::Random random{2};
  for (float& value : rows.values) value = static_cast<float>(random.below(256));
  check_scans(rows, DType::kU8, Metric::kHamming, {1, 5, 130});
}

TEST_CASE("the scan of k-means passes its check") {
  const hrxdb::backend::Source source = hrxdb::source_of(corpus_of(random_rows(10, 8, 1)));
  for (const Variant& variant : variants()) {
    INFO(variant.name());
    const hrxdb::Device device = hrxdb::find_devices(variant.device, 1).front();
    const auto assigner = device.backend->make_assigner(source, nullptr, Metric::kL2Squared, device.ordinal,
                                                        without_warnings(variant));
    CHECK(assigner->assign(std::vector<float>(8, 1)).labels[9] == 0);
  }
}

// 16,384 queries over a 4-bit sketch take 4,096 threads for each row, and the last round here has over 2^20
// rows.
TEST_CASE("a scan of more threads than one launch can have" * doctest::test_suite("huge")) {
  const Matrix rows = random_rows(std::size_t{1} << 21, 16, 3);
  const Corpus corpus = corpus_of(rows);
  std::set<std::string> devices;
  for (const Variant& variant : variants()) {
    if (variant.device == "cpu" || !devices.insert(variant.device).second) continue;
    INFO(variant.device);
    Searcher searcher{corpus,
                      {.device = variant.device, .sketch = hrxdb::Sketch::k4Bits, .schedule = "growth=64"}};
    // The queries are rows from all over the corpus, and each must find itself.
    Matrix queries = constant(16'384, rows.dims, 0);
    for (std::size_t query = 0; query < queries.rows(); ++query)
      queries.set_row(query, rows.row(query * 128 + query % 128));
    const std::vector<Hits> lists = search(searcher, queries.values, {.metric = Metric::kL2Squared, .k = 1});
    for (std::size_t query = 0; query < queries.rows(); ++query)
      REQUIRE(difference(lists[query], Hits{{query * 128 + query % 128, 0}}) == "");
  }
}

}  // namespace
}  // namespace conformance
