// Writes the lines of hrxdb-graph that are not search results: pairs, duplicates and components.
#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "hrxdb/column.h"
#include "hrxdb/corpus.h"
#include "io/output_file.h"
#include "records/output/result_writer.h"

namespace hrxdb {

inline constexpr std::uint64_t kNoTwin = UINT64_MAX;

struct RowPair {
  std::uint64_t a = 0;
  std::uint64_t b = 0;
  float score = 0;
};

// What each RowPair stands for.
enum class GraphLines : std::uint8_t {
  kPairs,
  kDuplicates,  // A row and its twin, which is kNoTwin if the row is kept.
  kComponents,  // A row and the lowest row of its component; no score.
};

// Throws the usage error that GraphWriter would, so that a tool can refuse before it opens a corpus.
void check_graph_options(const ResultOptions& options);

// As JSON Lines or TSV. A file appears only in finish(); stdout or a pipe is flushed after each write.
class GraphWriter {
 public:
  GraphWriter(const ResultOptions& options, Corpus corpus, GraphLines lines);

  [[nodiscard]] GraphLines lines() const { return lines_; }

  void write(std::span<const RowPair> pairs);
  void finish() { file_->commit(); }

 private:
  struct Keys;

  void print_jsonl(std::string& out, const RowPair& pair) const;
  void print_tsv(std::string& out, const RowPair& pair) const;
  void print_json_row(std::string& out, const Keys& keys, std::uint64_t row) const;

  Corpus corpus_;
  GraphLines lines_;
  bool is_tsv_;
  std::uint64_t row_offset_;
  std::vector<Column> fields_;
  std::shared_ptr<OutputFile> file_;
  Parallel parallel_;
  std::vector<std::string> texts_;  // One for each task.
};

}  // namespace hrxdb
