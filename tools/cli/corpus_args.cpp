// Declares the options for reading a corpus, and opens it.
#include "cli/corpus_args.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/text.h"
#include "cli/progress.h"

namespace hrxdb::cli {

Value yes_or_no(std::optional<bool>& target) {
  return choice_with([&target](const std::string& answer) { target = answer == "yes"; }, {"yes", "no"});
}

CorpusArgs::CorpusArgs(Tool& tool, std::string operand_name, bool required) : tool_{tool} {
  options.warn = tool.warning_handler();
  tool.section("Corpus");
  tool.operands(std::move(operand_name), paths,
                required ? "Vector files, or directories of them; rows are numbered from 0 across all files"
                         : "Vector files, or directories of them")
      .required = required;
  tool.option("--ids FILE", path(options.ids_path),
              "Read row ids from FILE: text with one id per line, .npy, JSON, CSV or Parquet");
  tool.option("--prefix N", count(options.prefix, 1, kMaxDims),
              "Use only the first N values of each row and query, as with Matryoshka embeddings");
  tool.option("--dims N", count(options.dims, 1, kMaxDims),
              "Number of dimensions, for a raw file with no header");
  tool.option("--dtype TYPE", dtype(options.dtype), "Value type, for a raw file with no header");
  tool.option("--input-format NAME", input_format(options.format),
              "Input format (default: detected from content and name)");
  tool.option(
      "--vector-field NAME", text(options.vector_field),
      "The key, column, tensor or data set that holds the vectors; a column's number, from 1, works too");
  tool.option("--id-field NAME", text(options.id_field),
              "The key or column that holds the ids, or \"none\" to read no ids");
  tool.option("--header ANSWER", yes_or_no(options.has_header),
              "Whether a CSV or other text table has a header line, if that is ambiguous");
  tool.option("--file-order ORDER", enumerator(options.order, {"given", "natural", "alphabetical"}, 1),
              "Order in which to concatenate the input files");
  tool.flag("--skip-bad", options.skip_bad,
            "Skip rows with NaN, infinity, null or the wrong length, instead of failing");
}

void CorpusArgs::declare_documents() {
  tool_.flag("--documents", options.documents,
             "Read each row as a document of several vectors, for --metric maxsim");
}

void CorpusArgs::declare_lengths() {
  tool_.option("--lengths FILE", path(options.lengths_path),
               "Group the rows of a matrix into documents; FILE lists how many vectors each has");
}

JobFiles CorpusArgs::files() {
  JobFiles files;
  files.reads_rows("the corpus", paths, options);
  files.reads("--ids", options.ids_path);
  files.reads("--lengths", options.lengths_path);
  return files;
}

void CorpusArgs::refuse_options_without_files(std::string_view spared) const {
  for (const Option& option : tool_.command().options) {
    if (paths.empty() && option.given && option.section == "Corpus" && !has_word(spared, option.name())) {
      throw usage_error(option.name() + " describes a file of vectors, but none is named");
    }
  }
}

Corpus CorpusArgs::open(const std::vector<std::string>& files, const ReadOptions& read) const {
  const Progress progress{tool_, "reading the corpus"};
  return Corpus::open(files, read);
}

}  // namespace hrxdb::cli
