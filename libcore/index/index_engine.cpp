// Checks a search against the index, and raises the effort for queries that get too few hits.
#include "index/index_engine.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "backend/sub_batch.h"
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
  if (effort.probes != 0 && !type.has_probes)
    throw usage_error(fmt::format("{}: an index of type {} has no lists to probe", file.name(), type.name));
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
    : ForwardingEngine{std::move(exact)}, file_{std::move(file)}, device_{std::move(device)} {}

void IndexEngine::vote(const Batch& /*batch*/, const backend::VoteRule& /*rule*/,
                       std::vector<kernels::Votes>& /*votes*/) {
  throw usage_error("only an exact search can count votes");
}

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
  if (short_queries.empty()) return;
  SubBatch retry;
  const Batch again = retry.select(batch, short_queries, file_.dims());
  if (can_widen(effort)) {
    search_until_full(again, {effort.probes * kWidening, effort.rerank * kWidening}, retry.lists());
  } else {
    inner().search(again, retry.lists());
  }
  retry.copy_hits_to(lists);
}

// Searches once, and returns the queries that have fewer than k hits because they ran out of candidates.
//
// The bound on the worse side is applied only afterwards. If it then removes a hit, the candidates reached
// past the bound, and the query needs no retry.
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

}  // namespace hrxdb::index
