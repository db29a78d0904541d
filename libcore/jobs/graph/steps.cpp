// A graph job in steps, between which it can be saved.
#include <algorithm>
#include <utility>

#include "base/stopwatch.h"
#include "jobs/graph/graph.h"
#include "jobs/graph/row_queries.h"
#include "jobs/resume/checkpoint.h"
#include "jobs/resume/pace.h"
#include "jobs/resume/resumable.h"
#include "kernels/contract/portable.h"

namespace hrxdb::jobs {
namespace {

using State = std::vector<std::uint64_t>;

// Each step fills and drains a pipeline, so there are no more than checkpoints need.
void in_steps(const GraphJob& job, RowRange left, Checkpoint& checkpoint,
              const std::function<State(RowRange rows)>& step) {
  const std::uint64_t first_size = checkpoint.is_kept() ? job.searcher.preferred_batch(1) : left.size();
  const std::uint64_t whole_batch = std::max<std::uint64_t>(fixed_batch(job), 1);
  const Resumable resumable{job.searcher, checkpoint};
  Pace pace{first_size, left.size(), checkpoint.interval_seconds(), resumable.saves_within_batches()};
  for (std::uint64_t done = checkpoint.start().done; !left.empty();) {
    const std::uint64_t size = std::min(pace.size(), left.size());
    const RowRange rows = left & RowRange{.end = kernels::round_up(left.begin + size, whole_batch)};
    const Stopwatch watch;
    State state = step(rows);
    pace.record(size, watch.seconds());
    left.begin = rows.end;
    checkpoint.mark({done += rows.size(), std::move(state)});
  }
}

}  // namespace

void write_graph(GraphJob& job, RowRange rows, Checkpoint& checkpoint, Self self, ResultWriter& out) {
  in_steps(job, rows, checkpoint, [&](RowRange step) {
    write_neighbours(job, step, self, out);
    return State{};
  });
}

void write_graph(GraphJob& job, RowRange rows, Checkpoint& checkpoint, GraphWriter& out) {
  const auto graph = make_pair_graph(job.searcher.corpus(), job.options, out);
  if (checkpoint.start().done > 0) graph->restore(checkpoint.start().state);
  in_steps(job, rows, checkpoint, [&](RowRange step) {
    graph->search(job, step);
    return checkpoint.is_kept() ? graph->state() : State{};
  });
  graph->finish();
}

}  // namespace hrxdb::jobs
