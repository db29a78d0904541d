// The array operations that summarise a column: histograms and reductions.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "jobs/arrays/array_job.h"

namespace hrxdb::arrays {
namespace {

using kernels::Comparison;
using kernels::Number;
using kernels::Predicate;
using kernels::Reduction;
using kernels::Scalar;

std::uint32_t bins_up_to_greatest(const ArrayJob& job, const Numbers& input, const Array& values) {
  if (values.size == 0) return 0;
  const std::uint64_t rank =
      job.chain.fetch<std::uint64_t>(job.chain.reduce(Reduction::kMax, values)).front();
  const Number greatest = number_of_rank(rank, values.type);
  if (greatest < kMaxHistogramBins) return static_cast<std::uint32_t>(std::max<Number>(greatest + 1, 0));
  throw data_error(fmt::format("{}: a value is too large to have a bin of its own", input.name),
                   "give `edges`, or pipe sort into run-length");
}

// Converts bin edges to ranks (order-preserving integer keys). Edges above the type's largest value are left
// out.
std::vector<std::uint64_t> edge_ranks(const std::vector<Number>& edges, Scalar type) {
  std::vector<std::uint64_t> ranks;
  for (const Number edge : edges) {
    const Predicate reaching = rounded_predicate(type, Comparison::kGreaterOrEqual, edge);
    if (reaching.low <= reaching.high) ranks.push_back(reaching.low);
  }
  return ranks;
}

std::vector<std::uint64_t> count_between_edges(const ArrayJob& job, const Array& values) {
  const std::vector<std::uint64_t> ranks = edge_ranks(job.args.edges, values.type);
  std::vector<std::uint64_t> counts;
  if (!ranks.empty()) {
    const kernels::Bins bins{static_cast<std::uint32_t>(ranks.size() - 1), job.chain.put_words(ranks)};
    counts = job.chain.fetch<std::uint64_t>(job.chain.histogram(values, bins));
    if (ranks.size() < job.args.edges.size()) {
      counts.push_back(job.count_passing(values, {.low = ranks.back()}));
    }
  }
  counts.resize(job.args.edges.size() - 1);
  return counts;
}

template <typename Low>
void write_bins(const ArrayJob& job, const Numbers& input, const std::vector<Low>& lows,
                const std::vector<std::uint64_t>& counts) {
  if (const std::uint64_t outside = input.array.size - std::reduce(counts.begin(), counts.end());
      outside != 0) {
    warn(job.control.warn, fmt::format("{}: no bin takes {} of the values", input.name, outside));
  }
  job.output.write(kernels::array_of(lows), kernels::array_of(counts));
}

// Decodes the raw 64-bit results of a reduction into numbers of the right type.
Numbers interpret(Reduction reduction, Scalar type, std::vector<std::uint64_t> results) {
  if (reduction == Reduction::kSum) return Numbers::holding({}, std::move(results), sum_type(type));
  if (finds_position(reduction)) return Numbers::holding({}, std::move(results), Scalar::kU64);
  return with_word(type, [&]<typename Word>(Word) {
    std::vector<Word> words(results.size());
    for (std::size_t i = 0; i < words.size(); ++i) {
      words[i] = bits_of_rank(static_cast<Word>(results[i]), type);
    }
    return Numbers::holding({}, std::move(words), type);
  });
}

void reduce_by_key(const ArrayJob& job, Reduction reduction, const Numbers& input) {
  const Numbers keys = read_numbers(job.args.by_path);
  keys.expect_one_for_each(input.name, input.array.size);
  if (reduction == Reduction::kSum) input.expect_sums_fit(false, &keys);
  backend::Chain& chain = job.chain;
  const auto sorted = chain.sort(chain.put(keys.array), {}, positions_of(keys.array));
  const auto runs = chain.run_length(sorted.keys);
  const Array grouped = chain.gather(chain.put(input.array), sorted.payload);
  auto results = chain.fetch<std::uint64_t>(chain.reduce(reduction, grouped, runs));
  if (finds_position(reduction)) {
    const Array order = chain.view(sorted.payload);
    for (std::uint64_t& position : results) position = order.integer(position);
  }
  job.output.write(chain.view(runs.values), interpret(reduction, input.array.type, std::move(results)).array);
}

}  // namespace

void histogram(const ArrayJob& job) {
  const Numbers input = job.read();
  const Array values = job.chain.put(input.array);
  if (const auto& edges = job.args.edges; !edges.empty()) {
    return write_bins(job, input, std::vector<double>(edges.begin(), edges.end() - 1),
                      count_between_edges(job, values));
  }
  input.expect_integers("histogram without `edges`");
  const std::uint32_t count = job.args.bins != 0 ? job.args.bins : bins_up_to_greatest(job, input, values);
  std::vector<std::uint32_t> bins(count);
  std::iota(bins.begin(), bins.end(), 0);
  write_bins(job, input, bins, job.chain.fetch<std::uint64_t>(job.chain.histogram(values, {count})));
}

void reduce(const ArrayJob& job, Reduction reduction) {
  const Numbers input = job.read();
  if (reduction == Reduction::kSum) input.expect_integers("sum");
  if (!job.args.by_path.empty()) return reduce_by_key(job, reduction, input);
  if (reduction == Reduction::kSum) input.expect_sums_fit(false);
  if (reduction != Reduction::kSum && input.array.size == 0) {
    throw data_error(fmt::format("{}: found no values, but {} needs one", input.name, job.name));
  }
  const auto result = job.chain.fetch<std::uint64_t>(job.chain.reduce(reduction, job.chain.put(input.array)));
  job.output.results().write_column(interpret(reduction, input.array.type, result).array);
}

}  // namespace hrxdb::arrays
