// Selects some of a batch's queries as a batch of their own. It is used to leave out invalid queries, and to
// search unfinished ones again.
#pragma once

#include <algorithm>
#include <span>
#include <vector>

#include "backend/engine.h"
#include "base/thread_pool.h"

namespace hrxdb {

class SubBatch {
 public:
  // `queries` are indexes into `whole`, in rising order, and must stay alive until the next select(). The
  // result is valid until then.
  backend::Batch select(const backend::Batch& whole, std::span<const std::size_t> queries, std::size_t dims,
                        Parallel parallel = Parallel{1}) {
    constexpr std::size_t kTaskValues = 1 << 18;
    queries_ = queries;
    k_ = whole.k;
    backend::Batch some = whole.part(queries.empty() ? 0 : queries.front(), queries.size(), dims);
    const bool has_gaps = !queries.empty() && queries.back() - queries.front() >= queries.size();
    if (has_gaps && whole.query_rows != nullptr) {
      rows_.clear();
      for (const std::size_t query : queries) rows_.push_back(whole.query_rows[query]);
      some.query_rows = rows_.data();
    } else if (has_gaps) {
      if (whole.starts != nullptr) {
        starts_.assign(1, 0);
        for (const std::size_t query : queries)
          starts_.push_back(starts_.back() + whole.starts[query + 1] - whole.starts[query]);
        some.starts = starts_.data();
      }
      values_.resize(std::max(values_.size(), some.first_vector(queries.size()) * dims));
      parallel.for_each(queries.size(), kTaskValues / dims + 1, [&](std::size_t i, unsigned) {
        std::ranges::copy(whole.values(queries[i], 1, dims), &values_[some.first_vector(i) * dims]);
      });
      some.queries = values_.data();
    }
    if (whole.bounds == nullptr) return some;

    // An engine learns how well its sketch prunes only from batches without bounds, so pass bounds only if
    // some query has them.
    bounds_.clear();
    for (const std::size_t query : queries) bounds_.push_back(whole.bounds[query]);
    const auto is_open = [](ScoreBounds bounds) { return bounds == ScoreBounds{}; };
    some.bounds = std::ranges::all_of(bounds_, is_open) ? nullptr : bounds_.data();
    return some;
  }

  // Room for the hits of the selected queries.
  backend::HitLists lists() {
    hits_.resize(queries_.size() * k_);
    counts_.resize(queries_.size());
    return {hits_, counts_};
  }

  // Copies the hits in lists() to the queries' places in the lists of the whole batch.
  void copy_hits_to(backend::HitLists whole) const {
    for (std::size_t i = 0; i < queries_.size(); ++i) {
      whole.counts[queries_[i]] = counts_[i];
      std::copy_n(&hits_[i * k_], counts_[i], &whole.hits[queries_[i] * k_]);
    }
  }

 private:
  std::span<const std::size_t> queries_;
  std::uint64_t k_ = 0;
  std::vector<float> values_;  // A copy is needed only if the queries are not consecutive.
  std::vector<std::uint64_t> rows_;
  std::vector<std::size_t> starts_;
  std::vector<ScoreBounds> bounds_;
  std::vector<Hit> hits_;
  std::vector<std::uint64_t> counts_;
};

// Calls search(batch, lists) for the listed queries of `whole`, and puts their hits in their places in
// `lists`. It takes only as many at a time as have a bounded number of hits.
template <typename Search>
void search_again(const backend::Batch& whole, std::span<const std::size_t> queries, std::size_t dims,
                  backend::HitLists lists, const Search& search) {
  constexpr std::uint64_t kMostHits = 1 << 19;
  const std::size_t step = kMostHits / whole.k + 1;
  SubBatch again;
  for (std::size_t first = 0; first < queries.size(); first += step) {
    const backend::Batch some =
        again.select(whole, queries.subspan(first, std::min(step, queries.size() - first)), dims);
    search(some, again.lists());
    again.copy_hits_to(lists);
  }
}

}  // namespace hrxdb
