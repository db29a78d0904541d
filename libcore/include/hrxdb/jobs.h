// Whole jobs over a corpus, each as one call: options go in, and records come out to a sink.
//
//   const Corpus corpus = Corpus::open({"docs.npy"});
//   const auto out = open_output<DedupRecord>({.path = "decisions.jsonl"});
//   deduplicate(corpus, {.min_score = 0.95F}, *out);
//
// A sink gets the corpus's own row numbers. The sinks of open_output() add RowFilter::row_offset to them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/corpus.h"
#include "hrxdb/device_options.h"
#include "hrxdb/export.h"
#include "hrxdb/index.h"
#include "hrxdb/job.h"
#include "hrxdb/output.h"
#include "hrxdb/queries.h"
#include "hrxdb/row_set.h"

namespace hrxdb {

// The rows that take part in a job. A row must pass every part of it.
struct RowFilter {
  std::vector<std::string> where;  // Conditions on columns, such as "year >= 2020".
  // Files that list row numbers or ids. A row passes `only_rows` if any of those files lists it.
  std::vector<std::string> exclude_rows;
  std::vector<std::string> exclude_ids;
  std::vector<std::string> only_rows;
  std::vector<std::string> only_ids;
  RowSet excluded;  // In the corpus's own numbers.

  // With either of these, the job is one part of a larger one, and its JSON lines can be merged.
  std::optional<RowRange> rows;
  // For a corpus that is one shard of many: the number that lists, queries and `rows` give to its first row.
  std::optional<std::uint64_t> row_offset;
};

// What tuning for a recall chose, and what it then measured on queries that took no part in the choice.
struct RecallReport {
  Effort effort;
  double recall = 0;
  double standard_error = 0;
  double low = 0;  // With `high`, a 95% confidence interval for the recall of all the queries.
  double high = 1;
  std::uint64_t tuning_queries = 0;
  std::uint64_t checking_queries = 0;
  // Whether too few queries had a hit within the bounds, so that their ten nearest rows were used instead.
  bool is_of_nearest_rows = false;
};

// The processes that mpirun or srun has started. Rank 0 runs a job with this in its options, while every
// other rank calls serve(). A process can make only one.
class HRXDB_API MpiJob {
 public:
  MpiJob();
  ~MpiJob();

  [[nodiscard]] unsigned rank() const;
  // Opens the files that rank 0 names, and searches its share until rank 0 calls finish().
  void serve(const ReadOptions& read, const DeviceOptions& device);
  // Every rank calls one of these last. abort() ends all the ranks.
  void finish();
  void abort(int status);

  // For the library's own layers.
  struct Impl;
  [[nodiscard]] Impl& impl() { return *impl_; }

 private:
  std::unique_ptr<Impl> impl_;
};

struct JobOptions {
  std::optional<Metric> metric;  // By default that of the index, or that of the corpus, or else kCosine.
  // By default 10. But with a `min_score`, or with a `max_score` for a distance, the default is kAllRows.
  std::optional<std::uint64_t> k;
  std::optional<float> min_score;
  std::optional<float> max_score;
  RowFilter filter;
  std::string group_by;           // A column. Each list then has the best row of each of the k best groups.
  bool exclude_query_id = false;  // Whether to leave out the rows whose id is the query's.
  // Only these queries, or these rows of a graph or of its pairs, are answered. They keep their numbers.
  std::optional<RowRange> query_rows;
  bool self_first = false;  // In a k-NN graph: whether each row is its own first hit, or else is left out.
  unsigned min_votes = 1;   // In a vote: how many families a row needs.

  // For hard negatives, in a search. Hits score at most s - margin * |s|, where s is the score of the query's
  // worst positive. For a distance they score at least s + margin * |s|.
  std::optional<float> relative_margin;
  std::uint64_t skip = 0;  // How many of the best hits to leave out. They do not count towards k.

