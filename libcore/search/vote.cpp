// Counts votes one range of rows at a time, so that memory use is bounded.
#include "search/vote.h"

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "search/request.h"

namespace hrxdb {

void count_votes(Searcher& searcher, const Anchors& anchors, const SearchOptions& options,
                 const VotesHandler& handler, BadRows bad_rows) {
  Searcher::Impl& impl = searcher.impl();
  const Request request{impl, anchors.values, {}, options};
  if (request.size() == 0) return;
  for (std::size_t anchor = 0; anchor < request.size(); ++anchor) {
    if (!request.error(anchor).empty()) throw data_error(request.error(anchor));
  }

  const std::uint64_t step = impl.limits.depth;  // Counting takes memory for each row.
  // Guess a high number of hits, so that the engine avoids a coarse sketch: votes need bounds loose enough to
  // overlap, and a coarse sketch prunes those badly.
  const std::uint64_t likely_hits = std::min(step, request.rows().size()) / 1024 + 1;
  backend::Batch batch = request.batch(request.good_queries(0, request.size()), likely_hits);
  batch.bounds = anchors.bounds.data();
  std::vector<kernels::Votes> page;
  for (RowRange left = request.rows(); !left.empty(); left.begin += step) {
    batch.rows = left & RowRange{0, left.begin + step};
    page.clear();
    impl.engine->vote(batch, anchors.rule, page);
    if (bad_rows == BadRows::kCheck) impl.check_rows(impl.engine->row_stats(), options.metric);
    handler(batch.rows, page);
  }
}

}  // namespace hrxdb
