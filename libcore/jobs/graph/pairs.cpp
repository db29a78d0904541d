// Each batch of rows is searched against the rows after its first, so a pair is scored twice only if both of
// its rows are in one batch. Where there are many of those, the batches shrink.
#include <algorithm>
#include <utility>

#include "jobs/graph/graph.h"
#include "jobs/graph/row_queries.h"
#include "search/searcher_impl.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kFirstBatch = 1024;
constexpr std::size_t kLeastBatch = 64;
// The hits that a batch may find in vain. They cost about as much as starting a search on a GPU ten times.
constexpr std::size_t kWastedHits = 1 << 17;
constexpr std::size_t kSortTaskPairs = 1 << 13;

// Takes pairs with a < b, ordered by a and then b. It is called on any thread, one call at a time.
using PairHandler = std::function<void(std::span<const RowPair> pairs)>;

// Halving a batch quarters its waste.
std::size_t next_limit(std::size_t limit, std::size_t wasted_hits) {
  if (wasted_hits > kWastedHits) return std::max(limit / 2, kLeastBatch);
  return wasted_hits < kWastedHits / 4 ? limit * 2 : limit;
}

// Turns pages of hits, which come best first, into pairs in order.
class PairSorter {
 public:
  explicit PairSorter(unsigned threads) : parallel_{threads} {}

  void pass_on(std::span<const std::uint64_t> rows, const Results& page, const PairHandler& handler) {
    // Tasks end between rows. The last row waits if the next page has more of its hits.
    std::vector<std::size_t> cuts{0};
    std::size_t whole = 0;
    for (std::size_t query = 0; query < page.size(); ++query) {
      for (const Hit& hit : page.hits(query)) {
        if (hit.row > rows[query]) pairs_.push_back({rows[query], hit.row, hit.score});
      }
      if (query + 1 < page.size() || !page.is_continued()) whole = pairs_.size();
      if (whole - cuts.back() >= kSortTaskPairs) cuts.push_back(whole);
    }
    if (cuts.back() < whole) cuts.push_back(whole);

    parallel_.for_each(cuts.size() - 1, [&](std::size_t task, unsigned /*thread*/) {
      std::ranges::sort(std::span{pairs_}.subspan(cuts[task], cuts[task + 1] - cuts[task]), {},
                        [](const RowPair& pair) { return std::pair{pair.a, pair.b}; });
    });
    if (whole > 0) handler(std::span{pairs_}.first(whole));
    pairs_.erase(pairs_.begin(), pairs_.begin() + static_cast<std::ptrdiff_t>(whole));
  }

 private:
  std::vector<RowPair> pairs_;
  Parallel parallel_;
};

std::size_t count_wasted(std::span<const std::uint64_t> rows, const Results& page) {
  std::size_t wasted = 0;
  for (std::size_t query = 0; query < page.size(); ++query) {
    const std::uint64_t row = rows[page.first_query() + query];
    wasted += std::ranges::count_if(page.hits(query), [&](const Hit& hit) { return hit.row < row; });
  }
  return wasted;
}

// Finds the pairs within the job's bounds whose `a` is one of `rows`, and whose `b` is one of the options'.
void find_pairs(GraphJob& job, RowRange rows, const PairHandler& handler) {
  SearchOptions options = job.options;
  options.k = kAllRows;
  const std::size_t most = job.searcher.preferred_batch(1);
  // Each hit in vain has a twin that counts, so they cost less than more passes over a streamed corpus.
  const bool adapts = !job.searcher.impl().engine || !job.searcher.impl().engine->is_streamed();
  std::size_t limit = adapts ? std::min(kFirstBatch, most) : most;

  PairSorter sorter{job.threads};
  const auto pass_on = [&](std::span<const std::uint64_t> page_rows, const Results& page) {
    const Timed timed{job.seconds.writing};
    sorter.pass_on(page_rows, page, handler);
  };
  PageStage sorting;
  RowBatches batches{job, rows, fixed_batch(job)};
  while (const RowBatches::Batch* batch = batches.next(limit)) {
    const RowQueries& queries = batch->queries;
    options.rows = job.options.rows & RowRange{.begin = batch->range.begin + 1};
    std::size_t wasted = 0;
    job.searcher.search_in_pages(queries.values, queries.rules, options, [&](Results& page) {
      require_answers(job, queries.rows, page);
      wasted += count_wasted(queries.rows, page);
      sorting.start(queries, page, pass_on);
    });
    if (adapts) limit = std::min(next_limit(limit, wasted), most);
    job.on_progress(batch->range.size());
  }
  sorting.wait();
}

class PairList final : public PairGraph {
 public:
  explicit PairList(GraphWriter& out) : out_{out} {}

  void search(GraphJob& job, RowRange rows) override {
    find_pairs(job, rows, [this](std::span<const RowPair> pairs) { out_.write(pairs); });
  }

 private:
  GraphWriter& out_;
};

}  // namespace

std::unique_ptr<PairGraph> make_pair_graph(const Corpus& corpus, const SearchOptions& options,
                                           GraphWriter& out) {
  if (out.lines() == GraphLines::kDuplicates) return make_duplicates(corpus, options, out);
  if (out.lines() == GraphLines::kComponents) return make_components(corpus, options, out);
  return std::make_unique<PairList>(out);
}

}  // namespace hrxdb::jobs
