// The calls that return lists of hits: a search and a k-NN graph. Most searches go straight to a Searcher
// that the corpus keeps, as starting a job takes longer than a small search does.
#include <fmt/core.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/errors.h"
#include "python/native/arrays.h"
#include "python/native/job.h"
#include "python/native/jobs.h"

namespace hrxdb::python {
namespace {

// Whether a GPU or a sketch pays depends on how many queries there are. So a searcher on the CPU is replaced
// whenever their number has grown by this factor.
constexpr std::uint64_t kGrowthBeforeReview = 4;

class HitLists final : public Sink<Answer> {
 public:
  explicit HitLists(std::uint64_t queries) : counts_(queries) {}

  void add(std::uint64_t query, std::span<const Hit> hits) {
    counts_.at(query) += hits.size();
    for (const Hit& hit : hits) {
      scores_.push_back(hit.score);
      rows_.push_back(hit.row);
    }
  }
  void write(std::span<const Answer> answers) override {
    for (const Answer& answer : answers) add(answer.query, answer.hits);
  }

  nb::tuple release(std::uint64_t k, const std::optional<RecallReport>& report) {
    const std::size_t queries = counts_.size();
    const bool is_full = k != kAllRows && queries > 0 && rows_.size() / queries == k;
    const auto array = [&]<typename Number>(Number, auto& values) {
      return is_full ? to_numpy<Number>(std::move(values), {queries, k})
                     : to_numpy<Number>(std::move(values));
    };
    nb::object recall = nb::none();
    if (report) recall = nb::make_tuple(report->recall, report->effort.probes, report->effort.rerank);
    return nb::make_tuple(array(float{}, scores_), array(std::int64_t{}, rows_),
                          to_numpy<std::int64_t>(std::move(counts_)),
                          k != kAllRows ? nb::cast(k) : nb::none(), recall);
  }

