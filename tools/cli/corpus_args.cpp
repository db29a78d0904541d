#include "cli/corpus_args.h"

#include <utility>

#include "base/errors.h"
#include "cli/progress.h"

namespace hrxdb::cli {

CorpusArgs::CorpusArgs(Tool& tool, std::string operand_name, bool required) : tool_{tool} {
  options.warn = tool.warning_handler();
  tool.section("Corpus");
  tool.operands(std::move(operand_name), paths, "Files of vectors, or directories of them, read as one table")
      .required = required;
  tool.option("--ids FILE", path(options.ids_path), "The rows' ids, one a line");
  tool.option("--dims N", count(options.dims, 1, kMaxDims), "Values in each row of a headerless file");
  tool.option("--dtype TYPE", dtype(options.dtype), "Type of a headerless file's values");
  tool.option("--input-format NAME", input_format(options.format),
              "The files' format, if it is not detected");
  tool.option("--vector-field NAME", text(options.vector_field),
              "The key, column, tensor or data set that holds the vectors; a number counts columns from 1");
  tool.option("--id-field NAME", text(options.id_field), "The key or column that holds the ids");
  tool.flag("--skip-bad", options.skip_bad, "Pass over rows with NaN, infinity, null or a wrong length");
}

Files CorpusArgs::files() const {
  Files files;
  files.reads("the corpus", paths);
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

Corpus CorpusArgs::open() const {
  const Progress progress{tool_, "reading the corpus"};
  return Corpus::open(paths, options);
}

}  // namespace hrxdb::cli
