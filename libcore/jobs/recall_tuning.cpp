// Draws the sample for recall tuning, and decides whether it is large enough to trust. index/recall.h has the
// tuning itself.
#include "jobs/recall_tuning.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/errors.h"
#include "index/index_type.h"
#include "index/ivf/sections.h"
#include "index/recall.h"
#include "jobs/background_task.h"
#include "jobs/job.h"
#include "jobs/row_filter.h"
#include "search/searcher_impl.h"

namespace hrxdb {
namespace {

using index::QuerySample;
using index::RecallMeter;

constexpr std::size_t kSampleQueries = 2000;
constexpr std::size_t kSampleValues = 16 << 20;
// Fewer queries say little about the recall, and an exact search of them is less work than tuning.
constexpr std::size_t kFewQueries = 40;
// This many queries with hits are enough, even if a bound leaves most of the sample without any.
constexpr std::size_t kAmpleQueries = 200;

struct SampleHalves {
  SampleHalves(Searcher& exact, const QuerySample& sample, const SearchOptions& options)
      : tuning{exact, sample.half(0), options}, checking{exact, sample.half(1), options} {}

  // Twice the number of queries with hits in the half that has fewer.
  [[nodiscard]] std::size_t queries() const { return 2 * std::min(tuning.queries(), checking.queries()); }

