// Shares a join out among the devices or ranks, collects their pairs, and saves them for a job that resumes.
#include "jobs/graph/cell_join.h"

#include <algorithm>
#include <cmath>
#include <mutex>
#include <numeric>

#include "backend/assigner.h"
#include "base/allowance.h"
#include "base/digest.h"
#include "base/stopwatch.h"
#include "jobs/graph/cell_plan.h"
#include "jobs/graph/join_journal.h"
#include "jobs/resume/journal_folder.h"
#include "search/placement.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {
namespace {

using backend::kNoCluster;
using kernels::FoundPair;
using Workers = std::vector<std::unique_ptr<CellWorker>>;

// Every part reads every row, so there are no more than checkpoints and several devices need.
constexpr double kMostTimedParts = 16;
constexpr std::uint64_t kPartsForEachWorker = 2;
// With no budget given, the pairs may take this much memory or a quarter of the corpus's size.
constexpr std::uint64_t kLeastPairBytes = 64 << 20;

// The members of all cells, in one order that any range can be cut from. A *group* is a cell's settled
// members or, after all of those, its other ones.
struct MemberOrder {
  MemberOrder(std::span<const std::uint32_t> labels, std::uint32_t cell_count, const RowSet& settled)
      : cells{cell_count}, starts(2 * std::size_t{cells} + 1) {
    const auto group_of = [&](std::uint32_t row) {
      return labels[row] + (settled.contains(row) ? 0 : cells);
    };
    for (std::uint32_t row = 0; row < labels.size(); ++row) {
      if (labels[row] != kNoCluster) ++starts[group_of(row) + 1];
    }
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    rows.resize(starts.back());
    std::vector<std::uint32_t> next = starts;
    for (std::uint32_t row = 0; row < labels.size(); ++row) {
      if (labels[row] != kNoCluster) rows[next[group_of(row)]++] = row;
    }
  }

  [[nodiscard]] std::uint64_t first_unsettled() const { return starts[cells]; }

  std::uint32_t cells;
  std::vector<std::uint32_t> starts;  // Of each group.
  std::vector<std::uint32_t> rows;
};

class CellJoin {
 public:
  CellJoin(Job& job, const JoinScope& scope, Workers& workers, const CellPlan& plan, KnownPairs& known)
      : job_{job}, scope_{scope}, workers_{workers}, plan_{plan}, known_{known}, labels_(job.corpus.rows()) {}

  // Returns false if some row cannot be joined.
  bool label() {
    constexpr std::uint64_t kStepRows = 1 << 24;
    const std::uint64_t step =
        std::min(kernels::ceil_div<std::uint64_t>(labels_.size(), workers_.size()),
                 workers_.front()->most_members() < labels_.size() ? kStepRows : UINT64_MAX);
    job_.control.begin({"finding cells", "rows", labels_.size()});
    double longest_squares = 0;
    bool has_bad_rows = false;
    std::uint64_t next = 0;
    on_each_worker([&](CellWorker& worker, std::unique_lock<std::mutex>& lock) {
      const std::uint64_t first_hit = job_.options.rows.begin;
      const RowRange rows =
          RowRange{next, next + step} & RowRange{0, next < first_hit ? first_hit : labels_.size()};
      if (rows.empty()) return false;
      next = rows.end;
      lock.unlock();
      const LabelledRows labelled =
          worker.label(plan_.centroids, rows, std::span{labels_}.subspan(rows.begin, rows.size()));
      lock.lock();
      if (rows.begin >= first_hit) known_.row_stats.add(labelled.stats, rows.begin);
      has_bad_rows = has_bad_rows || labelled.stats.bad_rows > 0;
      longest_squares = std::max(longest_squares, labelled.longest_squares);
      job_.control.advance(rows.size());
      return true;
    });
    const Corpus::Impl& corpus = job_.corpus.impl();
    if (known_.row_stats.bad_rows > 0 && !corpus.skip_bad)
      throw corpus.bad_row_error(known_.row_stats.first_bad_row);
    // Only a search can tell whether a bad row among the queries is an error.
    if (has_bad_rows && !corpus.skip_bad) return false;
    leave_out(job_.options.excluded, labels_);
    return std::sqrt(longest_squares) <= kernels::kLongestJoinedNorm;
  }

