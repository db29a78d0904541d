#include "cli/graph_args.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/errors.h"
#include "kernels/contract/exact_score.h"

namespace hrxdb::cli {
namespace {

// In the order of GraphLines.
constexpr auto kFlags = std::to_array<std::string_view>({"--pairs", "--dedup", "--components"});

void require_bound(std::string_view flag, const RuleArgs& rules, bool either_will_do) {
  if (rules.k() == kAllRows || (either_will_do && (rules.min_score || rules.max_score))) return;
  const bool is_distance = kernels::lower_is_better(rules.metric);
  throw usage_error(
      fmt::format("{} needs {}, which says what {} counts as close", flag,
                  is_distance ? "--max-score" : "--min-score", is_distance ? "distance" : "score"),
      "hrxdb-graph -k 1 shows how close each row's nearest neighbour is");
}

}  // namespace

GraphArgs::GraphArgs(Tool& tool) : tool_{tool} {
  tool.section("Graph");
  tool.option("--self PLACE", choice(self_, {"exclude", "first"}),
              "Leave each row out of its own neighbours, or list it first (default: exclude)");
  tool.flag(kFlags[0], chosen_[0], "Print every pair of rows whose score passes --min-score or --max-score");
  tool.flag(kFlags[1], chosen_[1],
            "Print whether to keep each row, or drop it as a near-duplicate of an earlier one");
  tool.flag(kFlags[2], chosen_[2], "Print each row's connected component, named by its lowest row");
  tool.option("--query-rows A:B", range(query_rows_), "Print only the neighbours or pairs of rows A to B-1");
}

void GraphArgs::check(SearchArgs& search) const {
  const std::optional<GraphLines> chosen = lines();
  if (!chosen) return;
  const std::string_view flag = kFlags.at(static_cast<std::size_t>(*chosen));
  for (const char* other :
       {"--dedup", "--components", "-k", "--self", "--group-by", "--scores-out", "--run-name"}) {
    if (other != flag && tool_.given(other)) {
      throw usage_error(fmt::format("{} does not go with {}", other, flag));
    }
  }
  if (is_whole() && tool_.given("--query-rows")) {
    throw usage_error(fmt::format("--query-rows does not go with {}, where each row depends on others", flag),
                      "--rows takes a range of rows as if there were no others");
  }
  if (tool_.given("--metric") || tool_.given("--index") ||
      (!search.rules.min_score && !search.rules.max_score)) {
    search.index.open(search.rules.metric);
    check_bounds(search.rules);
  }
  check_graph_options(search.output.options);
}

void GraphArgs::check_bounds(const RuleArgs& rules) const {
  if (const auto chosen = lines())
    require_bound(kFlags.at(static_cast<std::size_t>(*chosen)), rules, !is_whole());
}

std::optional<GraphLines> GraphArgs::lines() const {
  const auto* first = std::ranges::find(chosen_, true);
  if (first == chosen_.end()) return std::nullopt;
  return static_cast<GraphLines>(first - chosen_.begin());
}

RowRange GraphArgs::rows(const SearchArgs& search, const Corpus& corpus) const {
  return search.rules.without_offset(is_whole() ? search.rules.rows : query_rows_) &
         RowRange{0, corpus.rows()};
}

double GraphArgs::trend(RowRange rows, const Corpus& corpus) const {
  if (!lines() || rows.empty()) return 0;
  // A row is searched against those before it or, for pairs, those after it.
  if (is_whole()) return 1;
  return -static_cast<double>(rows.size()) / static_cast<double>(2 * corpus.rows() - rows.begin - rows.end);
}

}  // namespace hrxdb::cli
