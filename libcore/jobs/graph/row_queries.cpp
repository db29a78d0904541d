// Gathers batches of rows in the background, and tells harmless errors of a row from fatal ones.
#include "jobs/graph/row_queries.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/errors.h"
#include "kernels/contract/exact_score.h"
#include "search/searcher_impl.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kValuesPerTask = 1 << 17;
// The longest range of a batch. It counts excluded rows too, as jobs keep state for each row of the range.
constexpr std::uint64_t kMostBatchRows = 1 << 18;
constexpr std::uint64_t kFixedBatchRows = 1 << 13;
constexpr std::uint64_t kFixedBatchValues = 1 << 23;

// Gathering gets a quarter of the threads, because it starts together with a search, which is more urgent.
unsigned gathering_threads(unsigned threads) { return kernels::ceil_div(threads_for(threads), 4U); }

}  // namespace

void RowQueries::gather(const Job& job, const Parallel& parallel, QueryParts parts) {
  const Corpus& corpus = job.corpus;
  const std::size_t dims = corpus.dims();
  values.resize(parts.values ? rows.size() * dims : 0);
  rules.resize(parts.rules ? rows.size() : 0);
  if (!parts.values && !parts.rules) return;

  parallel.for_each_slice(rows.size(), kValuesPerTask / dims, [&](Slice slice, unsigned /*thread*/) {
    if (parts.values) {
      corpus.gather(std::span{rows}.subspan(slice.begin, slice.size()),
                    std::span{values}.subspan(slice.begin * dims, slice.size() * dims));
    }
    for (std::size_t query = slice.begin; parts.rules && query < slice.end; ++query) {
      const auto id = job.given.exclude_query_id ? corpus.id(rows[query]) : std::nullopt;
      if (id) {
        rules[query].excluded_rows = corpus.rows_of(*id);
      } else {
        rules[query].excluded_rows.assign(1, rows[query]);
      }
    }
  });
}

backend::Batch RowQueries::batch_for(const backend::Engine& engine, const Job& job,
                                     const Parallel& parallel) {
  gather(job, parallel, {.values = !engine.takes_rows(), .rules = false});
  return {.queries = values.data(),
          .count = rows.size(),
          .metric = job.options.metric,
          .query_rows = engine.takes_rows() ? rows.data() : nullptr};
}

void RowQueries::erase_if(const std::function<bool(std::uint64_t row)>& unwanted) {
  if (rows.empty()) return;
  const std::size_t dims = values.size() / rows.size();
  std::size_t kept = 0;
  for (std::size_t query = 0; query < rows.size(); ++query) {
    if (unwanted(rows[query])) continue;
    if (kept < query) {
      rows[kept] = rows[query];
      std::copy_n(&values[query * dims], dims, &values[kept * dims]);
      if (!rules.empty()) rules[kept] = std::move(rules[query]);
    }
    ++kept;
  }
  rows.resize(kept);
  values.resize(kept * dims);
  rules.resize(std::min(rules.size(), kept));
}

RowQueries RowQueries::only(std::size_t query) const {
  const std::size_t dims = values.size() / rows.size();
  const std::span own = std::span{values}.subspan(query * dims, dims);
  return {{rows[query]}, {own.begin(), own.end()}, {rules[query]}};
}

void RowQueries::search(Job& job, const SearchOptions& options, Results& results) const {
  job.searcher().search(values, rules, options, results);
  require_answers(job, rows, results);
}

bool cannot_match(const Job& job, std::uint64_t row) {
  const Corpus& corpus = job.corpus;
  std::vector<float> values(corpus.dims());
  corpus.gather({&row, 1}, values);
  if (all_finite(values)) {
    return kernels::is_cosine(job.options.metric) &&
           std::ranges::all_of(values, [](float value) { return value == 0; });
  }
  if (corpus.impl().skip_bad) return true;
  throw corpus.impl().bad_row_error(row);
}

void require_answers(const Job& job, std::span<const std::uint64_t> rows, const Results& results) {
  for (std::size_t query = 0; query < results.size(); ++query) {
    const std::uint64_t row = rows[results.first_query() + query];
    if (!results.error(query).empty() && !cannot_match(job, row)) {
      throw data_error(job.corpus.impl().place(row) + ": " + results.error(query));
    }
  }
}

std::size_t batch_rows(const Job& job, const backend::Engine& engine, std::uint64_t k) {
  if (!engine.takes_rows()) return job.searcher().preferred_batch(k);
  return std::clamp<std::size_t>(engine.batch_bytes() / sizeof(Hit) / k, 1, engine.preferred_batch());
}

std::uint64_t fixed_batch(const Job& job) {
  if (!job.searcher().impl().is_approximate) return 0;
  return std::min(kFixedBatchRows, kFixedBatchValues / std::max(job.corpus.dims(), 1U));
}

RowBatches::RowBatches(Job& job, RowRange rows, std::uint64_t fixed, RowSet settled, QueryParts parts)
    : job_{job},
      left_{rows},
      fixed_{fixed},
      settled_{std::move(settled)},
      parts_{parts},
      parallel_{gathering_threads(job.given.device.threads)} {}

RowBatches::RowBatch* RowBatches::next(std::size_t limit) {
  if (started_ == 0) start_gathering(limit);
  gathering_.wait();
  RowBatch& ready = batches_[(started_ - 1) % 2];
  if (ready.range.empty()) return nullptr;
  start_gathering(limit);
  return &ready;
}

void RowBatches::start_gathering(std::size_t limit) {
  gathering_.start([this, limit, &batch = batches_[started_++ % 2]] {
    const ScopedTimer timer{job_.reading_seconds};
    const std::uint64_t begin = left_.begin;
    const std::uint64_t cut = fixed_ != 0 ? kernels::round_up(begin + 1, fixed_) : begin + kMostBatchRows;
    std::vector<std::uint64_t>& rows = batch.queries.rows;
    rows.clear();
    for (; left_.begin < std::min(cut, left_.end) && (fixed_ != 0 || rows.size() < limit); ++left_.begin) {
      if (!settled_.contains(left_.begin) && !job_.options.excluded.contains(left_.begin))
        rows.push_back(left_.begin);
    }
    batch.range = {begin, left_.begin};
    if (!batch.range.empty()) batch.queries.gather(job_, parallel_, parts_);
  });
}

void PageStage::start(const RowQueries& queries, Results& page, Work work) {
  stage_.wait();
  std::swap(page, page_);
  const std::span own = std::span{queries.rows}.subspan(page_.first_query(), page_.size());
  rows_.assign(own.begin(), own.end());
  stage_.start([this, work = std::move(work)] { work(rows_, page_); });
}

}  // namespace hrxdb::jobs