  void join() {
    const RowSet unsettled = known_.settled.complement(labels_.size());
    if (!scope_.joins_subjects)
      leave_out((known_.settled | scope_.others()).complement(labels_.size()), labels_);
    const MemberOrder order{labels_, static_cast<std::uint32_t>(plan_.centroids.size() / job_.corpus.dims()),
                            known_.settled};
    if (order.first_unsettled() < order.rows.size()) leave_out(unsettled, settled_labels_ = labels_);
    if (!scope_.joins_subjects) leave_out(known_.settled, labels_);
    JoinJournal journal{
        job_.checkpoint.journal(),
        [&] {
          return Digest{}.add_list(plan_.centroids).add_list(order.starts).add_list(order.rows).value();
        },
        known_.pairs};
    std::vector<RowRange> left =
        journal.without_done({{order.first_unsettled(), order.rows.size()}, {0, order.first_unsettled()}});
    std::uint64_t members = 0;
    for (const RowRange& range : left) members += range.size();
    job_.control.begin({"joining cells", "rows", members});

    const double timed_parts =
        std::clamp(std::ceil(plan_.seconds / job_.checkpoint.interval_seconds()), 1.0, kMostTimedParts);
    const std::uint64_t parts = std::max(static_cast<std::uint64_t>(timed_parts),
                                         workers_.size() > 1 ? kPartsForEachWorker * workers_.size() : 1);
    const std::uint64_t most = kernels::ceil_div<std::uint64_t>(order.rows.size() + 1, parts);
    on_each_worker([&](CellWorker& worker, std::unique_lock<std::mutex>& lock) {
      if (left.empty()) return false;
      const RowRange part =
          left.back() & RowRange{.end = left.back().begin + std::min(most, worker.most_members())};
      left.back().begin = part.end;
      if (left.back().empty()) left.pop_back();
      lock.unlock();
      join_part(order, part, worker);
      lock.lock();
      journal.add_done(part);
      return true;
    });
    known_.pairs.seal();
  }

 private:
  static void leave_out(const RowSet& rows, std::vector<std::uint32_t>& labels) {
    for (std::size_t row = 0; rows.bitmap() && row < labels.size(); ++row) {
      if (rows.contains(row)) labels[row] = kNoCluster;
    }
  }

  // Each worker has a thread, which calls step(worker, lock) with the mutex held until that returns false.
  template <typename Step>
  void on_each_worker(const Step& step) {
    bool has_failed = false;
    Parallel{static_cast<unsigned>(workers_.size())}.for_each(workers_.size(), [&](std::size_t i, unsigned) {
      std::unique_lock lock{mutex_};
      try {
        while (!has_failed && step(*workers_[i], lock)) {
        }
      } catch (...) {
        if (!lock) lock.lock();
        has_failed = true;
        throw;
      }
    });
  }

  void join_part(const MemberOrder& order, RowRange part, CellWorker& worker) {
    std::vector<std::uint32_t> cells;
    std::vector<std::uint32_t> starts{0};
    for (std::uint32_t group = 0; group + 1 < order.starts.size(); ++group) {
      const RowRange own = part & RowRange{order.starts[group], order.starts[group + 1]};
      if (own.empty()) continue;
      cells.push_back(group % order.cells);
      starts.push_back(static_cast<std::uint32_t>(own.end - part.begin));
    }
    double done = 0;
    std::uint64_t reported = 0;
    worker.join({plan_.centroids, cells, starts, std::span{order.rows}.subspan(part.begin, part.size())},
                part.begin < order.first_unsettled() ? labels_ : settled_labels_,
                [&](std::span<FoundPair> pairs, double share) {
                  pairs = wanted_of(pairs);
                  const std::scoped_lock lock{mutex_};
                  known_.pairs.add(pairs);
                  const auto members = std::min<std::uint64_t>(
                      std::llround((done += share) * static_cast<double>(part.size())), part.size());
                  job_.control.advance(members - std::exchange(reported, members));
                });
  }

