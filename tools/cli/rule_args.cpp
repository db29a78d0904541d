#include "cli/rule_args.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "base/names.h"
#include "hrxdb/column.h"
#include "records/queries/query_keys.h"
#include "search/request.h"

namespace hrxdb::cli {
namespace {

// Leaves room for any corpus within the 63 bits of a row number in npy.
constexpr std::uint64_t kMaxRowOffset = std::uint64_t{1} << 62;

ScoreBounds possible_scores(Metric metric) {
  switch (metric) {
    case Metric::kCosine: return {-1, 1};
    case Metric::kCosineDistance: return {0, 2};
    case Metric::kInnerProduct: return {};
    default: return {.min = 0};
  }
}

}  // namespace

RuleArgs::RuleArgs(Tool& tool) : tool_{tool} {
  tool.section("Search");
  tool.option("-k N", hit_count(given_k),
              "Number of hits per query, or \"all\" (default: 10, or all with --min-score for a similarity "
              "or --max-score for a distance)");
  tool.option("--metric NAME", cli::metric(metric),
              "Similarity or distance metric (default: cosine, unless the corpus or index specifies one)");
  tool.option("--min-score S", score(min_score), "Only hits that score S or more");
  tool.option("--max-score S", score(max_score), "Only hits that score S or less");
  tool.option("--group-by COLUMN", text(group_column),
              "Group rows by this column, and return the best row of each of the top k groups");

  tool.section("Filters");
  tool.option("--where CONDITION", texts(filter.conditions),
              R"(Use only rows that meet a condition, such as 'year >= 2020 and lang in ("en", "de")')");
  tool.option("--exclude-rows FILE", paths(filter.exclude_rows),
              "Exclude the rows listed in FILE, one row number per line");
  tool.option("--exclude-ids FILE", paths(filter.exclude_ids),
              "Exclude the rows listed in FILE, one id per line");
  tool.option("--only-rows FILE", paths(filter.only_rows),
              "Use only the rows listed in FILE, one row number per line");
  tool.option("--only-ids FILE", paths(filter.only_ids), "Use only the rows listed in FILE, one id per line");
  tool.flag("--exclude-query-id", exclude_query_id, "Exclude rows that have the same id as the query");
  tool.option("--rows A:B", range(rows), "Use only rows A to B-1, without renumbering them");
  tool.option("--row-offset N",
              count_with([this](std::uint64_t offset) { filter.row_offset = offset; }, 0, kMaxRowOffset),
              "Number the rows from N, when the corpus is one shard of a larger one");
}

std::uint64_t RuleArgs::k() const {
  if (given_k != 0) return given_k;
  return lifts_cap(metric, min_score.has_value(), max_score.has_value()) ? kAllRows : SearchOptions{}.k;
}

RowRange RuleArgs::without_offset(RowRange given) const {
  const std::uint64_t offset = filter.row_offset.value_or(0);
  return {std::max(given.begin, offset) - offset, std::max(given.end, offset) - offset};
}

void RuleArgs::prepare(Files& files) const {
  if (min_score && max_score && *min_score > *max_score) {
    throw usage_error(
        fmt::format("--min-score is {} and --max-score is {}, so no row can match", *min_score, *max_score));
  }
  files.reads("--exclude-rows", filter.exclude_rows);
  files.reads("--exclude-ids", filter.exclude_ids);
  files.reads("--only-rows", filter.only_rows);
  files.reads("--only-ids", filter.only_ids);
}

void RuleArgs::describe(ResultOptions& output) const {
  output.row_offset = filter.row_offset.value_or(0);
  output.names_part = filter.row_offset || tool_.given("--rows");
  output.group_column = group_column;
  output.shared_rules = filter.conditions;
  if (exclude_query_id) output.shared_rules.emplace_back("--exclude-query-id");
}

// Such as --min-score 98, for 0.98. A surplus task of a job array is no mistake, so these are not refused.
void RuleArgs::warn_if_nothing_can_match(const Corpus& corpus) const {
  const ScoreBounds possible = possible_scores(metric);
  if (min_score > possible.max) {
    tool_.warn(fmt::format("--min-score is {}, but no {} score is above {}", *min_score, name_of(metric),
                           possible.max));
  }
  if (max_score && *max_score < possible.min) {
    tool_.warn(fmt::format("--max-score is {}, but no {} score is below {}", *max_score, name_of(metric),
                           possible.min));
  }
  if (!rows.empty() && corpus.rows() > 0 && (own_rows() & RowRange{0, corpus.rows()}).empty()) {
    const std::uint64_t first = filter.row_offset.value_or(0);
    tool_.warn(fmt::format("--rows leaves no rows, as the corpus has {}:{}", first, first + corpus.rows()));
  }
}

SearchOptions RuleArgs::resolve(const Corpus& corpus) const {
  for (const char* option : {"--exclude-ids", "--only-ids", "--exclude-query-id"}) {
    if (tool_.given(option)) require_ids(corpus, option);
  }
  check_options({.metric = metric}, corpus);  // Before anyone waits for a query.
  warn_if_nothing_can_match(corpus);
  return {.metric = metric,
          .k = k(),
          .excluded = jobs::excluded_by(filter, corpus),
          .rows = own_rows(),
          .bounds = {min_score.value_or(ScoreBounds{}.min), max_score.value_or(ScoreBounds{}.max)},
          .groups = group_column.empty() ? nullptr : Column{corpus, group_column}.groups()};
}

void require_ids(const Corpus& corpus, const std::string& option) {
  if (corpus.has_ids() || corpus.rows() == 0) return;
  throw usage_error(fmt::format("{} needs ids, but {} has none", option, corpus.name()),
                    "give --ids or --id-field");
}

}  // namespace hrxdb::cli
