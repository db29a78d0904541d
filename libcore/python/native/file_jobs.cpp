// The jobs that write or read files: gathering rows, building an index, ingesting and evaluating.
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "hrxdb/files.h"
#include "hrxdb/ingest.h"
#include "python/native/job.h"
#include "python/native/jobs.h"

namespace hrxdb::python {
namespace {

constexpr std::uint32_t kMaxLists = 1 << 24;

std::string take_output(Keywords& keywords) {
  return keywords.take("output").value_or(Keyword{"output", nb::none()}).path();
}

nb::dict summary_of(const IngestSummary& summary) {
  nb::dict columns;
  for (const ColumnSummary& column : summary.columns)
    columns[to_str(column.name)] = to_str(name_of(column.type));
  nb::dict out;
  out["rows"] = summary.rows;
  out["dims"] = summary.dims;
  out["dtype"] = to_str(name_of(summary.dtype));
  out["max_rounding_error"] = summary.max_rounding_error;
  out["ids"] = summary.has_ids;
  out["duplicate_ids"] = summary.duplicate_ids;
  out["dropped_rows"] = summary.dropped_rows;
  out["bad_rows"] = summary.bad_rows;
  out["columns"] = columns;
  out["bytes"] = summary.file_bytes;
  return out;
}

}  // namespace

void gather(OpenCorpus& corpus, const nb::dict& given) {
  Job job{corpus, given};
  OutputOptions output{.path = take_output(job.keywords)};
  if (const auto show = job.keywords.take("show")) output.show = show->texts();
  bool without_values = false;
  if (const auto omitted = job.keywords.take("without_values")) without_values = omitted->flag();
  corpus.guard_against("`output`", output.path);
  job.run([&](const Corpus& rows, const JobControl& control) {
    hrxdb::gather(rows, {.filter = job.options.filter, .without_values = without_values},
                  *open_output<RowRecord>(output), control);
    return SearchStats{};
  });
}

nb::dict build_index(OpenCorpus& corpus, const nb::dict& given) {
  const std::shared_ptr<Loaded> loaded = corpus.loaded();
  Keywords keywords{given};
  const std::string path = take_output(keywords);
  IndexOptions options;
  const std::optional<Keyword> metric = keywords.take("metric");
  options.metric = metric ? metric->metric() : loaded->corpus.metric().value_or(Metric::kCosine);
  if (const auto type = keywords.take("type"))
    options.type = static_cast<IndexType>(type->choice({"ivf-pq", "ivf-flat", "binary", "auto"}));
  if (const auto lists = keywords.take("lists")) options.lists = lists->count(1, kMaxLists);
  if (const auto bytes = keywords.take("code_bytes")) options.code_bytes = bytes->count(1, kMaxDims);
  if (const auto seed = keywords.take("seed")) options.seed = seed->count(0, UINT64_MAX);
  Call call{keywords, loaded->warnings};
  keywords.finish();
  corpus.guard_against("`output`", path);
  expect_suffix("`output`", path, ".hrxi");

  const DeviceOptions device = corpus.device(*loaded);
  IndexReport report;
  call.run_in_thread(
      [&] { report = hrxdb::build_index(loaded->corpus, path, options, device, call.control()); });
  loaded->note_device(report.stats.device);
  const FileDescription file = describe(Index::open(path));
  const IndexDescription& index = file.index.value();
  nb::dict out;
  out["type"] = to_str(index.type);
  out["metric"] = to_str(name_of(index.metric));
  out["rows"] = file.rows;
  out["dims"] = file.dims;
  for (const auto& [name, value] : index.parameters) out[to_str(name)] = value;
  out["bytes"] = file.file_bytes;
  out["recall"] = report.recall ? nb::cast(*report.recall) : nb::none();
  return out;
}

nb::dict ingest(nb::handle paths, const nb::dict& given) {
  std::vector<std::string> inputs;
  for (const nb::handle path : paths) inputs.push_back(Keyword{"the input", path}.path());
  Keywords keywords{given};
  const std::string output = take_output(keywords);
  IngestOptions options{.read = read_options(keywords)};
  if (const auto ids = keywords.take("ids")) options.read.ids_path = ids->path();
  if (const auto store = keywords.take("store"))
    options.store = store->choice({"f16", "f32"}) == 0 ? DType::kF16 : DType::kF32;
  if (const auto normalize = keywords.take("normalize")) options.normalize = normalize->flag();
  if (const auto no_sketch = keywords.take("no_sketch")) options.no_sketch = no_sketch->flag();
  if (const auto rule = keywords.take("duplicates"))
    options.duplicates = static_cast<Duplicates>(rule->choice({"keep", "first", "last", "error"}));
  if (const auto where = keywords.take("where")) options.where = where->texts();
  if (const auto strings = keywords.take("as_string")) options.columns.strings = strings->texts();
  if (const auto keep = keywords.take("keep")) {
    for (const std::string& field : keep->texts()) options.columns.fields.push_back({field, field});
  }
  Call call{keywords};
  keywords.finish();
  const JobControl control = call.control();
  options.read.warn = control.warn;
  expect_suffix("`output`", output, ".hrx");
  JobFiles files;
  files.reads_rows("the input", inputs, options.read);
  files.reads("`ids`", options.read.ids_path);
  files.rewrites("`output`", output);
  files.check();

  IngestSummary summary;
  call.run_in_thread([&] { summary = hrxdb::ingest(inputs, output, options, control); });
  return summary_of(summary);
}

nb::dict evaluate(nb::handle results, const nb::dict& given) {
  const std::string path = Keyword{"the results", results}.path();
  Keywords keywords{given};
  EvalOptions options;
  if (const auto k = keywords.take("k")) options.k = k->count_or_all();
  if (const auto truth = keywords.take("truth")) options.truth = truth->path();
  if (const auto scores = keywords.take("truth_scores")) options.truth_scores = scores->path();
  const std::optional<Keyword> qrels = keywords.take("qrels");
  Call call{keywords};
  keywords.finish();
  if (qrels.has_value() != options.truth.empty()) throw usage_error("give either truth= or `qrels`");

  nb::dict out;
  if (qrels) {
    Relevance means;
    call.run_in_thread(
        [&, file = qrels->path()] { means = evaluate_relevance(path, file, options.k, call.control()); });
    out["queries"] = means.queries;
    out["ndcg"] = means.ndcg;
    out["mrr"] = means.mrr;
    out["map"] = means.map;
    out["recall"] = means.recall;
    out["precision"] = means.precision;
    return out;
  }
  Evaluation recall;
  call.run_in_thread([&] { recall = hrxdb::evaluate(path, options, call.control()); });
  out["queries"] = recall.queries;
  out["recall"] = static_cast<double>(recall.found) / static_cast<double>(recall.wanted);
  out["ties"] = recall.ties;
  return out;
}

}  // namespace hrxdb::python
