// The connected components of the pairs, by union-find.
//
// A search takes each batch against the rows up to its end. That would be quadratic in a *crowd*, such as a
// million copies of one row, so lists are cut off, and a full one sets off a search of the crowd as a whole.
// Its members are connected already, so they are hidden from each other; and once each has met all other
// rows, no later search needs them.
#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "base/errors.h"
#include "jobs/graph/graph.h"
#include "jobs/graph/row_marks.h"
#include "jobs/graph/row_queries.h"

namespace hrxdb::jobs {
namespace {

// With this many members, a crowd's pairs cost about as much as the few passes that would avoid them.
constexpr std::uint64_t kCrowd = 1024;
constexpr std::size_t kLinesPerWrite = 1 << 18;

class Components final : public PairGraph {
 public:
  Components(const Corpus& corpus, const SearchOptions& options, GraphWriter& out)
      : options_{options},
        rows_{options.rows & RowRange{0, corpus.rows()}},
        out_{out},
        parents_(rows_.size()),
        hidden_{options.excluded, corpus.rows()} {
    std::iota(parents_.begin(), parents_.end(), rows_.begin);
  }

  void search(GraphJob& job, RowRange rows) override {
    Parallel parallel{job.threads};
    RowBatches batches{job, rows, fixed_batch(job)};
    while (RowBatches::Batch* batch = batches.next(job.searcher.preferred_batch(kCrowd))) {
      RowQueries& queries = batch->queries;
      queries.erase_if([this](std::uint64_t row) { return hidden_.contains(row); });
      connect(job, queries, {rows_.begin, batch->range.end}, kCrowd);

      std::map<std::uint64_t, std::vector<std::uint64_t>> crowds;  // By component.
      for (std::size_t query = 0; query < results_.size(); ++query) {
        const std::uint64_t row = queries.rows[query];
        if (results_.hits(query).size() == kCrowd) crowds[root(row)].push_back(row);
      }
      for (auto& [component, members] : crowds) search_crowd(job, parallel, std::move(members));
      job.on_progress(batch->range.size());
    }
  }

  void finish() override {
    std::vector<RowPair> lines;
    for (std::uint64_t row = rows_.begin; row < rows_.end; ++row) {
      if (!options_.excluded.contains(row)) lines.push_back({row, root(row)});
      if (lines.size() < kLinesPerWrite && row + 1 < rows_.end) continue;
      out_.write(lines);
      lines.clear();
    }
  }

  // Hidden rows only save time, so they are not kept.
  [[nodiscard]] std::vector<std::uint64_t> state() const override { return parents_; }

  void restore(std::span<const std::uint64_t> state) override {
    bool sound = state.size() == parents_.size();
    for (std::uint64_t row = rows_.begin; const std::uint64_t up : state) {
      sound &= RowRange{rows_.begin, ++row}.contains(up);
    }
    if (!sound) throw data_error("the saved components do not fit the corpus");
    parents_.assign(state.begin(), state.end());
  }

 private:
  std::uint64_t& parent(std::uint64_t row) { return parents_[row - rows_.begin]; }

  // The lowest row of the component. Halves the path to it.
  std::uint64_t root(std::uint64_t row) {
    while (parent(row) != row) row = parent(row) = parent(parent(row));
    return row;
  }

  void join(std::uint64_t a, std::uint64_t b) {
    a = root(a);
    b = root(b);
    parent(std::max(a, b)) = std::min(a, b);
  }

  // Joins each query to its best k among the rows that are not hidden, and leaves those in results_.
  void connect(GraphJob& job, const RowQueries& queries, RowRange rows, std::uint64_t k) {
    SearchOptions options = options_;
    options.k = k;
    options.rows = hidden_.trim(rows);
    options.excluded = hidden_.snapshot();
    queries.search(job, options, results_);
    for (std::size_t query = 0; query < results_.size(); ++query) {
      for (const Hit& hit : results_.hits(query)) join(queries.rows[query], hit.row);
    }
  }

  // `waiting` holds rows of one component whose lists were full. Only the hits of such lists join the crowd,
  // since following a thin chain would take a pass over the corpus for every few rows.
  void search_crowd(GraphJob& job, Parallel& parallel, std::vector<std::uint64_t> waiting) {
    std::erase_if(waiting, [this](std::uint64_t row) { return !hidden_.insert(row); });
    const std::size_t limit = fixed_batch(job) != 0 ? fixed_batch(job) : job.searcher.preferred_batch(kCrowd);
    RowQueries queries;
    // After a full list, its row goes alone and with no limit, which hides what made the others' full too.
    for (bool alone = true; !waiting.empty();) {
      const std::size_t count = alone ? 1 : std::min(waiting.size(), limit);
      queries.rows.assign(waiting.end() - static_cast<std::ptrdiff_t>(count), waiting.end());
      waiting.resize(waiting.size() - count);
      queries.gather(job, parallel);
      connect(job, queries, rows_, alone ? kAllRows : kCrowd);

      std::vector<std::uint64_t> cut_off;
      for (std::size_t query = 0; query < count; ++query) {
        if (!alone && results_.hits(query).size() < kCrowd) continue;
        if (!alone) cut_off.push_back(queries.rows[query]);
        for (const Hit& hit : results_.hits(query)) {
          if (hidden_.insert(hit.row)) waiting.push_back(hit.row);
        }
      }
      waiting.insert(waiting.end(), cut_off.begin(), cut_off.end());
      alone = !cut_off.empty();
    }
  }

  const SearchOptions options_;
  const RowRange rows_;
  GraphWriter& out_;

  std::vector<std::uint64_t> parents_;  // Of rows_. A row's parent is never a later row.
  RowMarks hidden_;                     // Excluded from the start, or in a crowd.
  Results results_;
};

}  // namespace

std::unique_ptr<PairGraph> make_components(const Corpus& corpus, const SearchOptions& options,
                                           GraphWriter& out) {
  return std::make_unique<Components>(corpus, options, out);
}

}  // namespace hrxdb::jobs
