// The operands and options that name a corpus.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "cli/files.h"
#include "cli/tool.h"
#include "hrxdb/corpus.h"
#include "hrxdb/files.h"

namespace hrxdb::cli {

// The value of an option that takes "yes" or "no", such as --header.
Value yes_or_no(std::optional<bool>& target);

// Like every group of options, it declares itself to the tool and is filled in by Tool::run().
struct CorpusArgs {
  explicit CorpusArgs(Tool& tool, std::string operand_name = "CORPUS", bool required = true);

  // Adds --documents, for a tool that has no metric to tell it that the rows are documents.
  void declare_documents();
  // Adds --lengths.
  void declare_lengths();

  // The corpus's input files. A tool adds its other files, and then checks them all.
  [[nodiscard]] JobFiles files();
  // For a tool whose corpus is optional. If no corpus is named, refuses the options that describe one, except
  // those in `spared`, which has spaces between them.
  void refuse_options_without_files(std::string_view spared = {}) const;
  // Shows progress if the files take long to read.
  [[nodiscard]] Corpus open() const { return open(paths, options); }
  [[nodiscard]] Corpus open(const std::vector<std::string>& files, const ReadOptions& read) const;

  std::vector<std::string> paths;
  ReadOptions options;

 private:
  Tool& tool_;
};

}  // namespace hrxdb::cli
