// GpuPrimitives. The kernels have tests of their own; these are of how the caller's buffers reach them.
#include <cmath>

#include "conformance/gpu_fixture.h"

namespace conformance {
namespace {

using hrxdb::GpuArray;
using hrxdb::GpuPrimitives;
using hrxdb::GpuReduction;
using hrxdb::kNoRow;
using Words = std::vector<std::uint64_t>;

TEST_CASE("top-k takes the caller's scores at any stride and alignment") {
  for_each_gpu([&](const Gpu& gpu) {
    GpuPrimitives primitives{gpu};
    GpuResults found{gpu};
    for (const auto& [columns, gap, skipped] :
         {std::tuple{4500U, 4U, 0U}, {4501U, 3U, 0U}, {40U, 1U, 0U}, {45U, 3U, 1U}}) {
      Matrix scores = random_rows(3, columns, 1);
      scores.row(0)[5] = NAN;
      scores.row(1)[columns - 1] = INFINITY;
      scores.row(2)[7] = -INFINITY;
      const MatrixOnGpu sent{gpu, scores, DType::kF32, gap, 99};
      const GpuMatrix view{sent.bytes.data() + 4 * skipped, DType::kF32, 3, columns - skipped,
                           sent.matrix.stride_bytes};
      scores.row(2)[7] = NAN;
      for (const std::uint64_t k : {1, 50, 2100}) {
        primitives.top_k(view, k, found, nullptr);
        hrxdb::Results results;
        found.download(results);
        for (std::size_t row = 0; row < 3; ++row) {
          CHECK(difference(results.hits(row),
                           oracle::best(Metric::kInnerProduct, scores.row(row).subspan(skipped), k)) == "");
        }
      }
    }
  });
}

TEST_CASE("once reserved, primitives go on from each other's results without a wait") {
  for_each_gpu([&](const Gpu& gpu) {
    const OnGpu albums{gpu, std::vector<std::int32_t>{4, -2, 4, 9, -2, 4, -2}};
    const OnGpu scores{gpu, std::vector{0.5F, 0.25F, 0.75F, -1.0F, 2.0F, 0.0F, 0.125F}};
    const OnGpu<std::uint64_t> mask{gpu, 1}, counts{gpu, 2}, places{gpu, 7};
    const OnGpu<std::uint32_t> rows{gpu, 7}, ends{gpu, 7}, starts{gpu, 7};
    const OnGpu<std::int32_t> keys{gpu, 7}, names{gpu, 7};
    const OnGpu<float> ordered{gpu, 7};
    const OnGpu<double> best{gpu, 7};
    GpuResults top{gpu, 1, 2};
    GpuPrimitives primitives{gpu};
    primitives.reserve(7);
    primitives.reserve_top_k(1, 2);
    {
      // The best positive score of each album.
      const Undisturbed undisturbed{gpu};
      primitives.mask(scores.array(), hrxdb::GpuComparison::kGreater, 0, mask.data(), nullptr);
      primitives.compact(GpuArray::positions(7), mask.data(), rows.data(), counts.data(), nullptr);
      const auto kept = [&](const auto& column) { return GpuArray::of(column.data(), 7, counts.data()); };
      const auto runs = [&](const auto& column) { return GpuArray::of(column.data(), 7, counts.data() + 1); };
      primitives.gather(albums.array(), kept(rows), keys.data(), nullptr);
      primitives.sort({kept(keys), keys.data(), kept(rows), rows.data(), true}, nullptr);
      primitives.gather(scores.array(), kept(rows), ordered.data(), nullptr);
      primitives.run_length(kept(keys), names.data(), ends.data(), counts.data() + 1, nullptr);
      primitives.exclusive_scan(runs(ends), starts.data(), nullptr);
      primitives.inclusive_scan(runs(ends), ends.data(), nullptr);
      primitives.reduce(GpuReduction::kMax, kept(ordered), runs(ends), best.data(), nullptr);
      primitives.reduce(GpuReduction::kArgMin, kept(ordered), runs(ends), places.data(), nullptr);
      primitives.top_k({scores.data(), DType::kF32, 1, 7}, 2, top, nullptr);
    }
    CHECK(counts.all() == Words{5, 2});
    CHECK(rows.first(5) == std::vector{0U, 2U, 1U, 4U, 6U});
    CHECK(names.first(2) == std::vector{4, -2});
    CHECK(starts.first(2) == std::vector{0U, 2U});
    CHECK(best.first(2) == std::vector{0.75, 2.0});
    CHECK(places.first(2) == Words{0, 4});
    CHECK(fetch(gpu, top.hits().rows, 2) == Words{4, 2});
  });
}

TEST_CASE("reductions, histograms and transforms give plain values") {
  for_each_gpu([&](const Gpu& gpu) {
    GpuPrimitives primitives{gpu};
    const OnGpu values{gpu, std::vector<std::int32_t>{2, -7, 0, 2, 5}};
    const OnGpu<std::int64_t> results{gpu, 4};
    primitives.reduce(GpuReduction::kSum, values.array(), results.data(), nullptr);
    primitives.reduce(GpuReduction::kMin, values.array(), results.data() + 1, nullptr);
    primitives.reduce(GpuReduction::kMax, GpuArray::of(results.data(), 2), results.data() + 2, nullptr);
    primitives.reduce(GpuReduction::kArgMax, GpuArray::of(values.data(), 0), results.data() + 3, nullptr);
    CHECK(results.all() == std::vector<std::int64_t>{2, -7, 2, -1});

    const OnGpu<std::uint64_t> counts{gpu, 3};
    primitives.histogram(values.array(), 3, counts.data(), nullptr);
    CHECK(counts.all() == Words{1, 0, 2});
    const OnGpu floats{gpu, std::vector{1.0F, -0.0F, 3.0F, -2.0F}};
    const OnGpu edges{gpu, std::vector{-5.0F, 0.0F, 2.5F, 3.0F}};
    primitives.histogram(floats.array(), edges.array(), counts.data(), nullptr);
    CHECK(counts.all() == Words{1, 2, 0});
    primitives.walsh_hadamard({floats.data(), DType::kF32, 1, 4}, 0.5F, floats.data(), nullptr);
    CHECK(floats.all() == std::vector{1.0F, 3.0F, 0.0F, -2.0F});

    const auto refusal = [](const auto& action) { return message_of(ErrorKind::kUsage, action); };
    CHECK(mentions(refusal([&] { primitives.inclusive_scan(floats.array(), floats.data(), nullptr); }),
                   "integers"));
    CHECK(mentions(refusal([&] { primitives.inclusive_scan(values.array(), nullptr, nullptr); }),
                   "address of the sums"));
    CHECK(
        mentions(refusal([&] { primitives.gather(values.array(), results.array(), values.data(), nullptr); }),
                 "64 bits"));
    CHECK(mentions(
        refusal([&] { primitives.histogram(values.array(), edges.array(), counts.data(), nullptr); }),
        "type"));
    CHECK(mentions(refusal([&] {
                     primitives.sort({values.array(), values.data(), floats.array(), floats.data()}, nullptr);
                   }),
                   "payload has 4"));
    CHECK(mentions(refusal([&] {
                     primitives.walsh_hadamard({floats.data(), DType::kF32, 1, 3}, 1, floats.data(), nullptr);
                   }),
                   "power of two"));
  });
}

TEST_CASE("a column that was never set is not taken for positions") {
  for_each_gpu([&](const Gpu& gpu) {
    GpuPrimitives primitives{gpu};
    const OnGpu<std::uint64_t> sum{gpu, 1};
    const auto add_up = [&](const GpuArray& values) {
      primitives.reduce(GpuReduction::kSum, values, sum.data(), nullptr);
    };
    CHECK(mentions(message_of(ErrorKind::kUsage, [&] { add_up(GpuArray::of<int>(nullptr, 100)); }), "0x0"));
    add_up(GpuArray::positions(100));
    CHECK(sum.all() == Words{4950});
  });
}

TEST_CASE("a hash table lies in the caller's memory") {
  for_each_gpu([&](const Gpu& gpu) {
    const OnGpu keys{gpu, std::vector<std::int64_t>{50, -3, 50, 8}};
    const OnGpu wanted{gpu, std::vector<std::int32_t>{8, 9, -3, 50}};
    const OnGpu valid{gpu, Words{0b0111}};
    const std::uint64_t capacity = hrxdb::GpuHashTable::capacity_for(8);
    const OnGpu<char> memory{gpu, hrxdb::GpuHashTable::bytes_for(capacity)};
    const OnGpu<hrxdb::GpuHashReport> report{gpu, 1};
    const OnGpu<std::uint64_t> rows{gpu, 5};
    const std::vector<hrxdb::GpuKeys> batches{{keys.array(), valid.data(), 0}, {keys.array(), nullptr, 100}};

    GpuPrimitives primitives{gpu};
    primitives.build_table(batches, {memory.data(), capacity}, report.data(), nullptr);
    primitives.probe({memory.data(), capacity}, {wanted.array()}, rows.data(), rows.data() + 4, nullptr);
    CHECK(rows.all() == Words{103, kNoRow, 1, 0, 3});
    const hrxdb::GpuHashReport counted = report.all()[0];
    CHECK(Words{counted.unique, counted.duplicate, counted.overflow, counted.invalid} == Words{3, 4, 0, 1});
  });
}

}  // namespace
}  // namespace conformance
