// Copies the queries to a temporary file, and runs the join as a job of its own.
#include "jobs/graph/near_rows.h"

#include <algorithm>
#include <utility>

#include "base/half.h"
#include "io/spill_buffer.h"
#include "jobs/graph/cell_plan.h"
#include "records/queries/query_reader.h"
#include "search/placement.h"
#include "search/searcher_impl.h"
#include "store/copied_rows.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kReadQueries = 4096;

struct CopiedQueries {
  Corpus vectors;
  // Those that are bad, or whose own threshold is looser than the job's.
  std::vector<std::uint64_t> left_out;
};

bool has_looser_threshold(const QueryRules& rules, const SearchOptions& options) {
  return kernels::lower_is_better(options.metric) ? rules.max_score > options.bounds.max
                                                  : rules.min_score && rules.min_score < options.bounds.min;
}

// Reads only the vectors and their thresholds. A list of ids may be a pipe, which the search must have.
QueryOptions for_first_reading(QueryOptions options) {
  options.input.read.warn = [](const std::string& /*the search's own to give*/) {};
  options.input.read.ids_path.clear();
  options.input.show.clear();
  options.exclude_own_id = false;
  options.relative_margin.reset();
  return options;
}

// Keeps values as FP32, and also as FP16 while that is exact. One FP32 row would triple what a GPU holds.
class CopiedValues {
 public:
  void add(std::span<const float> values) {
    floats_->write(values.data(), values.size_bytes());
    if (!halves_) return;
    std::vector<std::uint16_t> halves(values.size());
    std::ranges::transform(values, halves.begin(), float_to_half);
    halves_->write(halves.data(), halves.size() * sizeof(std::uint16_t));
    if (!std::ranges::equal(values, halves, {}, {}, half_to_float)) halves_.reset();
  }

  Corpus finish(std::uint64_t rows, const Corpus& like) {
    const std::shared_ptr<SpillBuffer> kept = halves_ ? halves_ : floats_;
    const DType dtype = halves_ ? DType::kF16 : DType::kF32;
    const std::byte* data = kept->finish().data();
    return corpus_of_copy({data, rows, like.dims(), dtype, like.dims() * value_bytes(dtype), kept->file()},
                          kept, like);
  }

 private:
  std::shared_ptr<SpillBuffer> floats_ = std::make_shared<SpillBuffer>();
  std::shared_ptr<SpillBuffer> halves_ = std::make_shared<SpillBuffer>();
};

CopiedQueries copy_queries(const Job& job) {
  QueryReader in{for_first_reading(job.queries.value()), job.corpus};
  CopiedValues values;
  std::vector<std::uint64_t> left_out;
  std::uint64_t count = 0;
  while (Queries* batch = in.next(kReadQueries)) {
    for (std::size_t i = 0; i < batch->size(); ++i, ++count) {
      const bool is_looser = !batch->rules.empty() && has_looser_threshold(batch->rules[i], job.options);
      if (all_finite(batch->values_of(i)) && !is_looser) continue;
      std::ranges::fill(batch->values_of(i), 0);
      left_out.push_back(count);
    }
    values.add(batch->values);
    job.control.advance(batch->size());
  }
  return {values.finish(count, job.corpus), std::move(left_out)};
}

bool may_pay(const Job& job, std::uint64_t count) {
  const RowRange all{0, job.corpus.rows()};
  if (job.given.index || job.given.mpi != nullptr || (job.options.rows & all) != all ||
      !bounds_distance({job.options.metric, job.options.bounds}) ||
      2 * job.checkpoint.left_of(count) < count) {
    return false;
  }
  const JoinScope scope{count + all.end, {0, count}, false};
  const std::uint64_t eligible = scope.rows - job.options.excluded.count();
  DeviceOptions device{.device = "cpu", .schedule = job.given.device.schedule};
  if (!is_worth_trying(scope, eligible, device) || !job.reads_every_group()) return false;
  device = job.given.device;
  device.expected_queries = count;
  device.warn = [](const std::string& /*the search's own to give*/) {};
  device.device = choose_device(job.corpus, device).name;
  return is_worth_trying(scope, eligible, device);
}

std::optional<KnownPairs> join_queries(const Job& job, const CopiedQueries& queries) {
  const std::uint64_t count = queries.vectors.rows();
  const Corpus joined = Corpus::concatenate({queries.vectors, job.corpus});
  std::vector<std::uint64_t> excluded = queries.left_out;
  for (std::uint64_t row = 0; row < job.corpus.rows(); ++row) {
    if (job.options.excluded.contains(row)) excluded.push_back(count + row);
  }
  JobOptions options{.metric = job.options.metric, .device = job.given.device};
  // A query may override the other bound, such as max_score under cosine, so the join ignores that one.
  if (kernels::lower_is_better(job.options.metric)) {
    options.max_score = job.options.bounds.max;
  } else {
    options.min_score = job.options.bounds.min;
  }
  options.against = job.corpus;
  options.query_rows = RowRange{0, count};
  options.filter = {.excluded = {excluded, joined.rows()}, .rows = RowRange{count, joined.rows()}};
  const JobControl control{job.control.on_stage, job.control.on_progress, job.control.is_cancelled};
  CallbackSink<PairRecord> nowhere{{}};
  Job join{JobKind::kPairs, joined, options, nowhere, control, nullptr};
  return join_by_cells(JobKind::kSearch, join);
}

}  // namespace

std::optional<NearRows> NearRows::find(const Job& job, std::uint64_t count) {
  if (!may_pay(job, count)) return std::nullopt;
  try {
    job.control.begin({"reading", "queries", count});
    const CopiedQueries queries = copy_queries(job);
    std::optional<KnownPairs> known = join_queries(job, queries);
    if (!known) return std::nullopt;
    const std::uint64_t rows = queries.vectors.rows();
    known->settled = (known->settled.complement(rows) | RowSet{queries.left_out, rows}).complement(rows);
    known->row_stats.first_bad_row -= known->row_stats.bad_rows > 0 ? rows : 0;
    return NearRows{std::move(*known), job.queries.value().numbers.begin, rows};
  } catch (const Error& error) {
    // The search can do without temporary files, and reports bad input after the answers that precede it.
    if (error.kind() == ErrorKind::kCancelled) throw;
    return std::nullopt;
  }
}

void NearRows::report_to(Job& job) const {
  job.add_stats(known_.stats);
  job.searcher().impl().check_rows(known_.row_stats, job.options.metric);
}

std::vector<QueryRules> NearRows::narrowed(const Queries& batch) const {
  const RowRange own =
      RowRange{batch.first - first_, batch.first - first_ + batch.size()} & RowRange{0, count_};
  std::vector<QueryRules> rules = batch.rules;
  rules.resize(batch.size());
  std::vector<std::vector<std::uint64_t>> near(own.size());
  known_.pairs.read(own, [&](std::span<const PairRecord> pairs) {
    for (const PairRecord& pair : pairs) near[pair.a - own.begin].push_back(pair.b - count_);
  });
  for (std::size_t i = 0; i < near.size(); ++i) {
    if (known_.settled.contains(own.begin + i) && !rules[i].only_rows)
      rules[i].only_rows = std::move(near[i]);
  }
  return rules;
}

}  // namespace hrxdb::jobs
