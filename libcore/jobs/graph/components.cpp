// Finds the connected components of the close pairs, by union-find.
//
// Each batch of rows is searched against all rows up to the batch's end. In a dense cluster, such as a
// million copies of one row, that would find a quadratic number of pairs. So lists are limited to
// kDenseCluster hits, and a full list triggers a search of its whole cluster. The cluster's members are
// already connected, so they are hidden (excluded from the hits). Once each member has been searched against
// all other rows, no later search needs them.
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

// At this size, listing a cluster's pairs costs about as much as the extra passes of search_dense_cluster().
constexpr std::uint64_t kDenseCluster = 1024;
constexpr std::size_t kLinesPerWrite = 1 << 18;

class ComponentBuilder final : public GraphBuilder {
 public:
  ComponentBuilder(Job& job, Sink<ComponentRecord>& out)
      : job_{job},
        rows_{job.options.rows & RowRange{0, job.corpus.rows()}},
        out_{out},
        parents_(rows_.size()),
        hidden_{job.options.excluded, job.corpus.rows()} {
    std::iota(parents_.begin(), parents_.end(), rows_.begin);
  }

  void search(RowRange rows) override {
    if (known != nullptr) hidden_ = {hidden_.snapshot() | known->settled, job_.corpus.rows()};
    RowBatches batches{job_, rows, fixed_batch(job_), settled()};
    while (RowBatches::RowBatch* batch = batches.next(job_.searcher().preferred_batch(kDenseCluster))) {
      if (known != nullptr) {
        known->pairs.read(batch->range, [this](std::span<const PairRecord> pairs) {
          for (const PairRecord& pair : pairs) join(pair.a, pair.b);
        });
      }
      RowQueries& queries = batch->queries;
      queries.erase_if([this](std::uint64_t row) { return hidden_.contains(row); });
      connect(queries, {rows_.begin, batch->range.end}, kDenseCluster);

      std::map<std::uint64_t, std::vector<std::uint64_t>> clusters;  // By component.
      for (std::size_t query = 0; query < results_.size(); ++query) {
        const std::uint64_t row = queries.rows[query];
        if (results_.hits(query).size() == kDenseCluster) clusters[root(row)].push_back(row);
      }
      for (auto& [component, members] : clusters) search_dense_cluster(std::move(members));
      job_.control.advance(batch->range.size());
    }
  }

  void finish() override {
    std::vector<ComponentRecord> lines;
    for (std::uint64_t row = rows_.begin; row < rows_.end; ++row) {
      if (!job_.options.excluded.contains(row)) lines.push_back({row, root(row)});
      if (lines.size() < kLinesPerWrite && row + 1 < rows_.end) continue;
      out_.write(lines);
      lines.clear();
    }
  }

  // Hiding rows only saves time, so the checkpoint does not record which are hidden.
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

  // Returns the lowest row of the row's component, and halves the path to it.
  std::uint64_t root(std::uint64_t row) {
    while (parent(row) != row) row = parent(row) = parent(parent(row));
    return row;
  }

  void join(std::uint64_t a, std::uint64_t b) {
    a = root(a);
    b = root(b);
    parent(std::max(a, b)) = std::min(a, b);
  }

  // Joins each query to its best k rows that are not hidden, and leaves the hits in results_.
  void connect(const RowQueries& queries, RowRange rows, std::uint64_t k) {
    SearchOptions options = job_.options;
    options.k = k;
    options.rows = hidden_.trim(rows);
    options.excluded = hidden_.snapshot();
    queries.search(job_, options, results_);
    for (std::size_t query = 0; query < results_.size(); ++query) {
      for (const Hit& hit : results_.hits(query)) join(queries.rows[query], hit.row);
    }
  }

  // Searches and hides all members of a dense cluster. `waiting` holds rows of one component whose lists were
  // full. Only the hits of full lists are added, since following a thin chain of rows would cost a pass over
  // the corpus for every few rows.
  void search_dense_cluster(std::vector<std::uint64_t> waiting) {
    std::erase_if(waiting, [this](std::uint64_t row) { return !hidden_.insert(row); });
    const std::size_t limit =
        fixed_batch(job_) != 0 ? fixed_batch(job_) : job_.searcher().preferred_batch(kDenseCluster);
    RowQueries queries;
    // A row whose list was full is searched alone, with no limit on k. That also hides most of the rows that
    // filled the other lists.
    for (bool alone = true; !waiting.empty();) {
      const std::size_t count = alone ? 1 : std::min(waiting.size(), limit);
      queries.rows.assign(waiting.end() - static_cast<std::ptrdiff_t>(count), waiting.end());
      waiting.resize(waiting.size() - count);
      queries.gather(job_, Parallel{job_.given.device.threads});
      connect(queries, rows_, alone ? kAllRows : kDenseCluster);

      std::vector<std::uint64_t> cut_off;
      for (std::size_t query = 0; query < count; ++query) {
        if (!alone && results_.hits(query).size() < kDenseCluster) continue;
        if (!alone) cut_off.push_back(queries.rows[query]);
        for (const Hit& hit : results_.hits(query)) {
          if (hidden_.insert(hit.row)) waiting.push_back(hit.row);
        }
      }
      waiting.insert(waiting.end(), cut_off.begin(), cut_off.end());
      alone = !cut_off.empty();
    }
  }

  Job& job_;
  const RowRange rows_;
  Sink<ComponentRecord>& out_;

  std::vector<std::uint64_t> parents_;  // The union-find forest over rows_. A parent is never a later row.
  RowMarks hidden_;                     // Excluded, settled by cells, or in a dense cluster.
  Results results_;
};

}  // namespace
}  // namespace hrxdb::jobs

hrxdb::SearchStats hrxdb::find_components(const Corpus& corpus, const JobOptions& options,
                                          Sink<ComponentRecord>& out, const JobControl& control) {
  jobs::Job job{JobKind::kComponents, corpus, options, out, control, nullptr};
  jobs::ComponentBuilder builder{job, out};
  return build_graph(JobKind::kComponents, job, builder);
}
