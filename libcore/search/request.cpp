// Validates search options, query values and per-query rules, and words their errors.
#include "search/request.h"

#include <fmt/format.h>

#include <bit>
#include <cmath>

#include "base/errors.h"
#include "base/names.h"
#include "base/text.h"
#include "formats/documents.h"
#include "kernels/contract/exact_score.h"
#include "store/corpus_impl.h"

namespace hrxdb {
namespace {

// Up to this k, counting the excluded rows to shorten the lists is not worth the time.
constexpr std::uint64_t kShallowK = 1024;

constexpr const char* kZeroK = "k is 0, but at least 1 is expected";
constexpr const char* kNanBound = "a bound on the score is NaN, but a number is expected";

std::size_t count_queries(std::span<const float> queries, const Corpus& corpus) {
  if (queries.empty()) return 0;
  if (corpus.dims() == 0 || queries.size() % corpus.dims() != 0) {
    throw usage_error(fmt::format("the queries have {} values in all, but each row of {} has {}",
                                  queries.size(), corpus.name(), corpus.dims()));
  }
  return queries.size() / corpus.dims();
}

// Sets `starts` as in Batch, or empties it if there are no lengths. Returns the number of queries.
std::size_t find_starts(std::span<const float> queries, std::span<const std::uint32_t> lengths,
                        const Corpus& corpus, std::vector<std::size_t>& starts) {
  const std::size_t vectors = count_queries(queries, corpus);
  starts.clear();
  if (lengths.empty()) return vectors;
  starts.push_back(0);
  for (const std::uint32_t length : lengths) starts.push_back(starts.back() + length);
  if (starts.back() == vectors) return lengths.size();
  throw usage_error(fmt::format("the lengths of the queries add up to {}, but there are {} vectors",
                                starts.back(), vectors));
}

std::string length_problem(std::size_t length, Metric metric) {
  if (length == 0) return std::string{"query "} + kNoVectorsProblem;
  if (length > 1 && metric != Metric::kMaxSim) return "query " + several_vectors_problem(length);
  return length > kMaxVectors ? "query " + too_many_vectors_problem(length) : "";
}

// Throws unless the metric is MaxSim exactly if the rows are documents.
void check_documents(Metric metric, const Corpus& corpus) {
  if (corpus.rows() == 0 || corpus.has_documents() == (metric == Metric::kMaxSim)) return;
  if (!corpus.has_documents()) {
    throw usage_error(corpus.name() + " has one vector in each row, but the maxsim metric takes documents",
                      "open it with `documents` or `lengths`");
  }
  const auto length_of = [&](std::uint64_t row) {
    const Segment& segment = corpus.impl().segment_of(row);
    return segment.documents.ranges[row - segment.first_row].size();
  };
  std::uint64_t row = 0;
  while (row + 1 < corpus.rows() && length_of(row) <= 1) ++row;
  throw usage_error(fmt::format("{} is a document of {}, but the {} metric takes plain vectors",
                                corpus.impl().place(row), counted(length_of(row), "vector"), name_of(metric)),
                    "documents are searched with `metric` maxsim");
}

// Tools disagree on how packed bits map between signed and unsigned bytes, so a query must use the corpus's
// own range.
std::string bytes_problem(std::span<const float> query, DType dtype) {
  const float least = dtype == DType::kI8 ? -128 : 0;
  const auto bad = std::ranges::find_if_not(query, [least](float value) {
    return value >= least && value <= least + 255 && static_cast<float>(static_cast<int>(value)) == value;
  });
  if (bad == query.end()) return {};
  return fmt::format("query has {} at index {}, but the bytes of packed bits are whole numbers from {} to {}",
                     *bad, bad - query.begin(), least, least + 255);
}

std::string numbers_problem(std::span<const float> query, Metric metric) {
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

std::string list_problem(std::span<const std::uint64_t> rows, std::uint64_t corpus_rows) {
  const auto bad = std::ranges::find_if(rows, [&](std::uint64_t row) { return row >= corpus_rows; });
  if (bad == rows.end()) return {};
  return fmt::format("query names row {}, but the corpus has {} rows", *bad, corpus_rows);
}

std::string rules_problem(const QueryRules& rules, std::uint64_t corpus_rows) {
  if (rules.k == 0U) return kZeroK;
  if (std::isnan(rules.min_score.value_or(0)) || std::isnan(rules.max_score.value_or(0))) return kNanBound;
  std::string problem = list_problem(rules.excluded_rows, corpus_rows);
  if (problem.empty() && rules.only_rows) problem = list_problem(*rules.only_rows, corpus_rows);
  return problem;
}

// A lower bound on how many of the set's rows are in the range. It counts only whole 64-bit words.
std::uint64_t count_within(const RowSet& set, RowRange range) {
  if (!set.bitmap()) return 0;
  const RowSet::Bitmap& words = *set.bitmap();
  const std::size_t end = std::min<std::size_t>(range.end / 64, words.size());
  std::uint64_t count = 0;
  for (std::size_t i = kernels::ceil_div<std::uint64_t>(range.begin, 64); i < end; ++i) {
    count += std::popcount(words[i]);
  }
  return count;
}

}  // namespace

void check_k(std::uint64_t k) {
  if (k == 0) throw usage_error(kZeroK);
}

void check_bounds(ScoreBounds bounds) {
  if (std::isnan(bounds.min) || std::isnan(bounds.max)) throw usage_error(kNanBound);
}

void check_options(const SearchOptions& options, const Corpus& corpus) {
  check_k(options.k);
  check_bounds(options.bounds);
  check_documents(options.metric, corpus);
  if (options.metric == Metric::kHamming && corpus.rows() > 0 && value_bytes(corpus.dtype()) != 1) {
    throw usage_error(
        fmt::format("{} holds {} values, but the hamming metric takes packed bits, all u8 or all i8",
                    corpus.name(), name_of(corpus.dtype())),
        "save the rows as numpy.packbits writes them; for floats, see hrxdb-index `type` binary");
  }
  if (options.groups && options.groups->size() != corpus.rows()) {
    throw usage_error(fmt::format("there are groups for {} rows, but {} has {}", options.groups->size(),
                                  corpus.name(), corpus.rows()));
  }
}

std::string values_problem(std::span<const float> query, Metric metric, DType corpus_dtype) {
  return metric == Metric::kHamming ? bytes_problem(query, corpus_dtype) : numbers_problem(query, metric);
}

std::string overflow_problem(std::uint64_t row, Metric metric) {
  return fmt::format("the {} score of row {} is too large for FP32", name_of(metric), row);
}

Request::Request(Searcher::Impl& searcher, std::span<const float> queries, std::span<const QueryRules> rules,
                 const SearchOptions& options, std::span<const std::uint32_t> lengths,
                 std::span<const std::uint64_t> query_rows)
    : searcher_{searcher},
      queries_{queries},
      query_rows_{query_rows},
      rules_{rules},
      options_{options},
      rows_{options.rows & searcher.rows} {
  const Corpus& corpus = searcher.corpus;
  const std::size_t count =
      find_starts(queries, lengths, corpus, searcher.scratch.starts) + query_rows.size();
  check_options(options, corpus);
  if (!rules.empty() && rules.size() != count) {
    throw usage_error(fmt::format("there are rules for {} queries, but {} queries", rules.size(), count));
  }

  const DType dtype = corpus.dtype();
  searcher.stats.queries += count;
  searcher.scratch.errors.resize(count);
  const bool has_bounds = !rules.empty() || options.bounds != ScoreBounds{};
  searcher.scratch.bounds.resize(has_bounds ? count : 0);
  const backend::Batch all{.queries = queries.data(), .count = count, .starts = starts()};
  searcher.for_each(count, queries.empty() ? 1 : corpus.dims() / 4, [&](std::size_t query, unsigned) {
    if (has_bounds) searcher.scratch.bounds[query] = bounds(query);
    error(query) = length_problem(lengths.empty() ? 1 : lengths[query], options.metric);
    if (error(query).empty() && !queries.empty())
      error(query) = values_problem(all.values(query, 1, corpus.dims()), options.metric, dtype);
    if (error(query).empty() && !rules.empty()) error(query) = rules_problem(rules[query], corpus.rows());
  });

  if (rows_.empty()) {
    rows_ = {0, 0};
    return;
  }
  const auto is_deep = [](const QueryRules& own) { return own.k > kShallowK; };
  const bool deep = options.k > kShallowK || std::ranges::any_of(rules, is_deep);
  most_hits_ = std::max<std::uint64_t>(rows_.size() - (deep ? count_within(options.excluded, rows_) : 0), 1);
}

RowSet::Bitmap Request::excluded_words() const {
  RowSet::Bitmap words = options_.excluded.bitmap() ? *options_.excluded.bitmap() : RowSet::Bitmap{};
  words.resize(kernels::ceil_div<std::uint64_t>(searcher_.corpus.rows(), 64));
  return words;
}

std::span<const std::size_t> Request::good_queries(std::size_t begin, std::size_t end) const {
  std::vector<std::size_t>& good = searcher_.scratch.members;
  good.clear();
  for (std::size_t query = begin; query < end; ++query) {
    if (error(query).empty()) good.push_back(query);
  }
  return good;
}

backend::Batch Request::batch(std::span<const std::size_t> queries, std::uint64_t depth) const {
  const std::vector<ScoreBounds>& all_bounds = searcher_.scratch.bounds;
  backend::Batch whole{queries_.data(), size(), options_.metric, depth, options_.excluded, rows_};
  whole.bounds = all_bounds.empty() ? nullptr : all_bounds.data();
  whole.journal = searcher_.journal;
  whole.starts = starts();
  whole.query_rows = query_rows_.empty() ? nullptr : query_rows_.data();
  return searcher_.scratch.sub_batch.select(whole, queries, searcher_.corpus.dims(), searcher_.parallel);
}

void Request::check_scores(std::size_t query, std::span<const Hit> hits) const {
  const auto overflow = std::ranges::find_if(hits, [](const Hit& hit) { return std::isinf(hit.score); });
  if (error(query).empty() && overflow != hits.end()) {
    error(query) = overflow_problem(overflow->row + searcher_.row_offset, options_.metric);
  }
}

}  // namespace hrxdb
