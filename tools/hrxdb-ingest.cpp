// hrxdb-ingest: check, convert and pack vectors, ids and columns into one .hrx file.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <optional>

#include "base/names.h"
#include "base/text.h"
#include "cli/corpus_args.h"
#include "cli/device_args.h"
#include "cli/tool.h"
#include "hrxdb/ingest.h"

namespace hrxdb {
namespace {

// The value of --keep, such as "year,lang" or "year=metadata.year".
cli::Value kept_fields(std::vector<ColumnSource>& target) {
  const auto store = [&target](const std::string& list) {
    for (const std::string_view item : split(list, ',')) {
      const std::size_t equals = item.find('=');
      target.push_back(
          {std::string{trim(item.substr(0, equals))}, std::string{trim(item.substr(equals + 1))}});
      if (target.back().source.empty()) return false;
    }
    return true;
  };
  return {.store = store, .expected = "FIELD or NAME=FIELD", .repeat = cli::Value::Repeat::kCollect};
}

cli::Value column_files(std::vector<ColumnSource>& target) {
  const auto store = [&target](const std::string& item) {
    const std::size_t equals = item.find('=');
    target.push_back({item.substr(0, equals), item.substr(equals + 1)});
    return equals < item.size() - 1;
  };
  return {.store = store, .expected = "NAME=FILE", .repeat = cli::Value::Repeat::kCollect};
}

void check_files(cli::CorpusArgs& input, const std::string& output, const IngestOptions& options) {
  expect_suffix("--output", output, ".hrx", "hrxdb-gather --all writes other formats");
  JobFiles files = input.files();
  files.reads("--exclude-ids", options.excluded_id_paths);
  files.reads("--exclude-rows", options.excluded_row_paths);
  files.reads("--only-ids", options.only_id_paths);
  files.reads("--only-rows", options.only_row_paths);
  for (const ColumnSource& column : options.columns.files) files.reads("--column", column.source);
  files.rewrites("--output", output);
  files.check_and_watch();
}

std::string to_json(const IngestSummary& summary) {
  auto columns = nlohmann::ordered_json::object();
  for (const ColumnSummary& column : summary.columns) columns[column.name] = name_of(column.type);
  return nlohmann::ordered_json{
      {"rows", summary.rows},
      {"dims", summary.dims},
      {"dtype", name_of(summary.dtype)},
      {"max_rounding_error", std::stod(fmt::format("{:.3g}", summary.max_rounding_error))},
      {"ids", summary.has_ids},
      {"duplicate_ids", summary.duplicate_ids},
      {"dropped_rows", summary.dropped_rows},
      {"bad_rows", summary.bad_rows},
      {"columns", columns},
      {"bytes", summary.file_bytes}}
      .dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  cli::Tool tool{"hrxdb-ingest", "Check, convert and pack vectors, ids and columns into one .hrx file."};
  tool.example("Pack a directory of shards", "hrxdb-ingest shards/ -o docs.hrx");
  tool.example("Round the values to FP16, and attach ids",
               "hrxdb-ingest docs.npy --ids docs.txt --store f16 -o docs.hrx");
  tool.example("Store columns, for --where", "hrxdb-ingest docs.jsonl --keep year,lang -o docs.hrx");
  tool.example("Add and replace rows", "hrxdb-ingest docs.hrx new.jsonl --duplicates last -o docs.hrx");

  cli::CorpusArgs input{tool, "INPUT"};
  input.declare_documents();
  input.declare_lengths();
  IngestOptions options;
  std::string output;
  std::string store;
  tool.section("Output");
  tool.option("-o, --output FILE", cli::path(output),
              "The .hrx file to write; it may also be one of the inputs")
      .required = true;
  tool.option("--store TYPE", cli::choice(store, {"f16", "f32"}),
              "Value type to store (default: the smallest type that loses nothing)");
  tool.flag("--normalize", options.normalize, "Scale each row to unit length before storing it");
  tool.flag("--no-sketch", options.no_sketch,
            "Omit the quantized copies of the rows that speed up CPU searches");
  tool.option("--duplicates RULE", cli::enumerator(options.duplicates, {"keep", "first", "last", "error"}),
              "What to do with rows that share an id (default: keep them all)");
  cli::declare_threads(tool);
  tool.section("Filters");
  tool.option("--where CONDITION", cli::texts(options.where),
              R"(Use only rows that meet a condition, such as 'year >= 2020 and lang in ("en", "de")')");
  tool.option("--exclude-ids FILE", cli::paths(options.excluded_id_paths),
              "Drop the rows listed in FILE, one id per line");
  tool.option("--exclude-rows FILE", cli::paths(options.excluded_row_paths),
              "Drop the rows listed in FILE, one row number per line");
  tool.option("--only-ids FILE", cli::paths(options.only_id_paths),
              "Use only the rows listed in FILE, one id per line");
  tool.option("--only-rows FILE", cli::paths(options.only_row_paths),
              "Use only the rows listed in FILE, one row number per line");
  tool.section("Columns");
  tool.option("--keep FIELD,...", kept_fields(options.columns.fields),
              "Store these input fields as columns; NAME=FIELD renames one, and '*' means all");
  tool.option("--column NAME=FILE", column_files(options.columns.files),
              "Store column NAME from FILE: text with one value per line, or .npy");
  tool.option("--as-string NAME,...", cli::names(options.columns.strings),
              "Store these columns as strings, even if they look like numbers");

  return tool.run(argc, argv, [&] {
    check_files(input, output, options);
    const bool stdout_is_taken = cli::is_stdout(output);
    options.read = input.options;
    options.store = parse_dtype(store);
    // Print the summary before the file is committed, so that a run that fails to print leaves the old file.
    options.before_commit = [&](const IngestSummary& summary) {
      tool.end_progress();
      stdout_is_taken ? tool.console().print_line(to_json(summary)) : cli::print_line(to_json(summary));
    };
    ingest(input.paths, output, options, tool.job_control());
  });
}
