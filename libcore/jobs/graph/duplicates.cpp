// Finds duplicates. A row is dropped if an earlier kept row is within the score bounds; the most similar such
// row is its twin.
//
// Only pairs with a kept row matter, so this avoids finding the others. Each batch is first searched against
// the kept rows before it, with k = 1. The rows that find no twin there are then searched against the batch
// itself.
#include <algorithm>
#include <deque>
#include <utility>

#include "base/errors.h"
#include "jobs/data_sets/arranged_rows.h"
#include "jobs/graph/graph.h"
#include "jobs/graph/row_marks.h"
#include "jobs/graph/row_queries.h"
#include "kernels/contract/better.h"

namespace hrxdb::jobs {
namespace {

// The k of the search within a batch. Among many copies of a row, most lists are never read because their
// rows are dropped first. A kept row whose list is full is searched again with no limit.
constexpr std::uint64_t kShortList = 128;

class DedupBuilder final : public GraphBuilder {
 public:
  DedupBuilder(Job& job, Sink<DedupRecord>& out)
      : job_{job},
        rows_{job.options.rows & RowRange{0, job.corpus.rows()}},
        out_{out},
        not_kept_{job.options.excluded, job.corpus.rows()},
        open_row_{std::max(rows_.begin, job.settled_rows)} {}

  void search(RowRange rows) override {
    if (known != nullptr && !hidden_)
      hidden_.emplace(not_kept_.snapshot() | known->settled, job_.corpus.rows());
    BackgroundTask writing;
    RowBatches batches{job_, rows, fixed_batch(job_), settled()};
    while (RowBatches::RowBatch* batch = batches.next(job_.searcher().preferred_batch(kShortList))) {
      search_earlier_rows(batch->queries);
      batch->queries.erase_if([this](std::uint64_t row) { return not_kept_.contains(row); });
      search_within(*batch);
      writing.start([this, lines = take_lines(batch->range.end)] {
        const ScopedTimer timer{job_.writing_seconds};
        out_.write(lines);
      });
      job_.control.advance(batch->range.size());
    }
    writing.wait();
  }

  // The state is open_row_ and then the bitmap not_kept_. twins_ is empty between calls of search().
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
  // Drops pair.b if pair.a is kept, and remembers its best twin. Whether `a` is kept must already be decided.
  void add(const PairRecord& pair) {
    if (not_kept_.contains(pair.a)) return;
    const std::size_t place = pair.b - open_row_;
    if (place >= twins_.size()) twins_.resize(place + 1);
    const Hit twin{pair.a, pair.score};
    if (hidden_) hidden_->insert(pair.b);
    if (not_kept_.insert(pair.b) || kernels::Better{job_.options.metric}(twin, *twins_[place]))
      twins_[place] = twin;
  }

  std::vector<DedupRecord> take_lines(std::uint64_t end) {
    std::vector<DedupRecord> lines;
    lines.reserve(end - std::min(open_row_, end));
    for (; open_row_ < end; ++open_row_) {
      const std::optional<Hit> twin = twins_.empty() ? std::nullopt : twins_.front();
      if (!twins_.empty()) twins_.pop_front();
      if (!job_.options.excluded.contains(open_row_)) lines.push_back({open_row_, twin});
    }
    return lines;
  }

  void search_earlier_rows(const RowQueries& queries) {
    SearchOptions options = job_.options;
    options.k = 1;
    if (known != nullptr && queries.rows.empty()) return;
    RowMarks& hidden = hidden_ ? *hidden_ : not_kept_;
    options.rows = hidden.trim({rows_.begin, open_row_});
    if (options.rows.empty()) return;
    options.excluded = hidden.snapshot();
    queries.search(job_, options, results_);
    for (std::size_t query = 0; query < results_.size(); ++query) {
      for (const Hit& hit : results_.hits(query)) add({hit.row, queries.rows[query], hit.score});
    }
  }

  // Rows that have been dropped are not excluded here, as the batch may hold a better twin for them.
  void search_within(const RowBatches::RowBatch& batch) {
    SearchOptions options = job_.options;
    options.k = kShortList;
    options.rows = batch.range;
    batch.queries.search(job_, options, results_);

    // Rows are decided in order. A known pair waits for the queries before its later row.
    std::size_t query = 0;
    const auto add_hits_before = [&](std::uint64_t row) {
      for (; query < results_.size() && batch.queries.rows[query] < row; ++query)
        add_later_hits(batch, query);
    };
    if (known != nullptr) {
      known->pairs.read(batch.range, [&](std::span<const PairRecord> pairs) {
        for (const PairRecord& pair : pairs) {
          add_hits_before(pair.b);
          add(pair);
        }
      });
    }
    add_hits_before(batch.range.end);
  }

  void add_later_hits(const RowBatches::RowBatch& batch, std::size_t query) {
    const std::uint64_t row = batch.queries.rows[query];
    if (not_kept_.contains(row)) return;
    std::span hits = results_.hits(query);
    if (hits.size() == kShortList) {
      SearchOptions options = job_.options;
      options.k = kAllRows;
      options.rows = {row + 1, batch.range.end};
      batch.queries.only(query).search(job_, options, long_list_);
      hits = long_list_.hits(0);
    }
    for (const Hit& hit : hits) {
      if (hit.row > row) add({row, hit.row, hit.score});
    }
  }

  Job& job_;
  const RowRange rows_;
  Sink<DedupRecord>& out_;

  RowMarks not_kept_;                     // Dropped, or excluded from the start.
  std::optional<RowMarks> hidden_;        // After a join by cells: those, and the settled rows.
  std::uint64_t open_row_;                // The first row without a record.
  std::deque<std::optional<Hit>> twins_;  // The best twin so far of each row from open_row_ on.
  Results results_;
  Results long_list_;
};

}  // namespace
}  // namespace hrxdb::jobs

hrxdb::SearchStats hrxdb::deduplicate(const Corpus& corpus, const JobOptions& options, Sink<DedupRecord>& out,
                                      const JobControl& control) {
  const auto find = [](const Corpus& rows, const JobOptions& given, Sink<DedupRecord>& sink,
                       const JobControl& its_control) {
    jobs::Job job{JobKind::kDedup, rows, given, sink, its_control, nullptr};
    jobs::DedupBuilder builder{job, sink};
    return build_graph(JobKind::kDedup, job, builder);
  };
  return jobs::with_arranged_rows(find, corpus, options, out, control);
}