  // A row that visits only the members that are not settled has no label in the first array.
  [[nodiscard]] std::uint32_t cell_of(std::uint32_t row) const {
    return labels_[row] != kNoCluster || settled_labels_.empty() ? labels_[row] : settled_labels_[row];
  }

  // Drops the pairs of one id, if those are excluded, and repeats. Two rows of one cell each visit the other,
  // or neither does, so the visit of the earlier row is enough.
  [[nodiscard]] std::span<FoundPair> wanted_of(std::span<FoundPair> pairs) const {
    const auto removed = std::ranges::remove_if(pairs, [&](const FoundPair& pair) {
      if (pair.visitor >= pair.member && cell_of(pair.visitor) == cell_of(pair.member)) return true;
      const auto id = job_.given.exclude_query_id ? job_.corpus.id(pair.visitor) : std::nullopt;
      return id && id == job_.corpus.id(pair.member);
    });
    return pairs.first(pairs.size() - removed.size());
  }

  Job& job_;
  const JoinScope scope_;
  Workers& workers_;
  const CellPlan& plan_;
  KnownPairs& known_;
  std::vector<std::uint32_t> labels_;          // During the join, of the rows that visit the settled members.
  std::vector<std::uint32_t> settled_labels_;  // Of the rows that visit the other members.
  std::mutex mutex_;
};

std::optional<KnownPairs> join_with(JobKind kind, Job& job, const JoinScope& scope, Workers& workers) {
  const std::uint64_t rows = job.corpus.rows();
  std::uint64_t held = 0;
  for (const auto& worker : workers) held += worker->most_members();
  DeviceOptions device = job.given.device;
  device.device = workers.front()->device();

  Stopwatch watch;
  job.control.begin({"sampling"});
  const std::optional<CellPlan> plan =
      plan_cells(kind, job, scope, device, kernels::ceil_div(rows * workers.size(), held));
  if (!plan) return std::nullopt;
  const std::uint64_t corpus_bytes = rows * source_of(job.corpus).row_bytes();
  const std::uint64_t memory_bytes =
      device.memory_bytes != 0
          ? device.memory_bytes / 4
          : std::min(std::max(corpus_bytes / 4, kLeastPairBytes), available_memory_bytes() / 4);
  const bool is_by_later = kind == JobKind::kDedup || kind == JobKind::kComponents;
  KnownPairs known{.pairs = {rows, is_by_later ? PairOrder::kByLater : PairOrder::kByEarlier, memory_bytes,
                             device.threads},
                   .settled = (plan->crowded | scope.others()).complement(rows)};
  known.has_crowded_rows = known.settled.count() < scope.subjects.size();
  known.stats.seconds["plan_cells"] = watch.seconds();

  CellJoin join{job, scope, workers, *plan, known};
  watch = {};
  if (!join.label()) return std::nullopt;
  known.stats.seconds["find_cells"] = watch.seconds();
  watch = {};
  join.join();
  known.stats.seconds["join_cells"] = watch.seconds();

  for (const auto& worker : workers) {
    const SearchStats own = worker->stats();
    known.stats.device += (known.stats.device.empty() ? "" : ",") + worker->device();
    if (!own.kernel.empty()) known.stats.kernel = own.kernel;
    known.stats.rows_rescored += own.rows_rescored;
  }
  return known;
}

}  // namespace

std::optional<KnownPairs> join_by_cells(JobKind kind, Job& job) {
  const std::optional<JoinScope> scope = scope_for_cells(kind, job);
  if (!scope) return std::nullopt;
  try {
    Workers workers = job.make_cell_workers();
    if (scope->joins_subjects) job.keep_loaded(workers.front()->loaded_rows());
    return join_with(kind, job, *scope, workers);
  } catch (const Error& error) {
    // A search can do with less memory than cells, and reports it better if it cannot. Other ranks may be in
    // the middle of a message, though.
    const bool lacks_memory =
        dynamic_cast<const backend::OutOfMemory*>(&error) != nullptr || error.kind() == ErrorKind::kUsage;
    if (!lacks_memory || job.given.mpi != nullptr) throw;
  }
  return std::nullopt;
}

}  // namespace hrxdb::jobs
