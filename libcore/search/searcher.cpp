#include "hrxdb/searcher.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "base/stopwatch.h"
#include "kernels/contract/exact_score.h"
#include "search/placement.h"
#include "search/searcher_impl.h"
#include "store/corpus_impl.h"

namespace hrxdb {
namespace {

// What the queries of a preferred batch may take, and as much again their hits.
constexpr std::size_t kBatchBytes = 32 << 20;
constexpr std::size_t kCheckTaskValues = 1 << 18;

std::size_t count_queries(std::span<const float> queries, const Corpus& corpus) {
  if (queries.empty()) return 0;
  if (corpus.dims() == 0 || queries.size() % corpus.dims() != 0) {
    throw usage_error(fmt::format("the queries have {} values in all, but each row of {} has {}",
                                  queries.size(), corpus.name(), corpus.dims()));
  }
  return queries.size() / corpus.dims();
}

std::uint64_t clamp_k(std::uint64_t k, const Corpus& corpus) {
  if (k == 0) throw usage_error("k is 0, but at least 1 is expected");
  return std::min(k, corpus.rows());
}

// Why the query can have no answer, or an empty string.
std::string query_problem(std::span<const float> query, Metric metric) {
  // Without an early exit these loops vectorise, and nearly every query is read to its end anyway.
  unsigned bad_values = 0;
  unsigned nonzero_values = 0;
  for (const float value : query) {
    bad_values += std::fabs(value) <= kernels::kLargestFloat ? 0 : 1;
    nonzero_values += value != 0 ? 1 : 0;
  }
  if (bad_values > 0) {
    const auto bad = std::ranges::find_if(query, [](float value) { return !std::isfinite(value); });
    return fmt::format("query has {} at index {}, but values must be finite",
                       std::isnan(*bad) ? "NaN" : "infinity", bad - query.begin());
  }
  if (nonzero_values == 0 && kernels::is_cosine(metric)) return "query is all zeros, so it has no cosine";
  return {};
}

std::string overflow_problem(std::uint64_t row, Metric metric) {
  return fmt::format("the {} score of row {} is too large for FP32", name_of(metric), row);
}

// The batch of those queries that can be answered, whose places go to impl.good_queries.
// error_of(query) is where a query's problem is kept.
template <typename ErrorOf>
backend::Batch good_batch(Searcher::Impl& impl, std::span<const float> queries, const SearchOptions& options,
                          const ErrorOf& error_of) {
  const std::size_t count = count_queries(queries, impl.corpus);
  const auto values_of = [&, dims = impl.corpus.dims()](std::size_t query) {
    return queries.subspan(query * dims, dims);
  };
  impl.stats.queries += count;
  impl.good_queries.clear();
  const std::size_t per_task = kCheckTaskValues / std::max(impl.corpus.dims(), 1U);
  impl.pool->for_each(kernels::ceil_div(count, per_task), [&](std::size_t task, unsigned) {
    for (std::size_t query = task * per_task; query < std::min(count, (task + 1) * per_task); ++query) {
      error_of(query) = query_problem(values_of(query), options.metric);
    }
  });
  for (std::size_t query = 0; query < count; ++query) {
    if (error_of(query).empty()) impl.good_queries.push_back(query);
  }

  backend::Batch batch{queries.data(), impl.good_queries.size(), options.metric, 1, options.excluded,
                       options.rows};
  if (batch.count < count) {
    impl.good_values.clear();
    for (const std::size_t query : impl.good_queries) {
      impl.good_values.insert(impl.good_values.end(), values_of(query).begin(), values_of(query).end());
    }
    batch.queries = impl.good_values.data();
  }
  return batch;
}

std::string count_rows(std::uint64_t count) { return fmt::format("{} row{}", count, count == 1 ? "" : "s"); }

void act_on_census(Searcher::Impl& impl, Metric metric) {
  const backend::Census census = impl.engine->census();
  const Corpus::Impl& corpus = impl.corpus.impl();
  if (census.bad_rows > 0 && !corpus.skip_bad) {
    throw data_error(corpus.place(census.first_bad_row) + " holds NaN or infinity, but values must be finite",
                     "--skip-bad leaves such rows out of the search");
  }
  if (census.bad_rows > 0 && !std::exchange(impl.warned_of_bad_rows, true)) {
    warn(impl.warn, fmt::format("skipped {} with bad values; the first is {}", count_rows(census.bad_rows),
                                corpus.place(census.first_bad_row)));
  }
  if (census.zero_rows > 0 && kernels::is_cosine(metric) && !std::exchange(impl.warned_of_zero_rows, true)) {
    warn(impl.warn, fmt::format("{}: {} of all zeros cannot match, as a zero vector has no cosine",
                                corpus.name, count_rows(census.zero_rows)));
  }
}

}  // namespace

Searcher searcher_around(Corpus corpus, Placement placement, const DeviceOptions& options) {
  WarningHandler handler = options.warn ? options.warn : corpus.impl().warn;
  auto impl = std::make_unique<Searcher::Impl>(Searcher::Impl{std::move(corpus), std::move(handler),
                                                              std::move(placement.engine),
                                                              std::make_unique<ThreadPool>(options.threads)});
  impl->stats.device = std::move(placement.device);
  return Searcher{std::move(impl)};
}

Searcher::Searcher(Corpus corpus, const DeviceOptions& options)
    : Searcher{std::move(corpus), RowRange{}, options} {}

Searcher::Searcher(Corpus corpus, RowRange rows, const DeviceOptions& options) {
  const Stopwatch watch;
  Placement placement = place(corpus, rows, options);
  *this = searcher_around(std::move(corpus), std::move(placement), options);
  impl_->stats.seconds["start"] = watch.seconds();
}

Searcher::Searcher(std::unique_ptr<Impl> impl) : impl_{std::move(impl)} {}

Searcher::Searcher(Searcher&&) noexcept = default;
Searcher& Searcher::operator=(Searcher&&) noexcept = default;
Searcher::~Searcher() = default;

void Searcher::reserve(std::size_t query_count, std::uint64_t k) {
  k = clamp_k(k, corpus());
  impl_->good_queries.reserve(query_count);
  impl_->hit_counts.reserve(query_count);
  if (impl_->engine && query_count > 0) impl_->engine->reserve(query_count, k);
}

void Searcher::search(std::span<const float> queries, const SearchOptions& options, Results& results) {
  const std::uint64_t k = clamp_k(options.k, corpus());
  std::vector<Results::List>& lists = results.lists_;
  lists.assign(count_queries(queries, corpus()), {});
  backend::Batch batch = good_batch(*impl_, queries, options,
                                    [&](std::size_t query) -> std::string& { return lists[query].error; });
  if (batch.count == 0 || !impl_->engine) return;

  batch.k = k;
  results.hits_.resize(batch.count * k);
  impl_->hit_counts.resize(batch.count);
  impl_->engine->search(batch, {results.hits_, impl_->hit_counts});
  act_on_census(*impl_, options.metric);

  for (std::size_t i = 0; i < batch.count; ++i) {
    Results::List& list = lists[impl_->good_queries[i]];
    const std::span hits = std::span{results.hits_}.subspan(i * k, impl_->hit_counts[i]);
    // The hits are in order, so an infinite score is at one end.
    const auto is_infinite = [](const Hit& hit) { return std::isinf(hit.score); };
    const bool overflows = !hits.empty() && (is_infinite(hits.front()) || is_infinite(hits.back()));
    const auto overflow = overflows ? std::ranges::find_if(hits, is_infinite) : hits.end();
    if (overflow == hits.end()) {
      list = {i * k, hits.size()};
    } else {
      list.error = overflow_problem(overflow->row, options.metric);
    }
  }
}

std::vector<std::string> Searcher::score_all(std::span<const float> queries, const SearchOptions& options,
                                             std::span<float> scores) {
  const std::uint64_t rows = corpus().rows();
  std::vector<std::string> errors(count_queries(queries, corpus()));
  if (scores.size() != errors.size() * rows) {
    throw usage_error(fmt::format("there is room for {} scores, but {} queries of {} rows make {}",
                                  scores.size(), errors.size(), rows, errors.size() * rows));
  }
  const backend::Batch batch =
      good_batch(*impl_, queries, options, [&](std::size_t query) -> std::string& { return errors[query]; });
  if (batch.count > 0 && impl_->engine) {
    impl_->engine->score_all(batch, scores.first(batch.count * rows));
    act_on_census(*impl_, options.metric);
  }

  // The good queries' scores lie together at the start. Going backwards, they move apart safely.
  const auto scores_of = [&](std::size_t query) { return scores.subspan(query * rows, rows); };
  for (std::size_t i = batch.count; i-- > 0;) {
    const std::size_t query = impl_->good_queries[i];
    const std::span line = scores_of(query);
    if (query != i) std::ranges::copy(scores_of(i), line.begin());
    const auto overflow = std::ranges::find_if(line, [](float score) { return std::isinf(score); });
    if (overflow != line.end()) errors[query] = overflow_problem(overflow - line.begin(), options.metric);
  }
  for (std::size_t query = 0; query < errors.size(); ++query) {
    if (!errors[query].empty()) std::ranges::fill(scores_of(query), NAN);
  }
  return errors;
}

void Searcher::gather(std::span<const std::uint64_t> rows, std::span<float> values) {
  if (values.size() != rows.size() * corpus().dims()) {
    throw usage_error(fmt::format("there is room for {} values, but {} of {} have {}", values.size(),
                                  count_rows(rows.size()), corpus().name(), rows.size() * corpus().dims()));
  }
  if (rows.empty()) return;
  if (const std::uint64_t last = std::ranges::max(rows); last >= corpus().rows()) {
    throw data_error(
        fmt::format("row {} is out of range: {} has {}", last, corpus().name(), count_rows(corpus().rows())));
  }
  impl_->engine->gather(rows, values);
}

std::size_t Searcher::preferred_batch(std::uint64_t k) const {
  const std::size_t query_bytes =
      std::max({clamp_k(k, corpus()) * sizeof(Hit), corpus().dims() * sizeof(float), sizeof(Results::List)});
  const std::size_t affordable = std::max<std::size_t>(kBatchBytes / query_bytes, 1);
  return impl_->engine ? std::min(affordable, impl_->engine->preferred_batch()) : affordable;
}

const Corpus& Searcher::corpus() const { return impl_->corpus; }

SearchStats Searcher::stats() const {
  SearchStats stats = impl_->stats;
  if (impl_->engine) impl_->engine->report(stats);
  return stats;
}

}  // namespace hrxdb
