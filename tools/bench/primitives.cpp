// The benchmarks of the array primitives: sort, scan, compact, sum and join.
#include <algorithm>
#include <atomic>
#include <functional>
#include <span>
#include <tuple>
#include <vector>

#include "backend/chain.h"
#include "bench/bench.h"
#include "kernels/cpu/predicate.h"
#include "search/placement.h"

namespace hrxdb::bench {
namespace {

using backend::Chain;
using kernels::Array;

constexpr std::uint64_t kProbesPerKey = 10;
constexpr std::size_t kTaskValues = 1 << 16;

// Times one operation on seeded values. run() returns how many values of the result are wrong, by a check
// that shares no code with the primitives.
class PrimitiveTrial {
 public:
  PrimitiveTrial(Chain& chain, const Workload& workload, std::uint64_t seed, Timings& timings)
      : chain_{chain}, workload_{workload}, seed_{seed}, timings_{timings} {}

  std::uint64_t run() {
    if (workload_.name == "join") return join();
    const auto values =
        generate<std::int32_t>(size_, [&](std::uint64_t i) { return word(RandomStream::kRows, i); });
    if (workload_.name == "sort") return sort(values);
    if (workload_.name == "scan") return scan(values);
    return workload_.name == "compact" ? compact(values) : sum(values);
  }

 private:
  using Values = std::span<const std::int32_t>;

  std::uint64_t sort(Values values) {
    const Array keys = put(values);
    const Array payload = put(generate<std::uint32_t>(size_, std::identity{}));
    const auto result = time([&] { return chain_.sort(keys, {}, payload); });
    const auto sorted = fetch<std::int32_t>(result.keys);
    const auto places = fetch<std::uint32_t>(result.payload);
    return count_wrong([&](std::uint64_t i) {
      return places[i] < size_ && values[places[i]] == sorted[i] &&
             (i == 0 || std::tie(sorted[i - 1], places[i - 1]) < std::tie(sorted[i], places[i]));
    });
  }

  std::uint64_t scan(Values values) {
    const Array input = put(values);
    const auto sums =
        fetch<std::uint32_t>(time([&] { return chain_.scan(input, kernels::PrefixSum::kInclusive); }));
    return count_wrong([&](std::uint64_t i) {
      return sums[i] - (i == 0 ? 0 : sums[i - 1]) == static_cast<std::uint32_t>(values[i]);
    });
  }

  std::uint64_t compact(Values values) {
    const Array input = put(values);
    const auto negative = predicate_for(input.type, kernels::Comparison::kLess, 0);
    const auto kept =
        fetch<std::int32_t>(time([&] { return chain_.compact(input, chain_.mask(input, negative)); }));
    std::uint64_t seen = 0;
    std::uint64_t right = 0;
    for (const std::int32_t value : values) {
      right += static_cast<unsigned>(value < 0 && seen < kept.size() && kept[seen] == value);
      seen += static_cast<unsigned>(value < 0);
    }
    return std::max<std::uint64_t>(seen, kept.size()) - right;
  }

  std::uint64_t sum(Values values) {
    const Array input = put(values);
    std::int64_t rest =
        fetch<std::int64_t>(time([&] { return chain_.reduce(kernels::Reduction::kSum, input); }))[0];
    for (const std::int32_t value : values) rest -= value;
    return rest != 0 ? 1 : 0;
  }

  // Builds the index and probes it. Half of the probes match.
  std::uint64_t join() {
    const std::uint64_t keys = kernels::ceil_div(size_, kProbesPerKey);
    const auto key = [&](std::uint64_t row) { return word(RandomStream::kRows, row); };
    const auto wanted_row = [&](std::uint64_t i) { return word(RandomStream::kQueries, i) % (2 * keys); };
    const kernels::KeyBatch right{put(generate<std::uint64_t>(keys, key))};
    const kernels::KeyBatch left{
        put(generate<std::uint64_t>(size_, [&](std::uint64_t i) { return key(wanted_row(i)); }))};
    const auto rows =
        fetch<std::uint64_t>(time([&] { return chain_.probe(chain_.index({&right, 1}).table, left).rows; }));
    return count_wrong(
        [&](std::uint64_t i) { return rows[i] == (wanted_row(i) < keys ? wanted_row(i) : kernels::kNoRow); });
  }

  [[nodiscard]] std::uint64_t word(RandomStream stream, std::uint64_t i) const {
    return random_word(stream_key(seed_, stream), i);
  }

  template <typename T, typename Make>
  std::span<T> generate(std::uint64_t size, Make make) {
    const auto memory = allocate_rows<T>(size + 1, 1);
    held_.push_back(memory);
    parallel_.for_each(size, kTaskValues,
                       [&](std::uint64_t i, unsigned) { memory.get()[i] = static_cast<T>(make(i)); });
    return {memory.get(), size};
  }

  template <typename T>
  Array put(std::span<T> values) {
    return chain_.put(kernels::array_of(values));
  }

  template <typename T>
  std::span<const T> fetch(const Array& array) {
    const auto values = generate<T>(chain_.length(array), [](std::uint64_t) { return 0; });
    chain_.device().download(values.data(), array.values, values.size_bytes());
    return values;
  }

  // Returns the result of the last sample.
  template <typename Work>
  std::invoke_result_t<Work> time(Work work) {
    std::invoke_result_t<Work> result;
    const auto sample = [&] { return chain_.device().time([&] { result = work(); }); };
    for (std::uint32_t i = 1; i < workload_.warmups + workload_.samples; ++i) {
      const Chain::Scope scope{chain_};
      (i <= workload_.warmups ? timings_.warmups : timings_.search).push_back(sample());
    }
    timings_.search.push_back(sample());
    return result;
  }

  template <typename IsRight>
  std::uint64_t count_wrong(IsRight is_right) {
    std::atomic<std::uint64_t> wrong = 0;
    parallel_.for_each(size_, kTaskValues, [&](std::uint64_t i, unsigned) {
      if (!is_right(i)) ++wrong;
    });
    return wrong;
  }

  Chain& chain_;
  const Workload& workload_;
  std::uint64_t size_ = workload_.rows;
  std::uint64_t seed_;
  Parallel parallel_;
  Timings& timings_;
  std::vector<std::shared_ptr<void>> held_;
};

}  // namespace

void run_primitive(cli::Tool& tool, const Args& args, const Workload& workload) {
  allow_only(tool, workload, {});
  Measurement measurement;
  measurement.seed = args.seed;
  measurement.device = args.device;
  auto [device, primitives] = place_primitives(measurement.device);
  measurement.timings.stats.device = device;
  Chain chain{std::move(primitives)};
  const std::uint64_t wrong = PrimitiveTrial{chain, workload, args.seed, measurement.timings}.run();
  publish_primitive(tool, workload, measurement, wrong);
}

}  // namespace hrxdb::bench
