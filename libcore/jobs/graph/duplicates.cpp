// A row is dropped if an earlier kept row is within the bounds, and the best of those is its twin.
//
// Only the pairs of kept rows matter, so a search finds few others. Each batch first asks for its best twins
// among the kept rows before it, with k = 1. The rows that have none are then searched against the batch.
#include <algorithm>
#include <deque>
#include <utility>

#include "base/errors.h"
#include "jobs/graph/graph.h"
#include "jobs/graph/row_marks.h"
#include "jobs/graph/row_queries.h"
#include "kernels/contract/key.h"

namespace hrxdb::jobs {
namespace {

// Within a batch, lists are cut off here. Among many copies most of them are never read, as their rows
// are dropped first; a kept row whose list is full is searched again.
constexpr std::uint64_t kShortList = 128;

class Duplicates final : public PairGraph {
 public:
  Duplicates(const Corpus& corpus, const SearchOptions& options, GraphWriter& out)
      : options_{options},
        rows_{options.rows & RowRange{0, corpus.rows()}},
        out_{out},
        not_kept_{options.excluded, corpus.rows()},
        open_row_{rows_.begin} {}

  void search(GraphJob& job, RowRange rows) override {
    Stage writing;
    RowBatches batches{job, rows, fixed_batch(job)};
    while (RowBatches::Batch* batch = batches.next(job.searcher.preferred_batch(kShortList))) {
      search_earlier_rows(job, batch->queries);
      batch->queries.erase_if([this](std::uint64_t row) { return not_kept_.contains(row); });
      search_within(job, *batch);
      writing.start([this, &job, lines = take_lines(batch->range.end)] {
        const Timed timed{job.seconds.writing};
        out_.write(lines);
      });
      job.on_progress(batch->range.size());
    }
    writing.wait();
  }

  // The open row, and the words of the bitmap. No twin is open between searches.
  [[nodiscard]] std::vector<std::uint64_t> state() const override {
    std::vector<std::uint64_t> words{open_row_};
    words.insert(words.end(), not_kept_.words().begin(), not_kept_.words().end());
    return words;
  }

  void restore(std::span<const std::uint64_t> state) override {
    const std::size_t words = not_kept_.words().size();
    if (state.size() != 1 + words || state[0] < rows_.begin || state[0] > std::max(rows_.begin, rows_.end)) {
      throw data_error("the saved duplicates do not fit the corpus");
    }
    open_row_ = state[0];
    not_kept_ = RowMarks{RowSet::from_bitmap({state.begin() + 1, state.end()}), words * 64};
  }

 private:
  // Applies the definition to one pair. Whether `a` is kept must be settled by now, and the pairs of any one
  // `b` must come in rising order of `a`.
  void add(const RowPair& pair) {
    if (not_kept_.contains(pair.a)) return;
    const std::size_t place = pair.b - open_row_;
    if (place >= twins_.size()) twins_.resize(place + 1, {.row = kNoTwin});
    const auto merit = [this](float score) { return kernels::oriented(options_.metric, score); };
    if (not_kept_.insert(pair.b) || merit(pair.score) > merit(twins_[place].score)) {
      twins_[place] = {pair.a, pair.score};
    }
  }

  std::vector<RowPair> take_lines(std::uint64_t end) {
    std::vector<RowPair> lines;
    for (; open_row_ < end; ++open_row_) {
      const Hit twin = twins_.empty() ? Hit{.row = kNoTwin} : twins_.front();
      if (!twins_.empty()) twins_.pop_front();
      if (!options_.excluded.contains(open_row_)) lines.push_back({open_row_, twin.row, twin.score});
    }
    return lines;
  }

  void search_earlier_rows(GraphJob& job, const RowQueries& queries) {
    SearchOptions options = options_;
    options.k = 1;
    options.rows = not_kept_.trim({rows_.begin, open_row_});
    if (options.rows.empty()) return;
    options.excluded = not_kept_.snapshot();
    queries.search(job, options, results_);
    for (std::size_t query = 0; query < results_.size(); ++query) {
      for (const Hit& hit : results_.hits(query)) add({hit.row, queries.rows[query], hit.score});
    }
  }

  // Dropped rows can be hits here, as they may yet find a better twin.
  void search_within(GraphJob& job, const RowBatches::Batch& batch) {
    SearchOptions options = options_;
    options.k = kShortList;
    options.rows = batch.range;
    batch.queries.search(job, options, results_);

    options.k = kAllRows;
    for (std::size_t query = 0; query < results_.size(); ++query) {
      const std::uint64_t row = batch.queries.rows[query];
      if (not_kept_.contains(row)) continue;
      std::span hits = results_.hits(query);
      if (hits.size() == kShortList) {
        options.rows.begin = row + 1;
        batch.queries.only(query).search(job, options, long_list_);
        hits = long_list_.hits(0);
      }
      for (const Hit& hit : hits) {
        if (hit.row > row) add({row, hit.row, hit.score});
      }
    }
  }

  const SearchOptions options_;
  const RowRange rows_;
  GraphWriter& out_;

  RowMarks not_kept_;       // Dropped, or excluded from the start.
  std::uint64_t open_row_;  // The first row without a line.
  std::deque<Hit> twins_;   // The best so far, from that row on.
  Results results_;
  Results long_list_;
};

}  // namespace

std::unique_ptr<PairGraph> make_duplicates(const Corpus& corpus, const SearchOptions& options,
                                           GraphWriter& out) {
  return std::make_unique<Duplicates>(corpus, options, out);
}

}  // namespace hrxdb::jobs
