// The self-test's jobs that work on plain arrays of numbers.
#include <array>
#include <bit>

#include "backend/chain.h"
#include "base/random.h"
#include "bench/self_test/jobs.h"
#include "kernels/cpu/predicate.h"
#include "search/placement.h"

namespace hrxdb::self_test {
namespace {

using backend::Chain;
using kernels::Array;
using kernels::Reduction;

// From 0 to just under `limit`.
template <typename Value>
std::vector<Value> random_integers(std::size_t count, std::uint64_t limit, std::uint64_t seed) {
  std::vector<Value> values(count);
  for (std::size_t i = 0; i < count; ++i) values[i] = static_cast<Value>(random_word(seed, i) % limit);
  return values;
}

// Treats each row of the test data as a row of scores.
JobOutput top_k(const TestData& sample, const DeviceOptions& device) {
  const auto selector = place_selector({.device = device.device, .threads = device.threads}).selector;
  selector->load(source_of(sample.floats).segments.front());
  selector->select(5);
  JobOutput answer;
  answer.add(selector->fetch());
  return answer;
}

template <typename Value>
JobOutput columns(const TestData& sample, const DeviceOptions& device) {
  constexpr std::uint32_t kDistinct = 100;
  const std::vector on_host = random_integers<Value>(sample.size.rows * 10, kDistinct, 9);
  Chain chain{place_primitives(device).primitives};
  const Array values = chain.put(kernels::array_of(on_host));
  const auto low = predicate_for(values.type, kernels::Comparison::kLess, 0.5 * kDistinct);
  const Array kept = chain.compact(values, chain.mask(values, low));
  const Chain::Sorted sorted = chain.sort(kept, {}, kernels::positions<std::uint32_t>(kept.size));
  const Chain::Runs runs = chain.run_length(sorted.keys);

  JobOutput answer;
  answer.add(chain.fetch<Value>(chain.gather(values, sorted.payload)));
  answer.add(chain.fetch<Value>(chain.scan(runs.values, kernels::PrefixSum::kExclusive)));
  answer.add(chain.fetch<std::uint64_t>(chain.reduce(Reduction::kSum, sorted.keys, runs)));
  answer.add(chain.fetch<std::uint64_t>(chain.reduce(Reduction::kArgMax, values)));
  answer.add(chain.fetch<std::uint64_t>(chain.histogram(values, {kDistinct})));
  return answer;
}

JobOutput join(const TestData& sample, const DeviceOptions& device) {
  const std::uint64_t count = sample.size.rows;
  const std::vector keys = random_integers<std::uint64_t>(count, 2 * count, 10);
  const std::vector probes = random_integers<std::uint64_t>(count, 2 * count, 11);
  Chain chain{place_primitives(device).primitives};
  const std::array batches{kernels::KeyBatch{chain.put(kernels::array_of(keys))}};
  JobOutput answer;
  answer.add(chain.fetch<std::uint64_t>(
      chain.probe(chain.index(batches).table, {chain.put(kernels::array_of(probes))}).rows));
  return answer;
}

JobOutput walsh_hadamard(const TestData& sample, const DeviceOptions& device) {
  const std::uint32_t width = std::bit_ceil(static_cast<std::uint32_t>(sample.size.rows));
  const std::vector values = random_integers<float>(std::size_t{2} * width, 1000, 12);
  Chain chain{place_primitives(device).primitives};
  JobOutput answer;
  answer.add(chain.fetch<float>(chain.walsh_hadamard(chain.put(kernels::array_of(values)), width, 0.1F)));
  return answer;
}

constexpr TestJob kJobs[] = {{"top-k", top_k},
                             {"columns-32", columns<std::int32_t>},
                             {"columns-64", columns<std::uint64_t>},
                             {"join", join},
                             {"walsh-hadamard", walsh_hadamard}};

}  // namespace

std::span<const TestJob> array_jobs() { return kJobs; }

}  // namespace hrxdb::self_test
