// The loop that all graph jobs share. It splits their rows into steps, and marks the checkpoint after each.
#include "jobs/graph/graph.h"

#include <algorithm>

#include "base/stopwatch.h"
#include "jobs/graph/row_queries.h"
#include "jobs/row_filter.h"
#include "kernels/contract/portable.h"
#include "search/searcher_impl.h"

namespace hrxdb::jobs {
namespace {

// The value of JobStage::trend. Pairs searches each row against the later rows, so it speeds up. Duplicates
// and components search against the earlier rows, so they slow down.
double trend_of(JobKind kind, RowRange rows, std::uint64_t corpus_rows) {
  if (kind == JobKind::kGraph || rows.empty()) return 0;
  if (kind != JobKind::kPairs) return 1;
  return -static_cast<double>(rows.size()) / static_cast<double>(2 * corpus_rows - rows.begin - rows.end);
}

}  // namespace

SearchStats build_graph(JobKind kind, Job& job, GraphBuilder& builder) {
  // Duplicates and components depend on all the other rows, so they cannot be split by their queries.
  const RowRange asked = kind == JobKind::kDedup || kind == JobKind::kComponents
                             ? job.options.rows
                             : without_offset(job.given.query_rows, job.given.filter);
  const RowRange all = asked & RowRange{job.settled_rows, job.corpus.rows()};
  Checkpoint& checkpoint = job.checkpoint;
  RowRange left{all.begin + checkpoint.start().done, all.end};
  job.open_output();
  // A job that resumes near its end has less to gain from cells, which always join all the rows.
  const std::optional<KnownPairs> known =
      16 * left.size() > all.size() ? join_by_cells(kind, job) : std::nullopt;
  if (known && !known->has_crowded_rows) {
    job.start_idle_searcher();
  } else if (known) {
    job.start_searcher_without(known->settled, all.size() - known->settled.count());
  } else {
    job.start_searcher(left.size(), all.size());
  }
  if (known) {
    builder.known = &*known;
    job.add_stats(known->stats);
    job.searcher().impl().check_rows(known->row_stats, job.options.metric);
  }
  builder.prepare();
  job.control.begin({"searching", "rows", left.size(), known ? 0 : trend_of(kind, left, job.corpus.rows())});
  if (checkpoint.start().done > 0) builder.restore(checkpoint.start().state);

  // Each step pays to fill and drain a pipeline, so make only as many steps as checkpoints need.
  StepSizer sizer =
      job.step_sizer(checkpoint.is_kept() ? job.searcher().preferred_batch(1) : left.size(), left.size());
  const std::uint64_t whole_batch = std::max<std::uint64_t>(fixed_batch(job), 1);
  while (!left.empty()) {
    const std::uint64_t size = std::min(sizer.size(), left.size());
    const RowRange rows = left & RowRange{.end = kernels::round_up(left.begin + size, whole_batch)};
    const Stopwatch watch;
    builder.search(rows);
    sizer.record(size, watch.seconds());
    left.begin = rows.end;
    checkpoint.mark(
        {left.begin - all.begin, checkpoint.is_kept() ? builder.state() : std::vector<std::uint64_t>{}});
  }
  builder.finish();
  SearchStats stats = job.finish();
  if (known) stats.device = known->stats.device;
  return stats;
}

}  // namespace hrxdb::jobs
