// The records that jobs produce, and sinks that write them to files in the formats of hrxdb-formats(7).
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "hrxdb/export.h"
#include "hrxdb/job.h"
#include "hrxdb/types.h"

namespace hrxdb {

struct LabelledHits;
struct Query;

// The hits of one query, or of one row of a k-NN graph. A very long list comes in several pieces.
struct Answer {
  std::uint64_t query = 0;  // Its number in the input.
  std::optional<std::string_view> query_id;
  std::span<const Hit> hits;      // Best first.
  std::string_view error;         // Why the query has no answer, or empty.
  std::size_t earlier_hits = 0;   // How many hits its earlier pieces had.
  bool is_continued = false;      // Whether another piece follows.
  std::span<const Hit> scored;    // QueryRules::scored_rows, in the last piece.
  std::string_view query_fields;  // The columns that QueryInput::show names, as a JSON object, or empty.

  // For the library's own sinks.
  std::optional<std::uint64_t> own_k;
  const Query* source = nullptr;
  const LabelledHits* hit_labels = nullptr;  // The ids and columns of merged hits, which have no corpus.
  const LabelledHits* scored_labels = nullptr;
};

// One query's score for every row. A row that cannot match scores NaN, as all rows do for a bad query.
struct ScoreRecord {
  std::uint64_t query = 0;
  std::span<const float> scores;
};

struct PairRecord {
  std::uint64_t a = 0;
  std::uint64_t b = 0;  // Greater than a, or else a row of JobOptions::against.
  float score = 0;
};

struct MatchRecord {
  std::uint64_t a = 0;
  std::uint64_t b = 0;  // A row of JobOptions::against.
  float score = 0;      // Their cosine.
  float margin = 0;
};

struct DedupRecord {
  std::uint64_t row = 0;
  // The most similar of the earlier rows that are kept and within the bounds. Without one, the row is kept.
  std::optional<Hit> twin;
  bool is_against = false;  // Whether the twin is a row of JobOptions::against.
};

struct ComponentRecord {
  std::uint64_t row = 0;
  std::uint64_t component = 0;  // The lowest row of its connected component.
};

inline constexpr unsigned kMaxVoteFamilies = 64;

struct VoteRecord {
  std::uint64_t row = 0;
  std::uint64_t families = 0;  // Bit i is set if the family names[i] voted for the row.
  std::span<const std::string> names;
};

struct RowRecord {
  std::uint64_t row = 0;
  std::span<const float> values;
};

// The one record of k-means.
struct Clustering {
  std::span<const float> centroids;       // k x dims.
  std::span<const std::uint32_t> labels;  // Each row's nearest centroid, or UINT32_MAX if it took no part.
  std::span<const float> scores;          // Each row's distance from that centroid.
};

struct OutputOptions {
  std::string path = "-";          // "-" is standard output.
  std::string format;              // One of output_formats(). If it is empty, the path's suffix decides.
  std::string scores_path;         // For answers as npy, ivecs or ibin: a second matrix, of their scores.
  std::string labels_path;         // For a Clustering: the labels. With these, `path` may be empty.
  std::string run_name = "hrxdb";  // For answers as trec.
  std::vector<std::string> show;   // The columns to print with each row. "*" stands for all.
  bool has_header = false;         // For tsv: whether the first line names the columns.
};

// Call these through the two templates below.
HRXDB_API std::unique_ptr<Sink<Answer>> open_output(const OutputOptions&, std::type_identity<Answer>);
HRXDB_API std::unique_ptr<Sink<ScoreRecord>> open_output(const OutputOptions&,
                                                         std::type_identity<ScoreRecord>);
HRXDB_API std::unique_ptr<Sink<PairRecord>> open_output(const OutputOptions&, std::type_identity<PairRecord>);
HRXDB_API std::unique_ptr<Sink<MatchRecord>> open_output(const OutputOptions&,
                                                         std::type_identity<MatchRecord>);
HRXDB_API std::unique_ptr<Sink<DedupRecord>> open_output(const OutputOptions&,
                                                         std::type_identity<DedupRecord>);
HRXDB_API std::unique_ptr<Sink<ComponentRecord>> open_output(const OutputOptions&,
                                                             std::type_identity<ComponentRecord>);
HRXDB_API std::unique_ptr<Sink<VoteRecord>> open_output(const OutputOptions&, std::type_identity<VoteRecord>);
HRXDB_API std::unique_ptr<Sink<RowRecord>> open_output(const OutputOptions&, std::type_identity<RowRecord>);
HRXDB_API std::unique_ptr<Sink<Clustering>> open_output(const OutputOptions&, std::type_identity<Clustering>);
HRXDB_API std::vector<std::string> output_formats(std::type_identity<Answer>);
HRXDB_API std::vector<std::string> output_formats(std::type_identity<VoteRecord>);
HRXDB_API std::vector<std::string> output_formats(std::type_identity<RowRecord>);

// Makes a sink for one job. It checks the options at once, but opens its files only when the job starts. A
// regular file appears whole when the job ends, or not at all. A pipe gets each batch as soon as it is ready.
template <typename Record>
std::unique_ptr<Sink<Record>> open_output(const OutputOptions& options) {
  return open_output(options, std::type_identity<Record>{});
}

// The formats in which answers, votes or rows can be written. Pairs, matches, duplicates and components have
// the same ones as votes. Scores have only npy, and clusterings have npy, csv, parquet and arrow.
template <typename Record>
std::vector<std::string> output_formats() {
  return output_formats(std::type_identity<Record>{});
}

}  // namespace hrxdb
