// A GPU that shares the host's memory, as Strix Halo does.
#include <numeric>

#include "backend/chain.h"
#include "backend/list_scanner.h"
#include "base/allowance.h"
#include "gpu_limits/emulated.h"
#include "search/placement.h"

namespace gpu_limits {
namespace {

TEST_CASE("rows are uploaded, and pinned only if the schedule asks") {
  const Emulated gpu;
  gpu->is_integrated = true;
  const TestData sample{{1100, 512, {1}}};
  hrxdb::self_test::kSearchJob.run(sample, emulated());
  CHECK(gpu->pinned_bytes == 0);
  hrxdb::self_test::kSearchJob.run(sample, emulated("in_place=1"));
  CHECK(gpu->pinned_bytes == 1100 * 512 * 2);
}

TEST_CASE("a large column or index arrives whole without being pinned") {
  const Emulated gpu;
  std::vector<std::uint32_t> values(1'300'000);
  std::iota(values.begin(), values.end(), 0);
  hrxdb::backend::Chain chain{hrxdb::place_primitives(emulated()).primitives};
  const bool is_whole = chain.fetch<std::uint32_t>(chain.put(hrxdb::kernels::array_of(values))) == values;
  CHECK(is_whole);

  const hrxdb::Device device = hrxdb::find_devices(kDevice, 1).front();
  const TestData sample{{40, 8, {1}}};
  const hrxdb::backend::Source source = hrxdb::source_of(sample.halves);
  const std::vector<std::uint32_t> starts{0, static_cast<std::uint32_t>(values.size())};
  const std::vector<float> codebook(source.dims * std::size_t{hrxdb::kernels::kCodewords});
  device.backend->make_list_scanner({.starts = starts, .rows = values, .code_bytes = 1, .codebook = codebook},
                                    {source, [&] { return device.load(source, emulated()); }}, 0, emulated());
  CHECK(gpu->pinned_bytes == 0);
}

TEST_CASE("no more memory counts as free than the host has") {
  constexpr std::uint64_t kClaimed = std::uint64_t{1} << 50;
  const Emulated gpu;
  hrxdb::backend::Backend& backend = *hrxdb::find_devices(kDevice, 1).front().backend;
  gpu->memory_bytes = kClaimed;
  CHECK(backend.free_bytes(0) == kClaimed);
  gpu->is_integrated = true;
  CHECK(static_cast<double>(backend.free_bytes(0)) ==
        doctest::Approx(hrxdb::available_memory_bytes()).epsilon(0.25));
  gpu->memory_bytes = 1 << 20;
  CHECK(backend.free_bytes(0) == 1 << 20);
}

}  // namespace
}  // namespace gpu_limits
