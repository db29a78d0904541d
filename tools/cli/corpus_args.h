// The operands and options that name a corpus.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/files.h"
#include "cli/tool.h"
#include "hrxdb/corpus.h"

namespace hrxdb::cli {

// For --header and its like.
Value yes_or_no(std::optional<bool>& target);

// Like every group of options, it declares itself to the tool and is filled in by Tool::run().
struct CorpusArgs {
  explicit CorpusArgs(Tool& tool, std::string operand_name = "CORPUS", bool required = true);

  // The files that it reads, for a tool to add its own to and check.
  [[nodiscard]] Files files();
  // For a tool whose corpus is optional: without one, refuses the options that describe it, but for `spared`.
  void refuse_options_without_files(std::string_view spared = {}) const;
  // Without --metric, makes `metric` the one that the corpus's files name, if any. Returns whether that
  // changed it.
  bool take_stated_metric(const Corpus& corpus, Metric& metric) const;
  // Shows progress if the files take long to read.
  [[nodiscard]] Corpus open() const;

  std::vector<std::string> paths;
  ReadOptions options;

 private:
  Tool& tool_;
};

}  // namespace hrxdb::cli
