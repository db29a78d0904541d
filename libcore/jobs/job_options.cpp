// Checks a job's options, and turns them into SearchOptions and QueryOptions.
#include <fmt/core.h>

#include <cmath>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/names.h"
#include "columns/groups.h"
#include "index/index_type.h"
#include "jobs/job.h"
#include "jobs/row_filter.h"
#include "kernels/contract/exact_score.h"
#include "records/output/answer_output.h"
#include "records/queries/query_keys.h"
#include "search/request.h"

namespace hrxdb {
namespace {

// The metric that the options or their index choose. Empty if the corpus decides.
std::optional<Metric> chosen_metric(const JobOptions& options) {
  return options.metric || !options.index ? options.metric : options.index->metric();
}

std::uint64_t k_of(const JobOptions& options, Metric metric) {
  const bool is_uncapped = lifts_cap(metric, options.min_score.has_value(), options.max_score.has_value());
  return options.k.value_or(is_uncapped ? kAllRows : SearchOptions{}.k);
}

ScoreBounds bounds_of(const JobOptions& options) {
  return {options.min_score.value_or(ScoreBounds{}.min), options.max_score.value_or(ScoreBounds{}.max)};
}

void check_negatives(JobKind kind, const JobOptions& options) {
  if (!options.relative_margin && options.skip == 0) return;
  const char* option = options.skip != 0 ? "`skip`" : "`relative_margin`";
  if (kind != JobKind::kSearch)
    throw usage_error(fmt::format("{} goes only with a search for the best hits", option));
  if (options.filter.row_offset || (options.skip != 0 && options.filter.rows)) {
    throw usage_error(fmt::format("{} needs all the rows, so it does not go with {}", option,
                                  options.filter.row_offset ? "`row_offset`" : "`rows`"),
                      "divide the job by `query_rows` instead, or give `mpi`");
  }
  if (!std::isfinite(options.relative_margin.value_or(0)))
    throw usage_error("`relative_margin` must be a finite number");
}

void check_data_sets(JobKind kind, const JobOptions& options) {
  if (options.against && kind != JobKind::kDedup && kind != JobKind::kPairs && kind != JobKind::kMatch) {
    throw usage_error("`against` goes with `dedup`, `pairs` or `match`",
                      "for the nearest rows in another corpus, give this one to hrxdb-batch as `queries`");
  }
  if (kind != JobKind::kDedup && (!options.prefer.empty() || !options.kept_path.empty())) {
    throw usage_error(
        fmt::format("{} goes with `dedup`", options.prefer.empty() ? "`kept_out`" : "`prefer`"));
  }
  if (options.index && (options.against || !options.prefer.empty())) {
    throw usage_error(fmt::format("`index` does not go with {}, as it holds one corpus in its own order",
                                  options.against ? "`against`" : "`prefer`"));
  }
  if (options.mpi != nullptr && !options.prefer.empty()) {
    throw usage_error("`prefer` does not go with `mpi`, as the ranks read the files in their own order",
                      "sort the data set by that column first");
  }
}

void check_index(const JobOptions& options) {
  if (!options.index) {
    if (options.recall == 0 && options.effort == Effort{}) return;
    const char* option = options.recall != 0 ? "recall" : options.effort.probes != 0 ? "probes" : "rerank";
    throw usage_error(fmt::format("`{}` needs `index`", option), "without one, a search is exact");
  }
  if (!(options.recall >= 0 && options.recall <= 1)) throw usage_error("`recall` must be from 0 to 1");
  index::expect_metric(options.index->impl().file, *chosen_metric(options));
  index::expect_effort(options.index->impl().file, options.effort);
}

// Pairs, duplicates and components need a bound that says which rows are close.
void check_closeness(JobKind kind, const JobOptions& options) {
  const char* name = kind == JobKind::kPairs   ? "`pairs`"
                     : kind == JobKind::kDedup ? "`dedup`"
                                               : "`components`";
  if (options.k || !options.group_by.empty()) {
    throw usage_error(fmt::format("{} does not go with {}", options.k ? "`k`" : "`group_by`", name));
  }
  if (kind != JobKind::kPairs && options.query_rows) {
    throw usage_error(fmt::format("`query_rows` does not go with {}, where each row depends on others", name),
                      "`rows` takes a range of rows as if there were no others");
  }
  // Pairs accepts a bound on either side. So do the others while the metric is still unknown.
  const std::optional<Metric> metric = chosen_metric(options);
  const bool has_bound = options.min_score || options.max_score;
  if (has_bound && (kind == JobKind::kPairs || !metric || k_of(options, *metric) == kAllRows)) return;
  const bool is_distance = kernels::lower_is_better(metric.value_or(Metric::kCosine));
  throw usage_error(
      fmt::format("{} needs {}, which says what {} counts as close", name,
                  is_distance ? "`max_score`" : "`min_score`", is_distance ? "distance" : "score"),
      "a k-NN graph with `k` 1 shows how close each row's nearest neighbour is");
}

void check_matching(JobKind kind, const JobOptions& options) {
  if (kind != JobKind::kMatch) {
    if (options.min_margin) throw usage_error("`min_margin` goes with `match`");
    return;
  }
  if (!options.against) throw usage_error("`match` needs `against`, the corpus to match the rows with");
  if (options.metric.value_or(Metric::kCosine) != Metric::kCosine) {
    throw usage_error(fmt::format("`metric` {} does not go with `match`, whose margin is a ratio of cosines",
                                  name_of(*options.metric)));
  }
  if (!options.group_by.empty()) throw usage_error("`group_by` does not go with `match`");
  if (options.query_rows) {
    throw usage_error("`query_rows` does not go with `match`, where each row depends on others",
                      "`rows` takes a range of rows as if there were no others");
  }
  if (options.k) check_k(*options.k);
  if (std::isnan(options.min_margin.value_or(0))) throw usage_error("`min_margin` must be a number");
}

ScoreBounds possible_scores(Metric metric) {
  switch (metric) {
    case Metric::kCosine: return {-1, 1};
    case Metric::kCosineDistance: return {0, 2};
    case Metric::kInnerProduct:
    case Metric::kMaxSim: return {};
    default: return {.min = 0};
  }
}

// Warns of options that no row can pass, such as a `min_score` of 98 where 0.98 was meant. These are not
// errors, because a cluster's job array may have more tasks than there are rows for.
void warn_if_nothing_can_match(const JobOptions& given, const SearchOptions& options, const Corpus& corpus,
                               const WarningHandler& handler) {
  const ScoreBounds possible = possible_scores(options.metric);
  if (options.bounds.min > possible.max) {
    warn(handler, fmt::format("`min_score` is {}, but no {} score is above {}", options.bounds.min,
                              name_of(options.metric), possible.max));
  }
  if (options.bounds.max < possible.min) {
    warn(handler, fmt::format("`max_score` is {}, but no {} score is below {}", options.bounds.max,
                              name_of(options.metric), possible.min));
  }
  if (!given.filter.rows.value_or(RowRange{}).empty() && corpus.rows() > 0 &&
      (options.rows & RowRange{0, corpus.rows()}).empty()) {
    const std::uint64_t first = given.filter.row_offset.value_or(0);
    warn(handler,
         fmt::format("`rows` leaves no rows, as the corpus has {}:{}", first, first + corpus.rows()));
  }
}

}  // namespace

void check_job(JobKind kind, const JobOptions& options, SinkBase& out) {
  if (options.metric == Metric::kMaxSim && kind != JobKind::kSearch && kind != JobKind::kScoreAll)
    throw usage_error(
        "`metric` maxsim goes only with a search for queries, as in hrxdb-query and hrxdb-batch");
  if (kind == JobKind::kPairs || kind == JobKind::kDedup || kind == JobKind::kComponents)
    check_closeness(kind, options);
  if (kind == JobKind::kScoreAll && (options.k || !options.group_by.empty() || options.index)) {
    throw usage_error(
        fmt::format("`{}` does not go with `dense`, which writes every score", options.k       ? "k"
                                                                               : options.index ? "index"
                                                                                               : "group_by"));
  }
  check_matching(kind, options);
  check_negatives(kind, options);
  check_data_sets(kind, options);
  check_index(options);
  if (options.min_score && options.max_score && *options.min_score > *options.max_score) {
    throw usage_error(fmt::format("`min_score` is {} and `max_score` is {}, so no row can match",
                                  *options.min_score, *options.max_score));
  }
  if (out.file() != nullptr && (kind == JobKind::kSearch || kind == JobKind::kGraph)) {
    check_matrix_width(out.file()->options, k_of(options, chosen_metric(options).value_or(Metric::kCosine)));
  }
}

SearchOptions resolve_options(const JobOptions& options, const Corpus& corpus, const WarningHandler& warn) {
  if (options.exclude_query_id) jobs::require_ids(corpus, "`exclude_query_id`");
  const std::optional<Metric> chosen = chosen_metric(options);
  const Metric metric = chosen ? *chosen : corpus.metric().value_or(Metric::kCosine);
  check_options({.metric = metric}, corpus);  // Now, and not once the first query has come.
  SearchOptions search{
      .metric = metric,
      .k = k_of(options, metric) == 0 ? 0 : saturating_add(k_of(options, metric), options.skip),
      .rows = jobs::without_offset(options.filter.rows, options.filter),
      .bounds = bounds_of(options)};
  warn_if_nothing_can_match(options, search, corpus, warn);
  search.excluded = jobs::excluded_by(options.filter, corpus);
  if (!options.group_by.empty()) search.groups = number_groups(corpus, options.group_by, search.excluded);
  return search;
}

QueryOptions jobs::query_options(const QueryInput& input, const JobOptions& options, Metric metric) {
  return {.input = input,
          .numbers = options.query_rows.value_or(RowRange{}),
          .row_offset = options.filter.row_offset,
          .exclude_own_id = options.exclude_query_id,
          .uncapped_metric = options.k ? std::nullopt : std::optional{metric},
          .skip = options.skip,
          .relative_margin = options.relative_margin,
          .metric = metric,
          .bounds = bounds_of(options)};
}

}  // namespace hrxdb
