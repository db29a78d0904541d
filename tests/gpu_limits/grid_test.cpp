// HIP refuses a launch of 2^32 threads, so the grids of large jobs must be run in parts.
#include <functional>

#include "backend/assigner.h"
#include "backend/stream_api.h"
#include "gpu_limits/emulated.h"
#include "hrxdb/gpu.h"
#include "search/placement.h"
#include "search/stream_api/impl.h"

namespace gpu_limits {
namespace {

using hrxdb::Sketch;
namespace backend = hrxdb::backend;

constexpr std::uint32_t kDims = 8;
constexpr std::uint64_t kMostRows = std::uint64_t{1} << 31;

// The emulator checks each launch as HIP would, but runs none, and no memory is touched. So the sizes are
// real.
struct DryRun {
  DryRun() {
    gpu->is_dry = true;
    gpu->memory_bytes = std::size_t{1} << 40;
  }

  // Nothing may be refused, though the work takes more threads than one launch can have.
  void expect_to_launch(double least_threads, const std::function<void()>& work) const {
    gpu->launched_threads = 0;
    CHECK_NOTHROW(work());
    CHECK(static_cast<double>(gpu->launched_threads) >= least_threads);
  }

  Emulated gpu;
  hrxdb::Device device = hrxdb::find_devices(kDevice, 1).front();
};

// The device borrows the rows, and so nothing reads them.
backend::Source unread_rows(std::uint64_t rows) {
  alignas(16) static constexpr std::byte kFirstRow[2 * kDims]{};
  return {.segments = {{kFirstRow, rows, kDims, hrxdb::DType::kF16, sizeof kFirstRow}},
          .rows = rows,
          .dims = kDims};
}

void search(const hrxdb::Device& device, std::uint64_t rows, std::size_t count,
            const hrxdb::DeviceOptions& options) {
  const auto engine = device.backend->load(unread_rows(rows), 0, options)->make_engine(options);
  const std::vector<float> queries(count * kDims, 1);
  std::vector<hrxdb::Hit> hits(count);
  std::vector<std::uint64_t> counts(count);
  engine->search({.queries = queries.data(), .count = count, .k = 1}, {hits, counts});
  engine->benchmarks().time_read_control();
}

TEST_CASE("searches of more than 2^32 threads are not refused") {
  struct Size {
    std::uint64_t rows;
    std::size_t queries;
    const char* schedule;
    Sketch sketch;
    double least_threads;  // Of the scans alone, or for one query, of measuring the rows.
  };
  for (const Size& size : {Size{40'000'000, 10'000, "scan=mma", Sketch::kNone, 6.3e9},
                           Size{2'000'000, 16'384, "scan=rows", Sketch::k4Bits, 8.1e9},
                           Size{135'000'000, 1, "scan=rows", Sketch::kNone, 4.3e9},
                           Size{kMostRows, 1, "scan=rows,lanes=32", Sketch::k8Bits, 6.8e10},
                           Size{kMostRows, 16'384, "scan=plain,group=32", Sketch::k8Bits, 2.1e12},
                           Size{kMostRows, 16'384, "scan=rows,threads=64,lanes=32", Sketch::k4Bits, 7e13}}) {
    INFO(size.rows, " rows, ", size.queries, " queries, ", std::string{size.schedule});
    const hrxdb::DeviceOptions options = emulated(std::string{size.schedule} + ",in_place=1", size.sketch);
    // A scan is checked on real work, before the run goes dry.
    hrxdb::self_test::kSearchJob.run(TestData{{200, kDims, {std::min<std::size_t>(size.queries, 128)}}},
                                     emulated(std::string{size.schedule} + ",seed_rows=200", size.sketch));
    const DryRun run;
    run.expect_to_launch(size.least_threads, [&] { search(run.device, size.rows, size.queries, options); });
  }
}

TEST_CASE("k-means over the most rows is not refused") {
  const hrxdb::DeviceOptions options = emulated("in_place=1");
  hrxdb::self_test::kKMeansJob.run(TestData{{40, kDims, {5}}}, options);
  const DryRun run;
  run.expect_to_launch(6.8e10, [&] {
    run.device.backend->make_assigner(unread_rows(kMostRows), nullptr, hrxdb::Metric::kL2Squared, 0, options)
        ->assign(std::vector<float>(std::size_t{3} * kDims, 1));
  });
}

TEST_CASE("top-k of 70 million rows of scores is not refused") {
  const DryRun run;
  const hrxdb::Gpu gpu{kDevice};
  const std::shared_ptr<void> scores = gpu.impl().api->allocate(16);
  hrxdb::GpuResults results{gpu};
  run.expect_to_launch(70e6 * (256 + 64), [&] {
    hrxdb::GpuPrimitives{gpu}.top_k({scores.get(), hrxdb::DType::kF32, 70'000'000, 4}, 1, results, nullptr);
  });
}

// The limit is as low as the kernels that are never parted allow, which for so few queries is 32 blocks.
constexpr int kFewBlocks = 33;

TEST_CASE("a job gives the same answer when its grids are run in parts") {
  const TestData sample{{4500, kDims, {1, 5}}};
  for (Case one : every_job()) {
    if (one.job->name != "search" && one.job->name != "k-means" && one.job->name != "top-k") continue;
    if (one.job->name == "search")
      one.options.schedule += one.options.schedule.empty() ? "first_rows=8000" : ",first_rows=8000";
    INFO(std::string{one.job->name}, " ", one.options.schedule);
    const std::string expected = one.job->run(sample, hrxdb::self_test::reference_options()).bytes;
    const Emulated gpu;
    gpu->max_blocks = kFewBlocks;
    const bool is_right = one.job->run(sample, one.options).bytes == expected;
    CHECK(is_right);
    CHECK(gpu->full_launches > 0);
  }
}

TEST_CASE("the stream API publishes the right hits in parts") {
  constexpr std::uint32_t kRows = 2 * kFewBlocks + 1;
  const Emulated emulated_gpu;
  emulated_gpu->max_blocks = kFewBlocks;
  std::vector<float> scores(std::size_t{kRows} * kRows);
  for (std::size_t row = 0; row < kRows; ++row) scores[row * kRows + row] = 1;
  const hrxdb::Gpu gpu{kDevice};
  hrxdb::GpuResults found{gpu};
  hrxdb::GpuPrimitives{gpu}.top_k({scores.data(), hrxdb::DType::kF32, kRows, kRows}, 1, found, nullptr);
  hrxdb::Results results;
  found.download(results);
  for (std::size_t row = 0; row < kRows; ++row) {
    REQUIRE(results.hits(row).size() == 1);
    CHECK(results.hits(row)[0].row == row);
  }
}

TEST_CASE("a grid that is too large and cannot be parted is an error") {
  const Emulated gpu;
  gpu->max_blocks = 2;
  CHECK_THROWS_WITH_AS(hrxdb::self_test::kSearchJob.run(TestData{{40, kDims, {1}}}, emulated()),
                       doctest::Contains("cannot launch a kernel"), hrxdb::Error);
}

}  // namespace
}  // namespace gpu_limits