  RecallMeter tuning;
  RecallMeter checking;
  bool is_of_nearest_rows = false;
};

QuerySample sample_queries(const Corpus& corpus, std::optional<QueryOptions> queries, const JobOptions& given,
                           const SearchOptions& options) {
  const std::size_t count = std::min(kSampleQueries, kSampleValues / std::max(corpus.dims(), 1U));
  if (!queries) {
    return QuerySample::of_rows(
        corpus, options, count,
        given.query_rows ? jobs::without_offset(given.query_rows, given.filter) : options.rows);
  }
  queries->input.read.warn = {};                                       // The job's own reader will warn.
  if (!queries->exclude_own_id) queries->input.read.ids_path.clear();  // A pipe of ids cannot be read twice.
  QueryReader reader{*queries, corpus};
  return QuerySample::of_queries(reader, count);
}

std::optional<SampleHalves> search_exactly(Searcher& exact, QuerySample sample, SearchOptions options) {
  if (sample.size() < kFewQueries) return std::nullopt;
  SampleHalves halves{exact, sample, options};
  if (halves.queries() >= std::clamp(sample.size() / 2, kFewQueries, kAmpleQueries)) return halves;

  // Few queries have a hit, as in a search for duplicates. A row within such a tight bound is usually easier
  // to find than a typical query's nearest rows. So measure the recall of nearest rows, as a safe stand-in.
  index::ask_for_nearest(sample, options);
  halves = {exact, sample, options};
  halves.is_of_nearest_rows = true;
  return halves.queries() < kFewQueries ? std::nullopt : std::optional{std::move(halves)};
}

// Whether scanning this share of an IVF index's rows takes longer than an exact search, which has the
// shortest codes and the quickest kernels. It goes by round figures and not by a clock, so that a job always
// has the same output.
bool is_slower_than_exact(const Index& index, const Corpus& corpus, Effort effort, bool is_on_cpu) {
  // With fewer values than this, neither takes long.
  constexpr std::uint64_t kLeastValues = 1 << 24;
  if (index.type() == IndexType::kBinary || corpus.rows() * corpus.dims() < kLeastValues) return false;
  const double share =
      static_cast<double>(effort.probes) / index::ivf::IvfSections{index.impl().file}.shape.lists;
  if (index.type() == IndexType::kIvfFlat) return share > (is_on_cpu ? 0.33 : 0.13);
  return share > (is_on_cpu ? 0.05 : 0.02);
}

}  // namespace

void jobs::prepare_for_sampling(QueryOptions& queries) {
  if (!queries.is_piped()) return;
  if (queries.input.is_interactive) {
    throw usage_error(
        "`recall` tunes on many queries before the first answer, so it needs them in a file, after `queries`",
        "or tune once with hrxdb-batch, and give the `probes` and `rerank` that it prints");
  }
  queries.copy = Input{queries.input.path}.map_rest();
}

jobs::TunedSearcher jobs::tuned_searcher(const Corpus& corpus, const std::optional<QueryOptions>& queries,
                                         const JobOptions& given, const SearchOptions& options,
                                         const DeviceOptions& device, const JobControl& control) {
  control.begin({"measuring recall"});
  const Index& index = *given.index;
  const double target = given.recall;
  const bool is_free = given.effort == Effort{};
  QuerySample sample = sample_queries(corpus, queries, given, options);
  // Starting a GPU takes one core, and about as long as the checksum of a large corpus takes the others.
  BackgroundTask checking;
  checking.start([&] { index.impl().file.expect_corpus(corpus, device.threads); });
  std::optional<Searcher> exact{std::in_place, corpus, device};
  checking.wait();
  if (target == 1 && is_free) return {std::move(*exact)};  // No sample can prove a recall of 1.

  const std::optional<SampleHalves> halves = search_exactly(*exact, std::move(sample), options);
  if (!halves || (is_free && halves->tuning.best_case().low < target)) {
    warn(control.warn,
         fmt::format("there are too few queries to show a recall of {}, so this search is exact", target));
    return {std::move(*exact)};
  }
  const bool is_exact_streamed = exact->impl().engine->is_streamed();
  const std::shared_ptr<void> kept =
      device.memory_bytes == 0 ? loaded_rows(corpus, exact->impl().stats.device) : nullptr;
  exact.reset();

  Searcher searcher = index::make_searcher(index.impl().file, corpus, given.effort, device);
  index::TunedEffort tuned = index::tune(index, searcher, halves->tuning, target, given.effort);
  index::RecallEstimate recall = halves->checking.measure(searcher);
  // If the checking half falls short by chance, raise the target by the shortfall, then by twice that, and so
  // on.
  for (double margin = target - recall.value; recall.value < target && tuned.reached && margin < 1;
       margin *= 2) {
    control.advance(0);
    tuned = index::tune(index, searcher, halves->tuning, std::min(target + margin, 1.0), given.effort);
    recall = halves->checking.measure(searcher);
  }
  const RecallReport report{tuned.effort,
                            recall.value,
                            recall.error,
                            recall.low,
                            recall.high,
                            halves->tuning.queries(),
                            halves->checking.queries(),
                            halves->is_of_nearest_rows};
  if (given.on_recall) given.on_recall(report);
  if (recall.value < target) {
    warn(control.warn,
         fmt::format("a recall of {} cannot be reached with the `probes` or `rerank` given; it is {}", target,
                     std::floor(recall.value * 1e4 + 1e-6) / 1e4));
  }
  if (!is_free || is_exact_streamed ||
      !is_slower_than_exact(index, corpus, tuned.effort, searcher.stats().device == "cpu"))
    return {std::move(searcher), report};
  warn(control.warn,
       fmt::format("at a recall of {} the index would be slower than none, so this search is exact", target));
  searcher = Searcher{corpus, RowRange{0, 0}, device};  // Frees the device first.
  return {Searcher{corpus, device}, report};
}

std::optional<RecallReport> tune_recall(const Corpus& corpus, const QueryInput* queries,
                                        const JobOptions& options, const JobControl& control) {
  if (options.recall == 0) throw usage_error("tuning needs `recall`, and `index`");
  SinkBase no_output;
  check_job(JobKind::kSearch, options, no_output);
  const SearchOptions search = resolve_options(options, corpus, control.warn);
  const auto input = queries != nullptr ? std::optional{jobs::query_options(*queries, options, search.metric)}
                                        : std::nullopt;
  return jobs::tuned_searcher(corpus, input, options, search, options.device, control).report;
}

}  // namespace hrxdb
