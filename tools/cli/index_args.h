// The options that make a search approximate.
#pragma once

#include <cstddef>
#include <optional>
#include <string>

#include "cli/files.h"
#include "cli/tool.h"
#include "hrxdb/index.h"
#include "index/recall.h"

namespace hrxdb::cli {

// A part of an Effort as JSON: its count, or "all".
std::string spell_effort(std::uint64_t count);

class IndexArgs {
 public:
  // The most queries that --recall takes.
  static constexpr std::size_t kSampleQueries = 2000;

  explicit IndexArgs(Tool& tool);

  // Before the corpus is opened: refuses what does not go together, and opens the index. Without --metric,
  // `metric` becomes the index's.
  void open(Metric& metric);
  void list(Files& files) const { files.reads("--index", path_); }

  [[nodiscard]] bool given() const { return index_.has_value(); }
  [[nodiscard]] bool wants_sample() const { return recall_ != 0; }

  [[nodiscard]] Searcher make_searcher(const Corpus& corpus, const DeviceOptions& device) const;
  // For --recall: tunes on half of the sample, and prints the recall of the other half.
  [[nodiscard]] Searcher make_searcher(const Corpus& corpus, const DeviceOptions& device,
                                       index::Sample sample, SearchOptions options) const;

 private:
  Tool& tool_;
  std::string path_;
  Effort effort_;
  double recall_ = 0;
  std::optional<Index> index_;
};

}  // namespace hrxdb::cli
