// Writes the answers to queries, in input order.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/searcher.h"
#include "records/queries/queries.h"

namespace hrxdb {

struct Answer;
class Checkpoint;

struct ResultOptions {
  std::string path = "-";   // "-" is stdout.
  std::string format;       // One of result_formats(). If empty, the path's suffix decides, or else jsonl.
  std::string scores_path;  // For npy, ivecs and ibin: a second matrix, of the scores.
  std::string run_name = "hrxdb";  // For trec.
  unsigned threads = 0;            // For printing large batches. 0: as many as the process may use.
  BadQueryHandler on_bad_query;
  WarningHandler warn;
  Checkpoint* checkpoint = nullptr;  // If set, it opens the files, which may then hold earlier answers.

  std::uint64_t row_offset = 0;  // Added to every row number.
  // For jsonl.
  bool names_part = false;   // Whether lines say which rows were searched, and how.
  bool self_first = false;   // Whether a list starts with its query's own row, whatever its score.
  std::string group_column;  // Gives each hit its "group".
  std::vector<std::string> shown_columns;  // Give each hit its "fields".
  std::vector<std::string> shared_rules;  // Others that all parts of a job must have, as the user wrote them.
};

std::vector<std::string> result_formats();

// Throws the usage error that ResultWriter would, so that a tool can refuse before it opens a corpus.
void check_result_options(const ResultOptions& options, std::uint64_t k);

// Files appear only in finish(). Text on stdout or a pipe is flushed after each batch.
class ResultWriter {
 public:
  ResultWriter(const ResultOptions& options, const Corpus& corpus, const SearchOptions& search);
  ResultWriter(const ResultWriter&) = delete;
  ResultWriter& operator=(const ResultWriter&) = delete;
  ~ResultWriter();

  [[nodiscard]] const ResultOptions& options() const;

  // `results` may be a page of the answers to `queries`.
  void write(const Queries& queries, const Results& results);
  void write(std::span<const Answer> answers);
  void finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

// Every score, as a .npy matrix of queries x rows. Uses the options' path, format and on_bad_query.
class DenseWriter {
 public:
  DenseWriter(const ResultOptions& options, const Corpus& corpus);
  DenseWriter(const DenseWriter&) = delete;
  DenseWriter& operator=(const DenseWriter&) = delete;
  ~DenseWriter();

  // Takes what Searcher::score_all wrote and returned.
  void write(const Queries& queries, std::span<const float> scores, std::span<const std::string> errors);
  void finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hrxdb
