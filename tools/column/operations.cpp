#include "column/operations.h"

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
#include "cli/allowed.h"
#include "column/job.h"
#include "formats/format.h"
#include "jobs/top_k.h"
#include "search/placement.h"

namespace hrxdb::column {
namespace {

using kernels::Comparison;
using kernels::Number;
using kernels::Predicate;
using kernels::Reduction;
using kernels::Scalar;

constexpr std::uint32_t kMaxWidth = 1U << 30;
constexpr std::uint64_t kBatchValues = 1U << 22;

const std::uint64_t* mask_by_tests(const Job& job, const Array& values) {
  Predicate all;
  for (const Test& test : job.args.tests) {
    const Predicate one = predicate_for(values.type, test);
    all = {std::max(all.low, one.low), std::min(all.high, one.high), one.negated};
  }
  return job.chain.mask(values, all);
}

void mask(const Job& job) {
  const Numbers input = job.read();
  const std::uint64_t* words = mask_by_tests(job, job.chain.put(input.array));
  const Array on_host = job.chain.view({words, Scalar::kU64, kernels::mask_words(input.array.size)});
  job.output.results().write_flags(on_host, input.array.size);
}

void compact(const Job& job) {
  const Numbers input = job.read();
  const Array values = job.chain.put(input.array);
  const Array kept = job.args.positions ? positions_of(values) : values;
  if (job.args.mask_path.empty()) return job.write(job.chain.compact(kept, mask_by_tests(job, values)));
  const Numbers flags = read_numbers(job.args.mask_path);
  flags.expect_one_for_each(input.name, values.size);
  const Predicate is_set = predicate_for(flags.array.type, {Comparison::kNotEqual, 0});
  job.write(job.chain.compact(kept, job.chain.mask(job.chain.put(flags.array), is_set)));
}

void scan(const Job& job) {
  const Numbers input = job.read();
  input.expect_integers("scan");
  Numbers summed = input;
  if (job.args.exclusive && summed.array.size > 0) --summed.array.size;  // The last value is in no sum.
  summed.expect_sums_fit(true);
  std::vector<std::uint64_t> wide(input.array.size);
  for (std::size_t i = 0; i < wide.size(); ++i) wide[i] = input.array.integer(i);
  const Array values = job.chain.put(Array{wide.data(), sum_type(input.array.type), wide.size()});
  job.write(
      job.chain.scan(values, job.args.exclusive ? kernels::Scan::kExclusive : kernels::Scan::kInclusive));
}

void check_key_bits(const Job& job, const Numbers& input, const Array& keys) {
  input.expect_integers("--key-bits");
  const Number bound = std::ldexp(Number{1}, static_cast<int>(job.args.key_bits));
  const std::uint64_t outside =
      job.count_passing(keys, predicate_for(keys.type, {Comparison::kLess, 0})) +
      job.count_passing(keys, predicate_for(keys.type, {Comparison::kGreaterOrEqual, bound}));
  if (outside == 0) return;
  throw data_error(
      fmt::format("{}: {} of the keys are not from 0 to 2^{} - 1", input.name, outside, job.args.key_bits),
      "raise --key-bits, or leave it out");
}

void sort(const Job& job) {
  const Numbers input = job.read();
  const Array keys = job.chain.put(input.array);
  if (job.tool.given("--key-bits")) check_key_bits(job, input, keys);
  const backend::SortOrder order{job.args.key_bits, job.args.descending};
  if (!job.args.positions && job.args.value_paths.empty()) return job.write(job.chain.sort(keys, order).keys);
  const auto sorted = job.chain.sort(keys, order, positions_of(keys));
  if (job.args.positions) return job.write(sorted.keys, sorted.payload);
  const Numbers values = read_numbers(job.args.value_paths.front());
  values.expect_one_for_each(input.name, keys.size);
  job.write(sorted.keys, job.chain.gather(job.chain.put(values.array), sorted.payload));
}

void run_length(const Job& job) {
  const Numbers input = job.read();
  const auto runs = job.chain.run_length(job.chain.put(input.array));
  job.write(runs.values, runs.lengths);
}

template <Reduction kReduction>
void reduce_to(const Job& job) {
  reduce(job, kReduction);
}

void fwht(const Job& job) {
  auto input = std::make_unique<Input>(job.args.paths().front());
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
  };
  while (const auto chunk = reader->next()) {
    if (!chunk->bad.empty()) {
      throw data_error(chunk->place(name, chunk->bad[0].index) + " " + chunk->bad[0].reason);
    }
    width = chunk->values.dims;
    if (!std::has_single_bit(width)) {
      throw data_error(fmt::format("{}: found rows of {} values, but expected a power of two", name, width),
                       fmt::format("pad them with zeros to {}", std::bit_ceil(width)));
    }
    for (std::uint64_t row = 0; row < chunk->values.rows; ++row) {
      read_row(chunk->values, row, &*batch.insert(batch.end(), width, 0));
    }
    if (batch.size() >= kBatchValues) transform_batch();
  }
  transform_batch();
}

void top_k(cli::Tool& tool, const Args& args) {
  jobs::TopKOptions options{args.paths().front(), args.read, args.k, args.output};
  options.output.threads = args.device.threads;
  check_result_options(options.output, options.k);
  jobs::write_top_k(options, *tool.keep<SelectorPlacement>(place_selector(args.device)).selector);
}

template <void (*kOperation)(const Job&)>
void on_chain(cli::Tool& tool, const Args& args) {
  Output output{args.output.path, args.keys_path, args.output.format};
  PrimitivesPlacement placed = place_primitives(args.device);
  kOperation({tool, args, output, placed.device, tool.keep<backend::Chain>(std::move(placed.primitives))});
  output.finish();
}

struct Operation {
  std::string_view name;
  void (*run)(cli::Tool&, const Args&);
  std::string_view options;  // Besides those that all take.
};

constexpr std::string_view kByKey = "--by --keys-out";
constexpr std::array kOperations{
    Operation{"mask", on_chain<mask>, "--eq --ne --lt --le --gt --ge"},
    Operation{"compact", on_chain<compact>, "--eq --ne --lt --le --gt --ge --mask --positions"},
    Operation{"scan", on_chain<scan>, "--exclusive"},
    Operation{"sort", on_chain<sort>, "--descending --key-bits --values --positions --keys-out"},
    Operation{"run-length", on_chain<run_length>, "--keys-out"},
    Operation{"histogram", on_chain<histogram>, "--bins --edges --keys-out"},
    Operation{"sum", on_chain<reduce_to<Reduction::kSum>>, kByKey},
    Operation{"min", on_chain<reduce_to<Reduction::kMin>>, kByKey},
    Operation{"max", on_chain<reduce_to<Reduction::kMax>>, kByKey},
    Operation{"argmin", on_chain<reduce_to<Reduction::kArgMin>>, kByKey},
    Operation{"argmax", on_chain<reduce_to<Reduction::kArgMax>>, kByKey},
    Operation{"join", on_chain<join>, "--right --values --first-row --capacity --stats --keys-out"},
    Operation{"fwht", on_chain<fwht>,
              "--normalize --header --dims --dtype --input-format --vector-field --id-field"},
    Operation{"topk", top_k,
              "-k --header --dims --dtype --input-format --vector-field --id-field --schedule --scores-out "
              "--run-name"},
};

const Operation& find_operation(const std::string& name) {
  for (const Operation& operation : kOperations) {
    if (operation.name == name) return operation;
  }
  throw usage_error("there is no operation named '" + name + "'",
                    fmt::format("choose from {}", fmt::join(operation_names(), ", ")));
}

}  // namespace

std::vector<std::string> operation_names() {
  std::vector<std::string> names(kOperations.size());
  std::ranges::transform(kOperations, names.begin(), &Operation::name);
  return names;
}

void run_operation(cli::Tool& tool, const Args& args) {
  const Operation& operation = find_operation(args.operands.front());
  cli::allow_only(tool, operation.name,
                  fmt::format("{} --device --threads --output --format", operation.options));
  args.check(tool);
  operation.run(tool, args);
}

}  // namespace hrxdb::column
