// Sets up a job's checkpoint, output and searcher. The searcher may be exact, go through an index, or be
// spread over MPI ranks.
#include "jobs/job.h"

#include <fmt/format.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "index/index_file.h"
#include "jobs/background_task.h"
#include "jobs/profile.h"
#include "jobs/recall_tuning.h"
#include "jobs/resume/journal_folder.h"
#include "jobs/row_filter.h"
#include "records/output/answer_output.h"
#include "search/engines/engines.h"
#include "search/ranks/tree.h"
#include "search/searcher_impl.h"
#include "store/row_groups.h"

namespace hrxdb {

struct MpiJob::Impl {
  static Placement place_index(const Corpus& corpus, const ranks::RankIndex& index,
                               const DeviceOptions& options) {
    Searcher searcher = Index::open(index.path).searcher(corpus, {index.probes, index.rerank}, options);
    return {searcher.impl().stats.device, std::move(searcher.impl().engine)};
  }

  ranks::Tree tree{place_index};
};

MpiJob::MpiJob() : impl_{std::make_unique<Impl>()} {}
MpiJob::~MpiJob() = default;
unsigned MpiJob::rank() const { return impl_->tree.rank(); }
void MpiJob::serve(const ReadOptions& read, const DeviceOptions& device) { impl_->tree.serve(read, device); }
void MpiJob::finish() { impl_->tree.finish(); }
void MpiJob::abort(int status) { impl_->tree.abort(status); }

}  // namespace hrxdb

