#include "search/vote.h"

#include "search/request.h"

namespace hrxdb {

std::vector<std::string> vote(Searcher& searcher, const Anchors& anchors, const SearchOptions& options,
                              const VotesHandler& handler) {
  Searcher::Impl& impl = searcher.impl();
  const Request request{impl, anchors.values, {}, options};
  const std::span good = request.good_queries(0, request.size());
  if (good.empty() || good.size() < request.size()) return impl.scratch.errors;

  backend::Batch batch = request.batch(good, 1);
  batch.bounds = anchors.bounds.data();
  const std::uint64_t step = impl.limits.depth;  // Counting takes memory for each row.
  std::vector<kernels::Votes> page;
  for (RowRange left = request.rows(); !left.empty(); left.begin += step) {
    batch.rows = left & RowRange{0, left.begin + step};
    page.clear();
    impl.engine->vote(batch, anchors.poll, page);
    impl.act_on_census(options.metric);
    handler(page);
  }
  return impl.scratch.errors;
}

}  // namespace hrxdb