  // A second corpus, to which the filter does not apply. For duplicates, its rows count as earlier rows that
  // are kept. For pairs and matches, each has one row from the first corpus and one from this.
  std::optional<Corpus> against;
  std::optional<float> min_margin;  // For matches: the least margin of a pair that is reported.
  // For duplicates: "COLUMN" or "COLUMN:desc". Rows count as earlier in that order, with nulls last.
  std::string prefer;
  // For duplicates: a new folder or a file, which gets the rows that are kept with all their columns.
  std::string kept_path;

  // With an index, the search is approximate.
  std::optional<Index> index;
  Effort effort;
  // If this is not 0, the parts of `effort` that are 0 are tuned on a sample so as to reach this recall.
  double recall = 0;
  std::function<void(const RecallReport& report)> on_recall;

  DeviceOptions device;
  bool use_profile = false;  // Whether to use the schedule that hrxdb-sweep saved for the device, if any.
  MpiJob* mpi = nullptr;
};

// Each of these returns the totals of its searches. A bad query keeps its place in the output, and is
// reported to JobControl::on_error.

// Finds the nearest rows to each query.
HRXDB_API SearchStats search(const Corpus& corpus, const QueryInput& queries, const JobOptions& options,
                             Sink<Answer>& out, const JobControl& control = {});
// Scores every row for each query. It takes no k, groups or index.
HRXDB_API SearchStats score_all(const Corpus& corpus, const QueryInput& queries, const JobOptions& options,
                                Sink<ScoreRecord>& out, const JobControl& control = {});
// Finds the rows that are within the bounds of anchors from enough families; see hrxdb-vote(1). The anchors
// are JSON lines. One bad anchor fails the job, as any count could be wrong without it.
HRXDB_API SearchStats vote(const Corpus& corpus, const QueryInput& anchors, const JobOptions& options,
                           Sink<VoteRecord>& out, const JobControl& control = {});

// Finds the nearest other rows to each row.
HRXDB_API SearchStats knn_graph(const Corpus& corpus, const JobOptions& options, Sink<Answer>& out,
                                const JobControl& control = {});
// Finds each pair of rows whose score is within the bounds, in order of a and then of b.
HRXDB_API SearchStats find_pairs(const Corpus& corpus, const JobOptions& options, Sink<PairRecord>& out,
                                 const JobControl& control = {});
// Matches rows one to one with those of `against`, by margin, in order of a. A pair's margin is its cosine
// over the mean of two means: of a's k best cosines in `against`, and of b's k best in the corpus. Each row
// proposes the best margin among its k nearest, and a match is a pair of rows that propose each other. Here k
// is 4 by default, and the bounds on the score only leave out some of the matches.
HRXDB_API SearchStats find_matches(const Corpus& corpus, const JobOptions& options, Sink<MatchRecord>& out,
                                   const JobControl& control = {});
// Decides for each row, in order, whether an earlier row that was kept is within the bounds.
HRXDB_API SearchStats deduplicate(const Corpus& corpus, const JobOptions& options, Sink<DedupRecord>& out,
                                  const JobControl& control = {});
// Gives each row its connected component in the graph of those pairs.
HRXDB_API SearchStats find_components(const Corpus& corpus, const JobOptions& options,
                                      Sink<ComponentRecord>& out, const JobControl& control = {});

// Each of those jobs calls this first. Call it yourself to refuse bad options before a corpus takes long to
// open.
enum class JobKind : std::uint8_t { kSearch, kScoreAll, kVote, kGraph, kPairs, kDedup, kComponents, kMatch };
HRXDB_API void check_job(JobKind kind, const JobOptions& options, SinkBase& out);

// The rules that a job would search with, for a Searcher of your own. It reads the filter's files and
// evaluates its conditions.
HRXDB_API SearchOptions resolve_options(const JobOptions& options, const Corpus& corpus,
                                        const WarningHandler& warn = {});

// Only tunes the effort for `options.recall`, on the queries or, without any, on the corpus's own rows.
// Returns nothing if they are too few to show that recall, in which case a job would search exactly.
HRXDB_API std::optional<RecallReport> tune_recall(const Corpus& corpus, const QueryInput* queries,
                                                  const JobOptions& options, const JobControl& control = {});

struct GatherOptions {
  // A file that lists the rows, which keep its order and its repeats. "-" is standard input. If it is empty,
  // the rows are all those that pass the filter.
  std::string list;
  bool by_id = false;  // Whether the list has ids, each of which stands for its first row.
  RowFilter filter;
  bool normalize = false;  // Whether to scale each row to unit length. A row of zeros stays as it is.
  // Leaves the values out, for a table or JSON of just the ids and columns. The rows may then be documents.
  bool without_values = false;
};

// Copies rows out of a corpus. One with NaN or infinity is an error, unless the corpus skips bad rows.
HRXDB_API void gather(const Corpus& corpus, const GatherOptions& options, Sink<RowRecord>& out,
                      const JobControl& control = {});

struct MergeOptions {
  std::optional<std::uint64_t> k;  // By default that of the parts. A query with a k of its own keeps that.
  std::optional<RowRange> rows;    // The rows that the parts must cover. By default, all of their corpus.
};

// Joins the JSON results of jobs over different rows into those of one job over them all. Throws if the parts
// do not belong together.
HRXDB_API void merge(std::span<const std::string> parts, const MergeOptions& options, Sink<Answer>& out,
                     const JobControl& control = {});

struct EvalOptions {
  std::string truth;         // The file of exact results.
  std::string truth_scores;  // For a truth that is a matrix of rows: the matrix of their scores.
  std::uint64_t k = 10;
};

// The recall at k is found / wanted.
struct Evaluation {
  std::uint64_t queries = 0;  // Those for which the truth has hits.
  std::uint64_t wanted = 0;   // Their true hits, at most k each. Never 0.
  std::uint64_t found = 0;
  bool ties = true;  // Whether the truth had scores, so that a row that ties with its k-th could count.
};

// Compares a file of results with the truth. Throws if the two cannot belong together.
HRXDB_API Evaluation evaluate(const std::string& results, const EvalOptions& options,
                              const JobControl& control = {});

// The means of trec_eval's measures over the queries that have both hits and judgements.
struct Relevance {
  std::uint64_t queries = 0;  // Never 0.
  double ndcg = 0;
  double mrr = 0;
  double map = 0;
  double recall = 0;
  double precision = 0;
};

// Scores the first k hits of each query against a file of relevance judgements; see hrxdb-eval(1).
HRXDB_API Relevance evaluate_relevance(const std::string& results, const std::string& qrels, std::uint64_t k,
                                       const JobControl& control = {});

// The state of k-means after some updates of the centroids. Round 0 has the initial ones.
struct KMeansRound {
  std::uint32_t round = 0;
  double objective = 0;     // The sum of each row's distance from its centroid.
  std::uint64_t moved = 0;  // The rows that changed centroid.
  std::uint32_t empty = 0;  // The centroids that have no row.
};

// The corpus and these fix every bit of the result, on any device.
struct ClusterOptions {
  std::uint32_t k = 1;
  bool is_spherical = false;  // Whether distances are cosine distances, or else squared Euclidean ones.
  std::uint32_t rounds = 20;  // Fewer are run if one moves no row.
  // Whether the initial centroids are a plain sample, or else come from k-means++.
  bool sample_starts = false;
  std::uint64_t seed = 0;
  std::function<void(const KMeansRound& round)> on_round;
  DeviceOptions device;
  RowFilter filter;  // The result is that of a corpus of just the rows that pass.
};

HRXDB_API SearchStats kmeans(const Corpus& corpus, const ClusterOptions& options, Sink<Clustering>& out,
                             const JobControl& control = {});

struct IndexReport {
  // What the default effort finds of the ten nearest other rows of 500 rows. Absent if none has a neighbour.
  std::optional<double> recall;
  SearchStats stats;  // The device that built the index, and the seconds of "build" and "recall".
};

// Index::build as a job, which also measures the index. `before_commit` is called when the file is whole but
// has not yet appeared. If it throws, the file never does.
HRXDB_API IndexReport
build_index(const Corpus& corpus, const std::string& path, const IndexOptions& options,
            const DeviceOptions& device = {}, const JobControl& control = {},
            const std::function<void(const Index& index, const IndexReport& report)>& before_commit = {});

}  // namespace hrxdb