namespace hrxdb::jobs {
namespace {

// `calls` is how many corpora the job has joined.
void require_shared_files(const Corpus& corpus, std::size_t calls) {
  const std::vector<CorpusOrigin>& origins = corpus.impl().origins;
  for (const CorpusOrigin& origin : origins) {
    if (origins.size() != calls || origin.files.empty()) {
      throw usage_error(
          "with `mpi` each rank opens the corpus, so it must come from one call of Corpus::open");
    }
    for (const auto& [path, stamp] : origin.files) {
      if (stamp && !path.starts_with("/dev/fd/") && path != "/dev/stdin") continue;
      throw usage_error(path + ": with `mpi` each rank opens the corpus, so it cannot come from a stream");
    }
  }
}

JobCheckpoint checked_start(JobKind kind, const Corpus& corpus, JobOptions options, SinkBase& out,
                            const JobControl& control, const QueryInput* input) {
  if (kind != JobKind::kSearch && kind != JobKind::kScoreAll) corpus.impl().refuse_documents();
  if (options.index) corpus.impl().refuse_documents("an index");
  if (!options.metric && !options.index) options.metric = corpus.metric().value_or(Metric::kCosine);
  check_job(kind, options, out);
  if (options.mpi != nullptr) require_shared_files(corpus, options.against ? 2 : 1);
  if (input != nullptr && input->by == QueriesBy::kId) require_ids(corpus, "`by` id");
  if (input != nullptr && !input->show.empty()) {
    if (kind != JobKind::kSearch) throw usage_error("`query_show` goes only with a search for the best hits");
    if (out.file() != nullptr) check_room_for_columns(out.file()->options, "`query_show`");
  }
  return {control, out, [&] { return identify_job(kind, corpus, options, input); }};
}

}  // namespace

Job::Job(JobKind kind, const Corpus& rows, const JobOptions& given_options, SinkBase& out,
         const JobControl& job_control, const QueryInput* input)
    : corpus{rows},
      given{given_options},
      control{job_control},
      checkpoint{checked_start(kind, corpus, given, out, control, input)},
      options{resolve_options(given, corpus, control.warn)},
      settled_rows{kind == JobKind::kDedup && given.against ? given.against->rows() : 0},
      out_{out} {
  if (input == nullptr) return;
  queries = query_options(*input, given, options.metric);
  if (given.recall != 0) prepare_for_sampling(*queries);
}

Job::~Job() {
  if (searcher_) searcher_->impl().journal = nullptr;  // The caller may keep the searcher.
}

void Job::open_output() {
  OutputContext context{.corpus = corpus,
                        .search = options,
                        .numbers = {given.filter.row_offset.value_or(0)},
                        .threads = given.device.threads,
                        .warn = control.warn,
                        .opener = checkpoint.opener(),
                        .check_cancelled = [this] { control.advance(0); },
                        .group_by = given.group_by,
                        .self_first = given.self_first && !queries,
                        .is_part = given.filter.row_offset || given.filter.rows,
                        .shared_rules = given.filter.where};
  // These strings are only hashed. Existing partial results have hashes of this spelling, so it must not
  // change.
  if (given.exclude_query_id) context.shared_rules.push_back(fmt::format("--{}", "exclude-query-id"));
  if (given.index) context.shared_rules.push_back(fmt::format("--{}", "index"));
  if (given.relative_margin) context.shared_rules.push_back(fmt::to_string(*given.relative_margin));
  if (options.k != kAllRows) context.search.k -= given.skip;
  open_files(out_, context);
}

Searcher Job::place_searcher(RowRange rows, const DeviceOptions& device) const {
  std::optional<Effort> effort;  // Empty for an exact search.
  if (given.index && given.recall != 0) {
    TunedSearcher tuned = tuned_searcher(corpus, queries, given, options, device, control);
    if (given.mpi == nullptr) return std::move(tuned.searcher);
    if (tuned.searcher.impl().is_approximate) effort = tuned.report->effort;
  } else if (given.index) {
    effort = given.effort;
  }
  const auto place = [&] {
    if (given.mpi == nullptr)
      return effort ? given.index->searcher(corpus, *effort, device) : Searcher{corpus, rows, device};
    ranks::Tree& tree = given.mpi->impl().tree;
    if (!effort)
      return tree.make_searcher(corpus, rows, queries ? ranks::Split::kRows : ranks::Split::kQueries, device);
    return tree.make_searcher(corpus, {}, ranks::Split::kQueries, device,
                              {given.index->impl().file.name(), effort->probes, effort->rerank});
  };
  Searcher searcher = place();
  // A flat index has no candidates to rerank.
  if (effort && effort->probes == 0 && (effort->rerank == 0 || given.index->type() == IndexType::kIvfFlat))
    warn(control.warn, "the index may miss hits, and only `recall` measures how many");
  return searcher;
}

Searcher Job::make_searcher(RowRange rows, std::uint64_t expected_queries,
                            std::optional<std::uint64_t> batch) const {
  DeviceOptions device = given.device;
  device.expected_queries = expected_queries;
  device.expected_metric = options.metric;
  // A corpus that is searched against itself is read many times.
  if (!queries)
    decode(row_groups(corpus.impl(), rows, options.excluded), device.threads, device.memory_bytes);
  Searcher searcher = place_searcher(rows, device);
  searcher.impl().stats.schedule = device.schedule;
  if (given.use_profile && given.mpi == nullptr && !given.index)
    apply_profile(searcher, device, batch, options.k);
  Searcher::Impl& impl = searcher.impl();  // The profile may have replaced it.
  impl.rows = impl.rows & rows;            // An index holds all the rows.
  impl.row_offset = given.filter.row_offset.value_or(0);
  impl.journal = checkpoint.journal();
  return searcher;
}

void Job::start_searcher(std::uint64_t expected_queries, std::optional<std::uint64_t> batch) {
  searcher_ = control.share(make_searcher(options.rows, expected_queries, batch));
}

void Job::start_searcher_on(RowRange rows, std::uint64_t expected_queries) {
  if (given.mpi != nullptr) {
    if (!searcher_) start_searcher(expected_queries, expected_queries);
    return;
  }
  if (const std::shared_ptr<Searcher> last = std::exchange(searcher_, nullptr)) {
    const SearchStats stats = last->stats();
    engines::add_stats(other_stats_, stats);
    other_stats_.queries += stats.queries;
  }
  // JobControl::keep does not get it, as the next call could then not free its memory.
  searcher_ = std::make_shared<Searcher>(make_searcher(rows, expected_queries, expected_queries));
}

void Job::start_searcher_without(const RowSet& settled, std::uint64_t expected_queries) {
  DeviceOptions device = given.device;
  device.expected_queries = expected_queries;
  device.expected_metric = options.metric;
  // A budget must not be spent twice, and the rows on the device may have taken most of it.
  const bool may_copy = given.mpi == nullptr && (device.memory_bytes == 0 || !loaded_rows_);
  std::optional<Placement> placement = may_copy ? place_subset(corpus, settled, device) : std::nullopt;
  if (!placement) return start_searcher(expected_queries, expected_queries);
  searcher_ = control.share(searcher_around(corpus, std::move(*placement), device));
  searcher_->impl().stats.schedule = device.schedule;
  searcher_->impl().row_offset = given.filter.row_offset.value_or(0);
}

void Job::start_idle_searcher() {
  searcher_ = std::make_shared<Searcher>(
      corpus, RowRange{0, 0},
      DeviceOptions{.device = "cpu", .threads = given.device.threads, .warn = given.device.warn});
  searcher_->impl().stats.schedule = given.device.schedule;
  searcher_->impl().rows = {options.rows.begin, options.rows.begin};  // Warnings name the file of that row.
}

std::vector<std::unique_ptr<CellWorker>> Job::make_cell_workers() const {
  const backend::JoinRule rule{options.metric, options.bounds};
  decode(row_groups(corpus.impl()), given.device.threads, given.device.memory_bytes);
  DeviceOptions device = given.device;
  device.expected_queries = corpus.rows();
  device.expected_metric = options.metric;
  return given.mpi != nullptr ? given.mpi->impl().tree.make_cell_workers(corpus, rule, device)
                              : place_cell_workers(corpus, rule, device);
}

std::optional<Searcher> Job::second_searcher() const {
  const SearchStats& first = searcher_->impl().stats;
  if (given.index || given.mpi != nullptr || given.device.memory_bytes != 0 ||
      threads_for(given.device.threads) == 1)
    return std::nullopt;
  const std::vector<Device> devices = find_devices(first.device, given.device.threads);
  if (devices.size() > 1 || devices.front().is_cpu() || !devices.front().holds(lazy_source_of(corpus)))
    return std::nullopt;
  DeviceOptions device = given.device;
  device.device = first.device;
  device.schedule = first.schedule;
  device.expected_metric = options.metric;
  device.warn = [](const std::string& /*the first searcher's to give*/) {};
  Searcher searcher{corpus, device};
  searcher.impl().row_offset = searcher_->impl().row_offset;
  return searcher;
}

void Job::add_stats(const SearchStats& stats) {
  engines::add_stats(other_stats_, stats);
  other_stats_.queries += stats.queries;
  for (const char* shared : {"upload", "sketch"})
    other_stats_.seconds.erase(shared);  // The first searcher reports these.
}

bool Job::reads_every_group() const {
  return row_groups(corpus.impl(), {0, corpus.rows()}, options.excluded).size() ==
         row_groups(corpus.impl()).size();
}

StepSizer Job::step_sizer(std::uint64_t batch, std::uint64_t most) const {
  // A search over a streamed corpus saves its progress in the journal, so a long batch loses no more than a
  // short one.
  const backend::Engine* engine = searcher_->impl().engine.get();
  return {batch, most, checkpoint.interval_seconds(), engine != nullptr && engine->is_streamed()};
}

void Job::report_bad_query(const Error& error) {
  checkpoint.count_bad_query();
  control.report(error);
}

SearchStats Job::finish() {
  {
    const ScopedTimer timer{writing_seconds};
    checkpoint.finish([&] { out_.finish(); });
  }
  SearchStats stats = searcher_->stats();
  other_stats_.bytes.clear();
  engines::add_stats(stats, other_stats_);
  stats.queries += other_stats_.queries;
  stats.seconds["read_queries"] = reading_seconds;
  stats.seconds["write_results"] = writing_seconds;
  return stats;
}

}  // namespace hrxdb::jobs
