#include "cli/corpus_args.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "base/printing.h"
#include "cli/progress.h"
#include "store/corpus_impl.h"

namespace hrxdb::cli {

Value yes_or_no(std::optional<bool>& target) {
  return choice_with([&target](const std::string& answer) { target = answer == "yes"; }, {"yes", "no"});
}

CorpusArgs::CorpusArgs(Tool& tool, std::string operand_name, bool required) : tool_{tool} {
  options.warn = tool.warning_handler();
  tool.section("Corpus");
  tool.operands(std::move(operand_name), paths, "Files of vectors, or directories of them, read as one table")
      .required = required;
  tool.option("--ids FILE", path(options.ids_path),
              "The rows' ids: one a line, or in .npy, JSON, CSV or Parquet");
  tool.option("--dims N", count(options.dims, 1, kMaxDims), "Values in each row of a headerless file");
  tool.option("--dtype TYPE", dtype(options.dtype), "Type of a headerless file's values");
  tool.option("--input-format NAME", input_format(options.format),
              "The files' format, if it is not detected");
  tool.option("--vector-field NAME", text(options.vector_field),
              "The key, column, tensor or data set that holds the vectors; a number counts columns from 1");
  tool.option("--id-field NAME", text(options.id_field), "The key or column that holds the ids, or none");
  tool.option("--header ANSWER", yes_or_no(options.has_header),
              "Whether a table in text has a header, where that is in doubt");
  const std::vector<std::string> orders{"given", "natural",
                                        "alphabetical"};  // As in the enum, after kUnstated.
  const auto store_order = [this, orders](const std::string& name) {
    options.order = static_cast<FileOrder>(std::ranges::find(orders, name) - orders.begin() + 1);
  };
  tool.option("--file-order ORDER", choice_with(store_order, orders),
              "The order in which several files are joined");
  tool.flag("--skip-bad", options.skip_bad, "Pass over rows with NaN, infinity, null or a wrong length");
}

Files CorpusArgs::files() {
  Files files;
  files.reads_rows("the corpus", paths, options);
  files.reads("--ids", options.ids_path);
  return files;
}

void CorpusArgs::refuse_options_without_files(std::string_view spared) const {
  for (const Option& option : tool_.command().options) {
    if (paths.empty() && option.given && option.section == "Corpus" && option.name() != spared) {
      throw usage_error(option.name() + " describes a file of vectors, but none is named");
    }
  }
}

bool CorpusArgs::take_stated_metric(const Corpus& corpus, Metric& metric) const {
  const std::string& name = corpus.impl().facts.metric;
  if (name.empty() || tool_.given("--metric")) return false;
  const std::optional<Metric> stated = parse_metric(name);
  if (!stated) {
    throw usage_error(fmt::format("{}: the file says that its metric is {}, which is not one of ours",
                                  corpus.name(), excerpt(name)),
                      "choose one with --metric");
  }
  return std::exchange(metric, *stated) != *stated;
}

Corpus CorpusArgs::open() const {
  const Progress progress{tool_, "reading the corpus"};
  return Corpus::open(paths, options);
}

}  // namespace hrxdb::cli
