// Declares the options that searches share, and prints the line of --recall.
#include "cli/job_args.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>

#include "cli/corpus_args.h"

namespace hrxdb::cli {
namespace {

// Leaves room for any corpus within the 63 bits of a row number in npy.
constexpr std::uint64_t kMaxRowOffset = std::uint64_t{1} << 62;

// Rounds down, so that a recall is never overstated.
double four_places(double share) { return std::floor(share * 1e4 + 1e-6) / 1e4; }

std::string recall_line(const RecallReport& report, double target) {
  std::string line =
      fmt::format(R"({{"recall":{},"interval":[{},{}],"standard_error":{},"target":{})",
                  four_places(report.recall), four_places(report.low), std::ceil(report.high * 1e4) / 1e4,
                  std::round(report.standard_error * 1e4) / 1e4, target);
  if (report.effort.probes != 0) line += fmt::format(R"(,"probes":{})", spell_effort(report.effort.probes));
  if (report.effort.rerank != 0) line += fmt::format(R"(,"rerank":{})", spell_effort(report.effort.rerank));
  return fmt::format(R"({},"tuning_queries":{},"checking_queries":{},"of":"{}"}})", line,
                     report.tuning_queries, report.checking_queries,
                     report.is_of_nearest_rows ? "nearest rows" : "hits");
}

Value share(double& target) {
  const auto store = [&target](const std::string& text) {
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), target);
    return parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size() && target > 0 && target <= 1;
  };
  return {.store = store, .expected = "a number above 0 and up to 1"};
}

Value count_or_all(const std::function<void(std::uint64_t)>& store) {
  const auto parse = [store](const std::string& text) {
    std::uint64_t count = 0;
    const bool valid = hit_count(count).store(text);
    store(count);
    return valid;
  };
  std::uint64_t unused = 0;
  return {.store = parse, .expected = hit_count(unused).expected};
}

}  // namespace

void declare_queries(Tool& tool, QueryInput& queries, JobOptions& options) {
  ReadOptions& read = queries.read;
  read.warn = tool.warning_handler();
  tool.section("Queries");
  tool.option("-q, --queries FILE", path(queries.path),
              "Read queries from FILE, in any input format (default: stdin)");
  const auto store_by = [&queries](const std::string& name) {
    queries.by = name == "id" ? QueriesBy::kId : QueriesBy::kRow;
  };
  tool.option("--by WHAT", choice_with(store_by, {"id", "row"}),
              "Read ids or row numbers instead of vectors, and find those rows' neighbours");
  tool.option("--query-rows A:B", maybe(options.query_rows, range),
              "Answer only queries A to B-1, without renumbering them");
  tool.option("--query-ids FILE", path(read.ids_path), "Read query ids from FILE, one per line");
  tool.option("--query-dtype TYPE", dtype(read.dtype), "Value type, for a raw file with no header");
  tool.option("--query-format NAME", input_format(read.format),
              "Format of the queries (default: detected from content and name)");
  tool.option("--query-field NAME", text(read.vector_field), "Like --vector-field, for the queries");
  tool.option("--query-id-field NAME", text(read.id_field), "Like --id-field, for the queries");
  tool.option("--query-header ANSWER", yes_or_no(read.has_header), "Like --header, for the queries");
  tool.flag(
      "--ignore-query-rules", queries.ignore_rules,
      R"(Ignore keys such as "k" and "filter" in the queries, instead of reading them as search rules)");
}

void declare_rules(Tool& tool, JobOptions& options, bool takes_documents) {
  tool.section("Search");
  tool.option("-k N", maybe(options.k, hit_count),
              "Number of hits per query, or \"all\" (default: 10, or all with --min-score for a similarity "
              "or --max-score for a distance)");
  tool.option("--metric NAME", unlisting(maybe(options.metric, metric), takes_documents ? "" : "maxsim"),
              "Similarity or distance metric (default: cosine, unless the corpus or index specifies one)");
  tool.option("--min-score S", score(options.min_score), "Only hits that score S or more");
  tool.option("--max-score S", score(options.max_score), "Only hits that score S or less");
  tool.option("--group-by COLUMN", text(options.group_by),
              "Group rows by this column, and return the best row of each of the top k groups");
  declare_filters(tool, options.filter, &options.exclude_query_id);
}

