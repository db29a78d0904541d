#include "index/index_engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "index/index_type.h"
#include "kernels/contract/exact_score.h"

namespace hrxdb::index {
namespace {

using backend::Batch;
using backend::HitLists;

bool ranks_alike(Metric a, Metric b) {
  return a == b || (kernels::is_cosine(a) && kernels::is_cosine(b)) ||
         (kernels::is_euclidean(a) && kernels::is_euclidean(b));
}

}  // namespace

void expect_effort(const File& file, Effort effort) {
  const Type& type = file.type();
  const auto refusal = [&](std::string_view what) {
    return usage_error(fmt::format("{}: an index of type {} has no {}", file.name(), type.name, what));
  };
  if (effort.probes != 0 && !type.has_probes) throw refusal("lists to probe");
  if (effort.rerank != 0 && !type.has_rerank) throw refusal("estimates to re-rank");
}

void expect_metric(const File& file, Metric metric) {
  if (!ranks_alike(metric, file.metric())) {
    throw usage_error(fmt::format("{}: the index is for the metric {}, but the search asks for {}",
                                  file.name(), name_of(file.metric()), name_of(metric)),
                      metric == Metric::kHamming
                          ? "an exact search of packed bits needs no index"
                          : fmt::format("build one with hrxdb-index `metric` {}", name_of(metric)));
  }
}

ScoreBounds better_side(Metric metric, ScoreBounds bounds) {
  return kernels::lower_is_better(metric) ? ScoreBounds{.min = bounds.min} : ScoreBounds{.max = bounds.max};
}

IndexEngine::IndexEngine(File file, std::string device, std::unique_ptr<backend::Engine> exact)
    : file_{std::move(file)}, device_{std::move(device)}, exact_{std::move(exact)} {}

void IndexEngine::set_effort(Effort effort) {
  expect_effort(file_, effort);
  effort_ = effort;
}

void IndexEngine::search(const Batch& batch, HitLists lists) {
  expect_metric(file_, batch.metric);
  Batch held = batch;
  held.rows = batch.rows & RowRange{0, file_.rows()};
  if (held.rows.empty()) held.rows = {0, 0};
  search_until_full(held, effort_, lists);
}

void IndexEngine::search_until_full(const Batch& batch, Effort effort, HitLists lists) {
  effort = settle(effort, batch.k);
  const std::vector<std::size_t> short_queries = try_once(batch, effort, lists);
  if (!short_queries.empty()) widen(batch, short_queries, effort, lists);
}

// Returns the queries whose lists are short for want of candidates.
//
// Only the bounds on the better side are applied at first. A hit that the other bound then cuts off shows
// that the candidates reached far enough.
std::vector<std::size_t> IndexEngine::try_once(const Batch& batch, Effort effort, HitLists lists) {
  Batch open = batch;
  if (batch.bounds != nullptr) {
    open_bounds_.assign(batch.bounds, batch.bounds + batch.count);
    for (ScoreBounds& bounds : open_bounds_) bounds = better_side(batch.metric, bounds);
    open.bounds = open_bounds_.data();
  }
  search_index(open, effort, lists);

  std::vector<std::size_t> short_queries;
  for (std::size_t query = 0; query < batch.count; ++query) {
    const std::span hits = lists.hits.subspan(query * batch.k, lists.counts[query]);
    const auto end = std::ranges::partition_point(hits, [&, band = batch.band(query)](const Hit& hit) {
      return band.admits(kernels::oriented(batch.metric, hit.score));
    });
    lists.counts[query] = end - hits.begin();
    if (end == hits.end() && hits.size() < batch.k) short_queries.push_back(query);
  }
  return short_queries;
}

void IndexEngine::widen(const Batch& batch, std::span<const std::size_t> queries, Effort effort,
                        HitLists lists) {
  const std::size_t dims = file_.dims();
  std::vector<float> values;
  std::vector<ScoreBounds> bounds;
  for (const std::size_t query : queries) {
    values.insert(values.end(), batch.queries + query * dims, batch.queries + (query + 1) * dims);
    if (batch.bounds != nullptr) bounds.push_back(batch.bounds[query]);
  }
  Batch again = batch;
  again.queries = values.data();
  again.count = queries.size();
  again.bounds = batch.bounds != nullptr ? bounds.data() : nullptr;

  std::vector<Hit> hits(again.count * batch.k);
  std::vector<std::uint64_t> counts(again.count);
  if (can_widen(effort)) {
    search_until_full(again, {effort.probes * kWidening, effort.rerank * kWidening}, {hits, counts});
  } else {
    exact_->search(again, {hits, counts});
  }
  for (std::size_t i = 0; i < queries.size(); ++i) {
    lists.counts[queries[i]] = counts[i];
    std::copy_n(&hits[i * batch.k], counts[i], &lists.hits[queries[i] * batch.k]);
  }
}

}  // namespace hrxdb::index
