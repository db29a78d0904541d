// What each form of results implements for ResultWriter.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include "records/output/result_writer.h"
#include "records/results/labelled_hits.h"

namespace hrxdb {

enum class ResultFormat : std::uint8_t { kJsonl, kTsv, kTrec, kNpy, kIvecs, kIbin, kBigann };

// One query's part of the output, or a piece of a long one.
struct Answer {
  std::uint64_t number = 0;
  std::optional<std::string_view> id;
  std::span<const Hit> hits;  // Empty for a query with an error.
  std::string_view error;
  std::size_t earlier_hits = 0;    // In the pieces before.
  bool is_continued = false;       // Whether another piece follows.
  std::span<const Hit> scored;     // In the last piece.
  std::optional<std::uint64_t> k;  // The query's own.
  const Query* query = nullptr;    // For the "part" of a line. Null in a graph.
  // If set, these name the hits and the scored rows, in place of the corpus.
  const LabelledHits* hit_labels = nullptr;
  const LabelledHits* scored_labels = nullptr;
};

class ResultSink {
 public:
  ResultSink() = default;
  ResultSink(const ResultSink&) = delete;
  ResultSink& operator=(const ResultSink&) = delete;
  virtual ~ResultSink() = default;

  virtual void write(std::span<const Answer> answers) = 0;
  virtual void finish() = 0;
};

std::unique_ptr<ResultSink> make_text_sink(ResultFormat format, const ResultOptions& options,
                                           const Corpus& corpus, const SearchOptions& search);
std::unique_ptr<ResultSink> make_matrix_sink(ResultFormat format, const ResultOptions& options,
                                             const Corpus& corpus, std::uint64_t k);

}  // namespace hrxdb
