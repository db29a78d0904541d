#include "cli/search_args.h"

#include <algorithm>
#include <filesystem>
#include <string>
#include <utility>

#include "base/errors.h"
#include "cli/files.h"
#include "cli/stats.h"
#include "io/input.h"
#include "search/searcher_impl.h"
#include "store/corpus_impl.h"

namespace hrxdb::cli {

QueryArgs::QueryArgs(Tool& tool, QueriesFrom from) {
  if (from == QueriesFrom::kCorpus) {
    options.path.clear();
    return;
  }
  ReadOptions& read = options.read;
  read.warn = tool.warning_handler();
  tool.section("Queries");
  tool.option("-q, --queries FILE", path(options.path),
              "Read queries from FILE, in any input format (default: stdin)");
  const auto store_by = [this](const std::string& name) {
    options.by = name == "id" ? QueriesBy::kId : QueriesBy::kRow;
  };
  tool.option("--by WHAT", choice_with(store_by, {"id", "row"}),
              "Read ids or row numbers instead of vectors, and find those rows' neighbours");
  tool.option("--query-rows A:B", range(options.numbers),
              "Answer only queries A to B-1, without renumbering them");
  tool.option("--query-ids FILE", path(read.ids_path), "Read query ids from FILE, one per line");
  tool.option("--query-dtype TYPE", dtype(read.dtype), "Value type, for a raw file with no header");
  tool.option("--query-format NAME", input_format(read.format),
              "Format of the queries (default: detected from content and name)");
  tool.option("--query-field NAME", text(read.vector_field), "Like --vector-field, for the queries");
  tool.option("--query-id-field NAME", text(read.id_field), "Like --id-field, for the queries");
  tool.option("--query-header ANSWER", yes_or_no(read.has_header), "Like --header, for the queries");
  tool.flag(
      "--ignore-query-rules", options.ignore_rules,
      R"(Ignore keys such as "k" and "filter" in the queries, instead of reading them as search rules)");
}

OutputArgs::OutputArgs(Tool& tool, Of source) {
  options.on_bad_query = [&tool](const Error& error) { tool.complain(error.what(), error.hint()); };
  options.warn = tool.warning_handler();
  tool.section("Output");
  tool.option("-o, --output FILE", path(options.path), "Write results to FILE (default: stdout)");
  tool.option("--format NAME", choice(options.format, result_formats()),
              "Output format (default: from the suffix of the -o file, or else jsonl)");
  tool.option("--scores-out FILE", path(options.scores_path),
              "With npy, ivecs or ibin output: also write the scores to FILE");
  tool.option("--run-name NAME", text(options.run_name),
              "With trec output: the run name in the last column (default: hrxdb)");
  if (source == Of::kOtherRuns) return;
  tool.option("--show COLUMN,...", names(options.shown_columns),
              "With jsonl output: print these columns with each hit");
  tool.flag("--stats", stats, "Print the device, times and memory as one JSON line on stderr");
}

SearchArgs::SearchArgs(Tool& tool, QueriesFrom from)
    : corpus{tool}, queries{tool, from}, rules{tool}, index{tool}, device{tool}, output{tool}, tool_{tool} {}

void SearchArgs::prepare_queries() {
  for (const char* option :
       {"--query-dtype", "--query-format", "--query-field", "--query-id-field", "--query-header"}) {
    if (tool_.given("--by") && tool_.given(option)) {
      throw usage_error(std::string{option} + " does not go with --by, which reads one name a line");
    }
  }
  queries.options.row_offset = rules.filter.row_offset;
  queries.options.exclude_own_id = rules.exclude_query_id;
  queries.options.read.order = corpus.options.order;
  if (rules.given_k == 0) queries.options.uncapped_metric = rules.metric;
}

void SearchArgs::check() {
  Files files = corpus.files();
  index.open(rules.metric);
  index.list(files);
  rules.prepare(files);
  rules.describe(output.options);
  if (index.given()) output.options.shared_rules.emplace_back("--index");
  prepare_queries();
  output.options.threads = device.options.threads;
  check_result_options(output.options, rules.k());

  files.reads_rows("the queries", {queries.options.path}, queries.options.read);
  files.reads("--query-ids", queries.options.read.ids_path);
  files.writes("--output", output.options.path);
  files.writes("--scores-out", output.options.scores_path);
  if (!std::exchange(are_files_checked_, true)) files.check();
}

Corpus SearchArgs::open_corpus() {
  check();
  // Such a tool would wait for ever, or print nothing, without a word.
  if (queries.options.path == "-" && corpus.paths.size() > 1 &&
      std::filesystem::is_character_file("/dev/stdin")) {
    tool_.warn("queries come from stdin, and " + corpus.paths.back() +
               " is part of the corpus; a file of queries goes after -q");
  }
  Corpus rows = corpus.open();
  if (!index.given() && corpus.take_stated_metric(rows, rules.metric)) check();
  queries.options.corpus_facts = rows.impl().facts;
  if (queries.options.by == QueriesBy::kId) require_ids(rows, "--by id");
  opening_seconds_ = since_start_.seconds();
  if (goes_to_terminal(output.options.path)) tool_.hide_progress();
  return rows;
}

bool SearchArgs::has_query_stream() const {
  return queries.options.path == "-" || is_other(std::filesystem::status(queries.options.path));
}

void SearchArgs::keep_query_stream() {
  if (index.wants_sample() && has_query_stream())
    queries.options.kept = Input{queries.options.path}.map_rest();
}

jobs::Job SearchArgs::job(Searcher& searcher, const SearchOptions& search,
                          std::function<void(std::size_t)> on_answered) const {
  return {searcher, search, std::move(on_answered), output.options.path, tool_.given("--query-rows")};
}

index::Sample SearchArgs::sample_queries(const Corpus& rows, const SearchOptions& search) const {
  constexpr std::size_t kSampleBytes = 64 << 20;
  const std::size_t count = std::min(IndexArgs::kSampleQueries, kSampleBytes / sizeof(float) / rows.dims());
  if (!reads_queries()) return index::Sample::of_rows(rows, search, count, queries.options.numbers);
  if (has_query_stream() && !queries.options.kept) {
    throw usage_error(
        "--recall tunes on many queries before the first answer, so it needs them in a file, after -q",
        "or tune once with hrxdb-batch, and give the --probes and --rerank that it prints");
  }
  QueryOptions silent = queries.options;
  silent.read.warn = {};
  silent.read.ids_path = silent.exclude_own_id ? silent.read.ids_path : "";  // They may come from a pipe.
  QueryReader reader{silent, rows};
  return index::Sample::of_queries(reader, count);
}

Searcher& SearchArgs::make_searcher(const Corpus& rows, const SearchOptions& search,
                                    std::uint64_t expected_queries, std::optional<std::uint64_t> batch) {
  DeviceOptions options = device.options;
  options.expected_queries = expected_queries;
  options.expected_metric = rules.metric;
  tuning_ = {options.schedule};
  auto& searcher = tool_.keep<Searcher>([&] {
    if (spread) return spread(rows, rules.own_rows(), options);
    if (!index.given()) return Searcher{rows, rules.own_rows(), options};
    if (!index.wants_sample()) return index.make_searcher(rows, options);
    return index.make_searcher(rows, options, sample_queries(rows, search), search);
  }());
  if (!spread && !index.given()) tuning_ = apply_profile(searcher, options, {batch, rules.k()});
  searcher.impl().rows = searcher.impl().rows & rules.own_rows();  // An index holds them all.
  searcher.impl().row_offset = output.options.row_offset;
  return searcher;
}

void SearchArgs::report(const Searcher& searcher, const jobs::JobSeconds& seconds) const {
  if (!output.stats) return;
  SearchStats stats = searcher.stats();
  stats.seconds["open_corpus"] = opening_seconds_;
  stats.seconds["read_queries"] = seconds.reading;
  stats.seconds["write_results"] = seconds.writing;
  stats.seconds["total"] = since_start_.seconds();
  tool_.console().print_line(stats_line(stats, tuning_, searcher.corpus()));
}

}  // namespace hrxdb::cli
