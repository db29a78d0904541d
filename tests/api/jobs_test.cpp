// Every job as one call, on rows in memory and with sinks of the caller's own.
#include <doctest/doctest.h>

#include <array>
#include <cmath>
#include <fstream>
#include <numeric>
#include <string>
#include <tuple>
#include <vector>

#include "api_fixture.h"
#include "hrxdb/hrxdb.h"

namespace hrxdb {
namespace {

using Rows = std::vector<std::uint64_t>;
using Floats = std::vector<float>;

// Six points on a line, in two clusters. Under L2, those of a cluster are 1 or 2 apart.
struct Points : InFolder {
  static constexpr std::array kValues{0.0F, 1.0F, 2.0F, 10.0F, 11.0F, 12.0F};
  static constexpr std::array<std::string_view, 6> kIds{"a", "b", "c", "d", "e", "f"};
  static constexpr std::array<Value, 6> kColours{"red", "blue", "red", "blue", "red", Value{}};

  Corpus corpus = Corpus::from_memory(
      {.values = kValues.data(), .rows = 6, .dims = 1, .ids = kIds, .columns = {{"colour", kColours}}});
  JobOptions close{.metric = Metric::kL2, .max_score = 1};
};

QueryInput queries_of(const Floats& values) {
  return {.vectors = Corpus::from_memory(values.data(), DType::kF32, values.size(), 1)};
}

// Runs a job, and returns what `describe` makes of each of its records.
template <typename Record, typename Run, typename Describe>
auto collect(const Run& run, const Describe& describe) {
  std::vector<decltype(describe(Record{}))> described;
  CallbackSink<Record> sink{[&](const Record& record) { described.push_back(describe(record)); }};
  run(sink);
  return described;
}

Rows rows_of(const Answer& answer) {
  Rows rows;
  for (const Hit& hit : answer.hits) rows.push_back(hit.row);
  return rows;
}

Floats all_values(const Corpus& corpus) {
  Rows rows(corpus.rows());
  std::iota(rows.begin(), rows.end(), 0);
  Floats values(corpus.rows() * corpus.dims());
  corpus.gather(rows, values);
  return values;
}

TEST_CASE("rows in memory may have any strides") {
  const Floats matrix{1, 2, 3, 4, 5, 6};
  const auto view = [&](std::size_t first, std::uint64_t rows, std::int64_t row_step, std::int64_t step) {
    return all_values(Corpus::from_memory({.values = &matrix[first],
                                           .rows = rows,
                                           .dims = 2,
                                           .row_stride = 4 * row_step,
                                           .value_stride = 4 * step}));
  };
  CHECK(view(0, 2, 3, 1) == Floats{1, 2, 4, 5});         // The first two of three columns.
  CHECK(view(0, 3, 1, 3) == Floats{1, 4, 2, 5, 3, 6});   // Column-major.
  CHECK(view(4, 3, -2, 1) == Floats{5, 6, 3, 4, 1, 2});  // Reversed.
  CHECK(view(0, 2, 0, 1) == Floats{1, 2, 1, 2});         // Broadcast.
}

TEST_CASE_FIXTURE(Points, "ids and columns in memory must fit the rows") {
  CHECK(corpus.row_of("e") == 4);
  CHECK(refusal([] { Corpus::from_memory({.values = kValues.data(), .rows = 5, .dims = 1, .ids = kIds}); }) ==
        ErrorKind::kUsage);
  const std::array<Value, 2> mixed{"red", 1.5};
  CHECK(refusal([&] {
          Corpus::from_memory({.values = kValues.data(), .rows = 2, .dims = 1, .columns = {{"x", mixed}}});
        }) == ErrorKind::kUsage);
}

TEST_CASE_FIXTURE(Points, "a search filters and groups by columns in memory") {
  const Floats queries{0.9F, 12};
  const auto found = [&](const JobOptions& options) {
    return collect<Answer>([&](auto& out) { search(corpus, queries_of(queries), options, out); }, rows_of);
  };
  CHECK(found({.metric = Metric::kL2, .k = 2}) == std::vector<Rows>{{1, 0}, {5, 4}});
  CHECK(found({.metric = Metric::kL2, .k = 2, .filter = {.where = {"colour = 'red'"}}}) ==
        std::vector<Rows>{{0, 2}, {4, 2}});
  CHECK(found({.metric = Metric::kL2, .k = 3, .group_by = "colour"}) ==
        std::vector<Rows>{{1, 0, 5}, {5, 4, 3}});
}

TEST_CASE_FIXTURE(Points, "a bad query keeps its place, and is reported") {
  const Floats queries{1, NAN, 11};
  int errors = 0;
  const auto run = [&](auto& out) {
    search(corpus, queries_of(queries), {.metric = Metric::kL2, .k = 1}, out,
           {.on_error = [&](const Error&) { ++errors; }});
  };
  CHECK(collect<Answer>(run, rows_of) == std::vector<Rows>{{1}, {}, {4}});
  CHECK(errors == 1);
}

TEST_CASE_FIXTURE(Points, "every score") {
  const Floats queries{2};
  const auto run = [&](auto& out) { score_all(corpus, queries_of(queries), {.metric = Metric::kL2}, out); };
  const auto scores = [](const ScoreRecord& record) {
    return Floats(record.scores.begin(), record.scores.end());
  };
  CHECK(collect<ScoreRecord>(run, scores) == std::vector<Floats>{{2, 1, 0, 8, 9, 10}});
}

TEST_CASE_FIXTURE(Points, "the graph, pairs, duplicates and components") {
  CHECK(collect<Answer>([&](auto& out) { knn_graph(corpus, {.metric = Metric::kL2, .k = 1}, out); },
                        rows_of) == std::vector<Rows>{{1}, {0}, {1}, {4}, {3}, {4}});
  CHECK(collect<PairRecord>([&](auto& out) { find_pairs(corpus, close, out); },
                            [](const PairRecord& pair) { return Rows{pair.a, pair.b}; }) ==
        std::vector<Rows>{{0, 1}, {1, 2}, {3, 4}, {4, 5}});
  CHECK(collect<DedupRecord>([&](auto& out) { deduplicate(corpus, close, out); },
                             [](const DedupRecord& record) {
                               return record.twin ? record.twin->row : record.row;
                             }) == Rows{0, 0, 2, 3, 3, 5});
  CHECK(collect<ComponentRecord>([&](auto& out) { find_components(corpus, close, out); },
                                 [](const ComponentRecord& record) { return record.component; }) ==
        Rows{0, 0, 0, 3, 3, 3});
}

TEST_CASE_FIXTURE(Points, "hard negatives lie beyond the positive") {
  const Floats values{0.0F};
  const std::array<Rows, 1> positives{Rows{2}};
  QueryInput queries = queries_of(values);
  queries.positives = positives;
  const JobOptions options{.metric = Metric::kL2, .k = 1, .relative_margin = 0.5F, .skip = 1};
  CHECK(collect<Answer>([&](auto& sink) { search(corpus, queries, options, sink); }, rows_of) ==
        std::vector<Rows>{{4}});
}

TEST_CASE_FIXTURE(Points, "duplicates are found against another corpus, in a preferred order") {
  const Floats old_values{12.5F};
  close.against = queries_of(old_values).vectors;
  close.prefer = "colour";
  close.kept_path = "kept.jsonl";
  const auto twins = collect<DedupRecord>(
      [&](auto& sink) { deduplicate(corpus, close, sink); },
      [](const DedupRecord& record) {
        return record.twin ? (record.is_against ? "old " : "") + std::to_string(record.twin->row) : "kept";
      });
  CHECK(twins == std::vector<std::string>{"1", "kept", "1", "kept", "3", "old 0"});
  CHECK(all_values(Corpus::open({"kept.jsonl"})) == Floats{1, 10});
}

TEST_CASE("rows are matched by margin") {
  const Floats a{1, 0, 0, 1};
  const Floats b{0, 2, 3, 0, -1, 0};
  const JobOptions options{.k = 2, .against = Corpus::from_memory(b.data(), DType::kF32, 3, 2)};
  const auto matches = collect<MatchRecord>(
      [&](auto& out) { find_matches(Corpus::from_memory(a.data(), DType::kF32, 2, 2), options, out); },
      [](const MatchRecord& match) { return std::tuple{match.a, match.b, match.score, match.margin}; });
  CHECK(matches == decltype(matches){{0, 1, 1, 2}, {1, 0, 1, 2}});
}

TEST_CASE_FIXTURE(InFolder, "a job cuts its queries to a prefix") {
  std::ofstream{"rows.jsonl"} << "[0, 9]\n[5, 0]\n";
  const Floats values{0, 9, 5, 0};
  const Floats query{4, 9};
  QueryInput queries{.vectors = Corpus::from_memory(query.data(), DType::kF32, 1, 2)};
  const auto nearest = [&](const Corpus& corpus) {
    return collect<Answer>([&](auto& out) { search(corpus, queries, {.metric = Metric::kL2}, out); }, rows_of)
        .at(0);
  };
  CHECK(nearest(Corpus::open({"rows.jsonl"})) == Rows{0, 1});
  CHECK(nearest(Corpus::open({"rows.jsonl"}, {.prefix = 1})) == Rows{1, 0});

  // Rows in memory only look narrow, so the queries need a prefix of their own.
  const Corpus narrow = Corpus::from_memory({.values = values.data(), .rows = 2, .dims = 1, .row_stride = 8});
  CHECK(refusal([&] { nearest(narrow); }) == ErrorKind::kData);
  queries.read.prefix = 1;
  CHECK(nearest(narrow) == Rows{1, 0});
  CHECK(refusal([&] { nearest(Corpus::open({"rows.jsonl"})); }) == ErrorKind::kUsage);
}

TEST_CASE_FIXTURE(InFolder, "a run is scored against judgements") {
  std::ofstream{"run.trec"} << "q Q0 a 1 0.9 x\nq Q0 b 2 0.8 x\n";
  std::ofstream{"qrels"} << "q 0 b 1\n";
  const Relevance relevance = evaluate_relevance("run.trec", "qrels", 2);
  CHECK(relevance.mrr == 0.5);
  CHECK(relevance.recall == 1);
}

TEST_CASE_FIXTURE(Points, "votes") {
  std::ofstream{"anchors.jsonl"} << R"({"vector":[0],"family":"x"})" << '\n'
                                 << R"({"vector":[2],"family":"y"})";
  CHECK(collect<VoteRecord>([&](auto& out) { vote(corpus, {.path = "anchors.jsonl"}, close, out); },
                            [](const VoteRecord& record) { return Rows{record.row, record.families}; }) ==
        std::vector<Rows>{{0, 1}, {1, 3}, {2, 2}});
}

TEST_CASE_FIXTURE(Points, "k-means") {
  const auto centroid_of_each_row = [](const Clustering& clustering) {
    Floats centroids;
    for (const std::uint32_t label : clustering.labels) centroids.push_back(clustering.centroids[label]);
    return centroids;
  };
  CHECK(collect<Clustering>([&](auto& out) { kmeans(corpus, {.k = 2}, out); }, centroid_of_each_row) ==
        std::vector<Floats>{{1, 1, 1, 11, 11, 11}});
}

TEST_CASE_FIXTURE(Points, "gather, ingest and describe") {
  gather(corpus, {.filter = {.where = {"colour = 'blue'"}}}, *open_output<RowRecord>({.path = "blue.jsonl"}));
  CHECK(ingest({"blue.jsonl"}, "blue.hrx").rows == 2);
  const Corpus blue = Corpus::open({"blue.hrx"});
  CHECK(all_values(blue) == Floats{1, 10});
  CHECK(blue.id(1) == "d");
  CHECK(collect<FileDescription>([](auto& out) { describe({"blue.hrx"}, {}, true, out); },
                                 [](const FileDescription& file) { return file.format; }) ==
        std::vector<std::string>{"hrx"});
}

TEST_CASE_FIXTURE(Points, "parts merge into the whole, and a part has only some of its recall") {
  const Floats queries{5};
  const auto write = [&](const std::string& path, std::optional<RowRange> rows) {
    search(corpus, queries_of(queries), {.metric = Metric::kL2, .k = 4, .filter = {.rows = rows}},
           *open_output<Answer>({.path = path}));
  };
  write("all.jsonl", std::nullopt);
  write("low.jsonl", RowRange{0, 3});
  write("high.jsonl", RowRange{3, 6});
  const std::vector<std::string> parts{"low.jsonl", "high.jsonl"};
  CHECK(collect<Answer>([&](auto& out) { merge(parts, {}, out); }, rows_of) ==
        std::vector<Rows>{{2, 1, 0, 3}});

  const Evaluation low = evaluate("low.jsonl", {.truth = "all.jsonl", .k = 4});
  CHECK(low.found == 3);
  CHECK(low.wanted == 4);
}

TEST_CASE_FIXTURE(InFolder, "an index is built, tuned and searched") {
  Floats values(2000 * 16);
  for (std::uint32_t state = 1; float& value : values)
    value = static_cast<float>((state *= 69069) >> 24) - 128;
  const Corpus corpus = Corpus::from_memory(values.data(), DType::kF32, 2000, 16);
  CHECK(build_index(corpus, "rows.hrxi", {}).recall > 0);

  const auto report = tune_recall(corpus, nullptr, {.index = Index::open("rows.hrxi"), .recall = 0.9});
  CHECK(report.value_or(RecallReport{}).recall >= 0.9);
}

TEST_CASE_FIXTURE(Points, "a job tells its progress, and one that is cancelled leaves no file") {
  std::uint64_t total = 0;
  std::uint64_t done = 0;
  const auto run = [&](const JobControl& control) {
    knn_graph(corpus, {.metric = Metric::kL2}, *open_output<Answer>({.path = "graph.jsonl"}), control);
  };
  const JobControl cancelled{.is_cancelled = [] { return true; }};
  CHECK(refusal([&] { run(cancelled); }) == ErrorKind::kCancelled);
  CHECK(std::filesystem::is_empty("."));

  run({.on_stage = [&](const JobStage& stage) { total = stage.total; },
       .on_progress = [&](std::uint64_t rows) { done += rows; }});
  CHECK(total == 6);
  CHECK(done == 6);

  gather(corpus, {}, *open_output<RowRecord>({.path = "rows.npy"}));
  CHECK(refusal([&] { ingest({"rows.npy"}, "rows.hrx", {}, cancelled); }) == ErrorKind::kCancelled);
  CHECK(refusal([&] { build_index(corpus, "rows.hrxi", {}, {}, cancelled); }) == ErrorKind::kCancelled);
  CHECK(refusal([&] { evaluate("graph.jsonl", {.truth = "graph.jsonl"}, cancelled); }) ==
        ErrorKind::kCancelled);
  CHECK(!std::filesystem::exists("rows.hrx"));
  CHECK(!std::filesystem::exists("rows.hrxi"));
}

TEST_CASE("a search job takes documents and queries from memory") {
  const std::vector<float> values{1, 0, 0, 1, -1, -2, 3, 0, 0, -1, 1, 1};
  const std::vector<std::uint32_t> lengths{2, 1, 3};
  const std::vector<std::string_view> ids{"a", "b", "c"};
  const std::vector<Value> years{std::int64_t{1}, std::int64_t{2}, std::int64_t{3}};
  const Corpus documents = Corpus::from_memory({.values = values.data(),
                                                .rows = 6,
                                                .dims = 2,
                                                .ids = ids,
                                                .columns = {{"year", years}},
                                                .lengths = lengths});
  CHECK(documents.rows() == 3);
  CHECK(documents.row_of("c") == 2U);

  const std::vector<float> padded{1, 0, 0, 2, -1, -1, 0, 0};
  const QueryInput queries{
      .vectors = Corpus::from_memory({.values = padded.data(), .rows = 4, .dims = 2, .padded_length = 2})};
  std::vector<Hit> found;
  CallbackSink<Answer> out{
      [&](const Answer& answer) { found.insert(found.end(), answer.hits.begin(), answer.hits.end()); }};
  search(documents, queries, {.filter = {.where = {"year > 1"}}}, out);
  CHECK(found == std::vector<Hit>{{2, 5}, {1, -5}, {1, 3}, {2, 1}});
}

}  // namespace
}  // namespace hrxdb
