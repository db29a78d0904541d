// Finds all close pairs. Each batch of rows is searched against the rows after its first, so a pair is found
// twice only if both of its rows are in one batch. The second find is a wasted hit; if there are many, the
// batches shrink.
#include <algorithm>
#include <utility>

#include "jobs/data_sets/arranged_rows.h"
#include "jobs/graph/graph.h"
#include "jobs/graph/row_queries.h"
#include "search/searcher_impl.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kFirstBatch = 1024;
constexpr std::size_t kLeastBatch = 64;
// The wasted hits that a batch may have. They cost about as much as starting a search on a GPU ten times.
constexpr std::size_t kWastedHits = 1 << 17;
constexpr std::size_t kSortTaskPairs = 1 << 13;

// Halving a batch quarters its wasted hits.
std::size_t next_limit(std::size_t limit, std::size_t wasted_hits) {
  if (wasted_hits > kWastedHits) return std::max(limit / 2, kLeastBatch);
  return wasted_hits < kWastedHits / 4 ? limit * 2 : limit;
}

// Turns pages of hits, which are sorted by score, into pairs sorted by row.
class PairSorter {
 public:
  explicit PairSorter(unsigned threads) : parallel_{threads} {}

  void pass_on(std::span<const std::uint64_t> rows, const Results& page, Sink<PairRecord>& out) {
    // Split the pairs into sorting tasks at row boundaries. Hold back the last row if its hits continue on
    // the next page.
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
                        [](const PairRecord& pair) { return std::pair{pair.a, pair.b}; });
    });
    if (whole > 0) out.write(std::span{pairs_}.first(whole));
    pairs_.erase(pairs_.begin(), pairs_.begin() + static_cast<std::ptrdiff_t>(whole));
  }

 private:
  std::vector<PairRecord> pairs_;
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

// Writes the pairs whose `a` is one of `rows`.
void write_pairs(Job& job, RowRange rows, Sink<PairRecord>& out) {
  SearchOptions options = job.options;
  options.k = kAllRows;
  const std::size_t most = job.searcher().preferred_batch(1);
  // Do not shrink batches over a streamed corpus. Wasted hits never outnumber the pairs, so they cost less
  // than extra passes would.
  const bool adapts = !job.searcher().impl().engine || !job.searcher().impl().engine->is_streamed();
  std::size_t limit = adapts ? std::min(kFirstBatch, most) : most;

  PairSorter sorter{job.given.device.threads};
  const auto pass_on = [&](std::span<const std::uint64_t> page_rows, const Results& page) {
    const ScopedTimer timer{job.writing_seconds};
    sorter.pass_on(page_rows, page, out);
  };
  PageStage sorting;
  RowBatches batches{job, rows, fixed_batch(job)};
  while (const RowBatches::RowBatch* batch = batches.next(limit)) {
    const RowQueries& queries = batch->queries;
    options.rows = job.options.rows & RowRange{.begin = batch->range.begin + 1};
    std::size_t wasted = 0;
    job.searcher().search_in_pages(queries.values, queries.rules, options, [&](Results& page) {
      require_answers(job, queries.rows, page);
      wasted += count_wasted(queries.rows, page);
      sorting.start(queries, page, pass_on);
    });
    if (adapts) limit = std::min(next_limit(limit, wasted), most);
    job.control.advance(batch->range.size());
  }
  sorting.wait();
}

struct PairBuilder final : GraphBuilder {
  PairBuilder(Job& its_job, Sink<PairRecord>& sink) : job{its_job}, out{sink} {}

  void search(RowRange rows) override {
    if (known == nullptr) return write_pairs(job, rows, out);
    const ScopedTimer timer{job.writing_seconds};
    std::uint64_t done = rows.begin;
    known->pairs.read(rows, [&](std::span<const PairRecord> pairs) {
      out.write(pairs);
      job.control.advance(pairs.back().a - std::exchange(done, pairs.back().a));
    });
    job.control.advance(rows.end - done);
  }

  Job& job;
  Sink<PairRecord>& out;
};

}  // namespace
}  // namespace hrxdb::jobs

hrxdb::SearchStats hrxdb::find_pairs(const Corpus& corpus, const JobOptions& options, Sink<PairRecord>& out,
                                     const JobControl& control) {
  const auto find = [](const Corpus& rows, const JobOptions& given, Sink<PairRecord>& sink,
                       const JobControl& its_control) {
    jobs::Job job{JobKind::kPairs, rows, given, sink, its_control, nullptr};
    jobs::PairBuilder builder{job, sink};
    return build_graph(JobKind::kPairs, job, builder);
  };
  return jobs::with_arranged_rows(find, corpus, options, out, control);
}