 private:
  std::vector<float> scores_;
  std::vector<std::uint64_t> rows_;
  std::vector<std::uint64_t> counts_;
};

void take_list_options(Job& job) {
  take_scoring(job.keywords, job.options);
  job.take_index();
  if (const auto given = job.keywords.take("k")) job.options.k = given->count_or_all();
  if (const auto given = job.keywords.take("group_by")) job.options.group_by = given->text();
}

// The k that the options come to.
std::uint64_t cap_of(const JobOptions& options, const Corpus& corpus) {
  const JobOptions scoring{.metric = options.metric,
                           .k = options.k,
                           .min_score = options.min_score,
                           .max_score = options.max_score,
                           .index = options.index};
  return resolve_options(scoring, corpus).k;
}

// Reuses the rows that the last search's conditions excluded, if this one has the same.
SearchOptions rules_of(Job& job, std::optional<KeptRules>& kept, const WarningHandler& warn) {
  JobOptions& options = job.options;
  options.filter = job.filter.resolve(job.loaded->corpus, warn);
  CallbackSink<Answer> nowhere{{}};
  check_job(JobKind::kSearch, options, nowhere);
  if (job.filter.has_lists()) return resolve_options(options, job.loaded->corpus, warn);
  const bool is_known = kept && kept->where == options.filter.where && kept->group_by == options.group_by;
  if (is_known) {
    options.filter.where.clear();
    options.group_by.clear();
  }
  SearchOptions rules = resolve_options(options, job.loaded->corpus, warn);
  if (!is_known) kept = KeptRules{options.filter.where, options.group_by, rules.excluded, rules.groups};
  rules.excluded = kept->excluded;
  rules.groups = kept->groups;
  return rules;
}

std::optional<KeptSearcher> take_idle_searcher(Loaded& loaded, const std::optional<Index>& index) {
  const auto file_of = [](const std::optional<Index>& one) { return one ? &one->impl() : nullptr; };
  std::erase_if(loaded.idle, [&](const KeptSearcher& kept) {
    return index && kept.index && file_of(kept.index) != file_of(index);
  });
  const auto found = std::ranges::find_if(
      loaded.idle, [&](const KeptSearcher& kept) { return file_of(kept.index) == file_of(index); });
  if (found == loaded.idle.end()) return std::nullopt;
  KeptSearcher kept = std::move(*found);
  loaded.idle.erase(found);
  return kept;
}

KeptSearcher make_searcher(const Corpus& corpus, const JobOptions& options, Metric metric,
                           std::uint64_t queries) {
  DeviceOptions device = options.device;
  device.expected_queries = queries;
  device.expected_metric = metric;
  Searcher searcher =
      options.index ? options.index->searcher(corpus, options.effort, device) : Searcher{corpus, device};
  const std::string name = searcher.stats().device;
  return {std::move(searcher), options.index, queries, name};
}

// Hands the queries over as FP32, a batch at a time.
void answer(Searcher& searcher, const MemoryRows& queries, const SearchOptions& rules, Call& call,
            HitLists& out) {
  const bool is_ready =
      queries.dtype == DType::kF32 && queries.value_stride == std::int64_t{sizeof(float)} &&
      queries.row_stride.value_or(queries.dims * sizeof(float)) == std::int64_t{queries.dims} * 4 &&
      reinterpret_cast<std::uintptr_t>(queries.values) % alignof(float) == 0;
  const std::optional<Corpus> source = is_ready ? std::nullopt : std::optional{Corpus::from_memory(queries)};
  std::vector<float> converted;
  const std::uint64_t batch = searcher.preferred_batch(1);
  for (std::uint64_t first = 0; first < queries.rows; first += batch) {
    const std::uint64_t count = std::min(batch, queries.rows - first);
    if (source) {
      std::vector<std::uint64_t> rows(count);
      std::iota(rows.begin(), rows.end(), first);
      converted.resize(count * queries.dims);
      source->gather(rows, converted);
    }
    const float* values =
        source ? converted.data() : static_cast<const float*>(queries.values) + first * queries.dims;
    searcher.search_in_pages({values, count * queries.dims}, {}, rules, [&](const Results& page) {
      for (std::size_t i = 0; i < page.size(); ++i) {
        const std::uint64_t query = first + page.first_query() + i;
        if (!page.error(i).empty())
          throw data_error(fmt::format("the queries: row {}: {}", query, page.error(i)));
        out.add(query, page.hits(i));
      }
    });
    call.advance(count);
  }
}

nb::tuple search_directly(Job& job, const MemoryRows& queries) {
  job.keywords.finish();
  Loaded& loaded = *job.loaded;
  if (queries.dims != loaded.corpus.dims()) {
    throw data_error(fmt::format("the queries have {} values, but {} has {}", queries.dims,
                                 loaded.corpus.name(), loaded.corpus.dims()),
                     "embed both with the same model");
  }
  std::optional<KeptSearcher> kept = take_idle_searcher(loaded, job.options.index);
  std::optional<KeptRules> kept_rules = loaded.rules;
  const std::uint64_t all_queries = loaded.queries += queries.rows;
  HitLists lists{queries.rows};
  std::uint64_t k = 0;
  const auto keep = [&] {
    loaded.rules = std::move(kept_rules);
    if (kept) loaded.note_device(loaded.idle.emplace_back(std::move(*kept)).device);
  };
  job.call.begin({"searching", "queries", queries.rows});
  try {
    job.call.run_here([&] {
      const SearchOptions rules = rules_of(job, kept_rules, job.options.device.warn);
      k = rules.k;
      if (!kept || (kept->device == "cpu" && all_queries > kGrowthBeforeReview * kept->expected_queries))
        kept = make_searcher(loaded.corpus, job.options, rules.metric, all_queries);
      if (job.options.index) set_effort(kept->searcher, job.options.effort);
      answer(kept->searcher, queries, rules, job.call, lists);
    });
  } catch (...) {
    keep();  // One bad query must not unload the rows.
    throw;
  }
  keep();
  return lists.release(k, std::nullopt);
}

}  // namespace

nb::tuple search(OpenCorpus& corpus, nb::handle queries, const nb::dict& given) {
  Job job{corpus, given};
  JobOptions& options = job.options;
  take_list_options(job);
  if (const auto skip = job.keywords.take("skip")) options.skip = skip->count(0);
  if (const auto margin = job.keywords.take("relative_margin"))
    options.relative_margin = static_cast<float>(margin->number());
  if (const auto own = job.keywords.take("exclude_query_id")) options.exclude_query_id = own->flag();
  std::vector<std::vector<std::uint64_t>> positives;
  const std::optional<Keyword> positive_rows = job.keywords.take("positive_rows");
  if (positive_rows) {
    for (const nb::handle rows : positive_rows->value)
      positives.push_back(row_list({positive_rows->name, rows}, job.loaded->corpus.rows()));
  }

  QueryInput input{.read = {.prefix = job.loaded->prefix}, .positives = positives};
  if (nb::isinstance<OpenCorpus>(queries)) {
    input.vectors = nb::cast<OpenCorpus&>(queries).loaded()->corpus;
  } else {
    MemoryRows rows = rows_of(queries, "the queries");
    cut_to_prefix(rows, job.loaded->prefix, "the queries");
    const bool needs_job = options.skip != 0 || options.relative_margin || options.exclude_query_id ||
                           positive_rows || options.recall != 0 ||
                           (options.index && options.effort == Effort{});
    if (!needs_job) return search_directly(job, rows);
    input.vectors = Corpus::from_memory(rows);
  }
  HitLists lists{input.vectors->rows()};
  job.run([&](const Corpus& rows, const JobControl& control) {
    return hrxdb::search(rows, input, options, lists, control);
  });
  return lists.release(cap_of(options, job.loaded->corpus), job.recall);
}

nb::tuple graph(OpenCorpus& corpus, const nb::dict& given) {
  Job job{corpus, given};
  take_list_options(job);
  if (const auto self = job.keywords.take("self"))
    job.options.self_first = self->choice({"exclude", "first"}) == 1;
  HitLists lists{job.loaded->corpus.rows()};
  job.run([&](const Corpus& rows, const JobControl& control) {
    return knn_graph(rows, job.options, lists, control);
  });
  return lists.release(cap_of(job.options, job.loaded->corpus), job.recall);
}

}  // namespace hrxdb::python
