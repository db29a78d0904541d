#include "search/rules/listed_rows.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "kernels/contract/better.h"

namespace hrxdb {
namespace {

using Lists = std::vector<std::vector<Hit>>;

// Sorting a row costs as much as going through this many values.
constexpr std::size_t kSortValues = 16;

std::size_t mean_size(const Lists& lists) {
  std::size_t total = 0;
  for (const std::vector<Hit>& list : lists) total += list.size();
  return total / std::max<std::size_t>(lists.size(), 1);
}

// Fills in the scores of the rows of lists[i], for queries[i].
void score(const Request& request, std::span<const std::size_t> queries, Lists& lists) {
  Searcher::Impl& searcher = request.searcher();
  const auto is_held = [&](const Hit& hit) { return searcher.rows.contains(hit.row); };

  std::vector<std::size_t> starts{0};
  std::vector<std::uint64_t> rows;
  for (const std::vector<Hit>& list : lists) {
    for (const Hit& hit : list) {
      if (is_held(hit)) rows.push_back(hit.row);
    }
    starts.push_back(rows.size());
  }

  std::vector<float> scores(rows.size());
  searcher.score_rows(request.batch(queries, 1), {starts, rows}, scores);
  searcher.for_each(lists.size(), mean_size(lists), [&](std::size_t i, unsigned) {
    std::size_t next = starts[i];
    for (Hit& hit : lists[i]) hit.score = is_held(hit) ? scores[next++] : NAN;
  });
}

}  // namespace

Lists rank_allowed_rows(const Request& request, std::span<const std::size_t> queries) {
  const SearchOptions& options = request.options();
  Lists lists(queries.size());
  for (std::size_t i = 0; i < queries.size(); ++i) lists[i].resize(request.allowed_rows(queries[i]).size());
  const std::size_t values_each = mean_size(lists) * kSortValues;

  request.searcher().for_each(queries.size(), values_each, [&](std::size_t i, unsigned) {
    lists[i].clear();
    for (const std::uint64_t row : request.allowed_rows(queries[i])) {
      if (request.rows().contains(row) && !options.excluded.contains(row)) lists[i].push_back({row});
    }
  });
  score(request, queries, lists);
  request.searcher().for_each(queries.size(), values_each, [&](std::size_t i, unsigned) {
    std::vector<Hit>& list = lists[i];
    const kernels::Band band = request.band(queries[i]);
    std::erase_if(list,
                  [&](const Hit& hit) { return !band.admits(kernels::oriented(options.metric, hit.score)); });
    std::ranges::sort(list, kernels::Better{options.metric});
    list.erase(std::ranges::unique(list).begin(), list.end());
  });
  return lists;
}

Lists score_named_rows(const Request& request) {
  std::vector<std::size_t> queries;
  Lists lists;
  for (const std::size_t query : request.good_queries(0, request.size())) {
    const std::vector<std::uint64_t>& rows = request.own(query).scored_rows;
    if (rows.empty()) continue;
    queries.push_back(query);
    std::vector<Hit>& list = lists.emplace_back();
    list.reserve(rows.size());
    for (const std::uint64_t row : rows) list.push_back({row});
  }
  score(request, queries, lists);

  Lists scored(request.size());
  for (std::size_t i = 0; i < queries.size(); ++i) {
    request.check_scores(queries[i], lists[i]);
    scored[queries[i]] = std::move(lists[i]);
  }
  return scored;
}

}  // namespace hrxdb
