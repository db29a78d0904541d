// hrxdb-ingest: check, convert and pack vectors and their ids into one .hrx file.
#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "base/names.h"
#include "cli/corpus_args.h"
#include "cli/progress.h"
#include "cli/tool.h"
#include "store/ingest.h"

namespace hrxdb {
namespace {

cli::Value duplicates(Duplicates& target) {
  const std::vector<std::string> names{"keep", "first", "last", "error"};  // As in the enum.
  return cli::choice_with(
      [&target, names](const std::string& name) {
        target = static_cast<Duplicates>(std::ranges::find(names, name) - names.begin());
      },
      names);
}

std::string to_json(const IngestSummary& summary) {
  return nlohmann::ordered_json{
      {"rows", summary.rows},
      {"dims", summary.dims},
      {"dtype", name_of(summary.dtype)},
      {"max_rounding_error", std::stod(fmt::format("{:.3g}", summary.max_rounding_error))},
      {"ids", summary.has_ids},
      {"duplicate_ids", summary.duplicate_ids},
      {"bad_rows", summary.bad_rows},
      {"bytes", summary.file_bytes}}
      .dump();
}

}  // namespace
}  // namespace hrxdb

int main(int argc, char** argv) {
  using namespace hrxdb;
  cli::Tool tool{"hrxdb-ingest", "Check, convert and pack vectors and their ids into one .hrx file."};
  tool.example("Pack a directory of shards", "hrxdb-ingest shards/ -o docs.hrx");
  tool.example("Keep FP32 values, and name the rows",
               "hrxdb-ingest docs.npy --ids docs.txt --store f32 -o docs.hrx");
  tool.example("Add and replace rows", "hrxdb-ingest docs.hrx new.jsonl --duplicates last -o docs.hrx");

  cli::CorpusArgs input{tool, "INPUT"};
  IngestOptions options;
  std::string output;
  std::string store;
  tool.section("Output");
  tool.option("-o, --output FILE", cli::path(output), "The .hrx file to write; it may be one of the inputs")
      .required = true;
  tool.option(
      "--store TYPE", cli::choice(store, {"f16", "f32"}),
      "Type of the stored values. By default 8-bit and .hrx input keep theirs, and floats become f16");
  tool.flag("--normalize", options.normalize, "Scale each row to unit length first");
  tool.flag("--no-sketch", options.no_sketch,
            "Leave out the compact codes that speed up searches on the CPU");
  tool.option("--duplicates RULE", duplicates(options.duplicates),
              "Which of the rows that share an id remain; default keep, for all");

  return tool.run(argc, argv, [&] {
    const bool stdout_is_taken = cli::is_stdout(output);
    options.read = input.options;
    options.store = parse_dtype(store);
    const std::string summary = [&] {
      cli::Progress progress{tool, "ingesting", "rows"};
      options.on_rows_read = [&](std::uint64_t rows) { progress.advance(rows); };
      return to_json(ingest(input.paths, output, options));
    }();
    if (stdout_is_taken) {
      tool.console().print_line(summary);
    } else {
      cli::print_line(summary);
    }
  });
}
