// Writes the lines of hrxdb-vote.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/column.h"
#include "io/output_file.h"
#include "kernels/contract/vote.h"
#include "records/output/result_writer.h"

namespace hrxdb {

std::vector<std::string> vote_formats();

// Throws the usage error that VoteWriter would, so that a tool can refuse before it opens a corpus.
void check_vote_options(const ResultOptions& options);

// A file appears only in finish(); stdout or a pipe is flushed after each write.
class VoteWriter {
 public:
  // `families` has a name for each bit of a row's votes.
  VoteWriter(const ResultOptions& options, Corpus corpus, std::span<const std::string> families);

  void write(std::span<const kernels::Votes> rows);
  void finish() { file_.commit(); }

 private:
  void print_jsonl(const kernels::Votes& votes);
  void print_tsv(const kernels::Votes& votes);
  void print_families(std::uint64_t families, char separator);

  Corpus corpus_;
  std::uint64_t row_offset_;
  bool is_tsv_;
  std::vector<std::string> families_;  // As they are printed.
  std::vector<Column> fields_;
  OutputFile file_;
  std::string line_;
};

}  // namespace hrxdb
