// The table of operations on arrays, and those of them that take only a few primitives.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <string_view>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "formats/format.h"
#include "jobs/arrays/array_job.h"
#include "jobs/arrays/top_k.h"
#include "search/placement.h"
#include "store/prefix.h"

namespace hrxdb::arrays {
namespace {

using kernels::Comparison;
using kernels::Number;
using kernels::Predicate;
using kernels::Reduction;
using kernels::Scalar;

constexpr std::uint32_t kMaxWidth = 1U << 30;
constexpr std::uint64_t kBatchValues = 1U << 22;

const std::uint64_t* mask_by_tests(const ArrayJob& job, const Array& values) {
  Predicate all;
  for (const ValueTest& test : job.args.tests) {
    const Predicate one = rounded_predicate(values.type, static_cast<Comparison>(test.relation), test.number);
    all = {std::max(all.low, one.low), std::min(all.high, one.high), one.negated};
  }
  return job.chain.mask(values, all);
}

void mask(const ArrayJob& job) {
  const Numbers input = job.read();
  const std::uint64_t* words = mask_by_tests(job, job.chain.put(input.array));
  const Array on_host = job.chain.view({words, Scalar::kU64, kernels::mask_words(input.array.size)});
  job.output.results().write_flags(on_host, input.array.size);
}

void compact(const ArrayJob& job) {
  const Numbers input = job.read();
  const Array values = job.chain.put(input.array);
  const Array kept = job.args.positions ? positions_of(values) : values;
  if (job.args.mask_path.empty()) return job.write(job.chain.compact(kept, mask_by_tests(job, values)));
  const Numbers flags = read_numbers(job.args.mask_path);
  flags.expect_one_for_each(input.name, values.size);
  const Predicate is_set = rounded_predicate(flags.array.type, Comparison::kNotEqual, 0);
  job.write(job.chain.compact(kept, job.chain.mask(job.chain.put(flags.array), is_set)));
}

void scan(const ArrayJob& job) {
  const Numbers input = job.read();
  input.expect_integers("scan");
  Numbers summed = input;
  if (job.args.exclusive && summed.array.size > 0) --summed.array.size;  // The last value is in no sum.
  summed.expect_sums_fit(true);
  std::vector<std::uint64_t> wide(input.array.size);
  for (std::size_t i = 0; i < wide.size(); ++i) wide[i] = input.array.integer(i);
  const Array values = job.chain.put(Array{wide.data(), sum_type(input.array.type), wide.size()});
  job.write(job.chain.scan(
      values, job.args.exclusive ? kernels::PrefixSum::kExclusive : kernels::PrefixSum::kInclusive));
}

void check_key_bits(const ArrayJob& job, const Numbers& input, const Array& keys) {
  input.expect_integers("`key_bits`");
  const Number bound = std::ldexp(Number{1}, static_cast<int>(*job.args.key_bits));
  const std::uint64_t outside =
      job.count_passing(keys, rounded_predicate(keys.type, Comparison::kLess, 0)) +
      job.count_passing(keys, rounded_predicate(keys.type, Comparison::kGreaterOrEqual, bound));
  if (outside == 0) return;
  throw data_error(
      fmt::format("{}: {} of the keys are not from 0 to 2^{} - 1", input.name, outside, *job.args.key_bits),
      "raise `key_bits`, or leave it out");
}

void sort(const ArrayJob& job) {
  const Numbers input = job.read();
  const Array keys = job.chain.put(input.array);
  if (job.args.key_bits) check_key_bits(job, input, keys);
  const backend::SortOrder order{job.args.key_bits.value_or(64), job.args.descending};
  if (!job.args.positions && job.args.value_paths.empty()) return job.write(job.chain.sort(keys, order).keys);
  const auto sorted = job.chain.sort(keys, order, positions_of(keys));
  if (job.args.positions) return job.write(sorted.keys, sorted.payload);
  const Numbers values = read_numbers(job.args.value_paths.front());
  values.expect_one_for_each(input.name, keys.size);
  job.write(sorted.keys, job.chain.gather(job.chain.put(values.array), sorted.payload));
}

void run_length(const ArrayJob& job) {
  const Numbers input = job.read();
  const auto runs = job.chain.run_length(job.chain.put(input.array));
  job.write(runs.values, runs.lengths);
}

template <Reduction kReduction>
void reduce_to(const ArrayJob& job) {
  reduce(job, kReduction);
}

void fwht(const ArrayJob& job) {
  auto input = std::make_unique<Input>(job.args.paths.front());
  const std::string name = input->name();
  const auto reader = open_reader(std::move(input), {.options = job.args.read, .max_dims = kMaxWidth});
  std::vector<float> batch;
  std::uint32_t width = 0;
  const auto transform_batch = [&] {
    const backend::Chain::Scope scope{job.chain};
    const auto scale = static_cast<float>(job.args.normalize ? 1 / std::sqrt(width) : 1);
    Array rows = kernels::array_of(batch);
    if (rows.size != 0) rows = job.chain.view(job.chain.walsh_hadamard(job.chain.put(rows), width, scale));
    job.output.results().write_rows(rows, width);
    batch.clear();
    job.control.advance(0);
  };
  while (const auto chunk = reader->next()) {
    if (!chunk->bad.empty()) {
      throw data_error(chunk->place(name, chunk->bad[0].index) + " " + chunk->bad[0].reason);
    }
    const RowBlock values = first_values(chunk->values, job.args.read.prefix, name);
    width = values.dims;
    if (!std::has_single_bit(width)) {
      throw data_error(fmt::format("{}: found rows of {} values, but expected a power of two", name, width),
                       fmt::format("pad them with zeros to {}", std::bit_ceil(width)));
    }
    for (std::uint64_t row = 0; row < values.rows; ++row) {
      read_row(values, row, &*batch.insert(batch.end(), width, 0));
    }
    if (batch.size() >= kBatchValues) transform_batch();
  }
  transform_batch();
}

constexpr auto kOperations = std::to_array<std::pair<std::string_view, void (*)(const ArrayJob&)>>({
    {"mask", mask},
    {"compact", compact},
    {"scan", scan},
    {"sort", sort},
    {"run-length", run_length},
    {"histogram", histogram},
    {"sum", reduce_to<Reduction::kSum>},
    {"min", reduce_to<Reduction::kMin>},
    {"max", reduce_to<Reduction::kMax>},
    {"argmin", reduce_to<Reduction::kArgMin>},
    {"argmax", reduce_to<Reduction::kArgMax>},
    {"join", join},
    {"fwht", fwht},
});

}  // namespace
}  // namespace hrxdb::arrays

std::string hrxdb::run_array_operation(std::string_view name, const ArrayOptions& options,
                                       const JobControl& control) {
  using arrays::kOperations;
  if (options.paths.empty()) throw usage_error("no files were named");
  std::string stats;
  if (name == "topk") {
    arrays::write_top_k(options, control);
    return stats;
  }
  const auto* operation = std::ranges::find(kOperations, name, &decltype(kOperations)::value_type::first);
  if (operation == kOperations.end())
    throw usage_error(fmt::format("there is no operation named '{}'", name));
  arrays::ArrayOutput output{options.output.path, options.keys_path, options.output.format};
  PrimitivesPlacement placed = place_primitives(options.device);
  const auto chain = control.share(backend::Chain{std::move(placed.primitives)});
  operation->second({name, options, control, output, placed.device, *chain, stats});
  output.finish();
  return stats;
}