void declare_negatives(Tool& tool, JobOptions& options) {
  tool.section("Hard negatives");
  tool.option("--relative-margin M", score(options.relative_margin),
              "Only hits that score worse than each of the query's positives, by M times that score or more");
  tool.option("--skip N", count(options.skip), "Leave out the N best hits of each query");
}

void declare_filters(Tool& tool, RowFilter& filter, bool* exclude_query_id) {
  tool.section("Filters");
  tool.option("--where CONDITION", texts(filter.where),
              R"(Use only rows that meet a condition, such as 'year >= 2020 and lang in ("en", "de")')");
  tool.option("--exclude-rows FILE", paths(filter.exclude_rows),
              "Exclude the rows listed in FILE, one row number per line");
  tool.option("--exclude-ids FILE", paths(filter.exclude_ids),
              "Exclude the rows listed in FILE, one id per line");
  tool.option("--only-rows FILE", paths(filter.only_rows),
              "Use only the rows listed in FILE, one row number per line");
  tool.option("--only-ids FILE", paths(filter.only_ids), "Use only the rows listed in FILE, one id per line");
  if (exclude_query_id != nullptr) {
    tool.flag("--exclude-query-id", *exclude_query_id, "Exclude rows that have the same id as the query");
  }
  tool.option("--rows A:B", maybe(filter.rows, range), "Use only rows A to B-1, without renumbering them");
  tool.option("--row-offset N",
              count_with([&filter](std::uint64_t offset) { filter.row_offset = offset; }, 0, kMaxRowOffset),
              "Number the rows from N, when the corpus is one shard of a larger one");
}

void declare_index(Tool& tool, std::string& index_path, JobOptions& options) {
  options.on_recall = [&](const RecallReport& report) {
    tool.console().print_line(recall_line(report, options.recall));
  };
  tool.section("Approximate search");
  tool.option("--index FILE", path(index_path), "Search approximately, using this index from hrxdb-index");
  tool.option("--recall R", share(options.recall),
              "Target recall, such as 0.95; tunes --probes and --rerank on a sample of the queries");
  tool.option("--probes N", count_or_all([&options](std::uint64_t count) {
                options.effort.probes = std::min<std::uint64_t>(count, UINT32_MAX);
              }),
              "Number of IVF lists to scan per query, or \"all\"");
  tool.option("--rerank N", hit_count(options.effort.rerank),
              "Number of candidates per query to re-rank by exact score, or \"all\"");
}

void declare_output(Tool& tool, OutputOptions& output) {
  tool.section("Output");
  tool.option("-o, --output FILE", path(output.path), "Write results to FILE (default: stdout)");
  tool.option("--format NAME", choice(output.format, output_formats<Answer>()),
              "Output format (default: from the suffix of the -o file, or else jsonl)");
  tool.option("--scores-out FILE", path(output.scores_path),
              "With npy, ivecs or ibin output: also write the scores to FILE");
  tool.option("--run-name NAME", text(output.run_name),
              "With trec output: the run name in the last column (default: hrxdb)");
  declare_output_header(tool, output);
}

void declare_output_header(Tool& tool, OutputOptions& output) {
  tool.flag("--output-header", output.has_header,
            "With tsv output: start with a line that names the columns");
}

void list_files(const RowFilter& filter, JobFiles& files) {
  files.reads("--exclude-rows", filter.exclude_rows);
  files.reads("--exclude-ids", filter.exclude_ids);
  files.reads("--only-rows", filter.only_rows);
  files.reads("--only-ids", filter.only_ids);
}

std::string spell_effort(std::uint64_t count) {
  return count >= UINT32_MAX ? R"("all")" : std::to_string(count);
}

}  // namespace hrxdb::cli
