// A job that is cancelled again and again, and resumed each time, writes the file of one that ran through.
#include <doctest/doctest.h>

#include <atomic>
#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "api_fixture.h"
#include "hrxdb/hrxdb.h"

namespace hrxdb {
namespace {

using Run = std::function<void(const std::string& output, const JobControl& control)>;

Corpus random_corpus(std::uint64_t rows, std::uint32_t dims) {
  const auto values = std::make_shared<std::vector<float>>(rows * dims);
  for (std::uint32_t state = 1; float& value : *values)
    value = static_cast<float>((state *= 69069) >> 20) - 2048;
  return Corpus::from_memory(values->data(), DType::kF32, rows, dims, values);
}

std::string content_of(const std::string& path) {
  std::ifstream file{path};
  return {std::istreambuf_iterator<char>{file}, {}};
}

// Returns whether the job ended before it was cancelled, which is once it has reported progress `reports`
// times.
bool run_for(const Run& run, const std::string& output, int reports, std::uint64_t& saved) {
  std::atomic<int> seen = 0;
  const JobControl control{
      .on_progress = [&](std::uint64_t) { ++seen; },
      .is_cancelled = [&] { return seen >= reports; },
      .checkpoint = {{.resume = true, .interval_seconds = 1e-4, .on_cancelled = [&](std::uint64_t done) {
                        saved = done;
                      }}}};
  const auto error = refusal([&] { run(output, control); });
  REQUIRE(error.value_or(ErrorKind::kCancelled) == ErrorKind::kCancelled);
  return !error;
}

void expect_resumable(const std::string& suffix, const Run& run) {
  run("whole" + suffix, {});
  std::uint64_t saved = 0;
  std::uint64_t most_saved = 0;
  for (int reports = 1; !run_for(run, "resumed" + suffix, reports, saved); ++reports) {
    REQUIRE(!std::filesystem::exists("resumed" + suffix));
    most_saved = std::max(most_saved, saved);
  }
  CHECK(most_saved > 0);
  CHECK(!content_of("whole" + suffix).empty());
  CHECK((content_of("resumed" + suffix) == content_of("whole" + suffix)));
  CHECK(!std::filesystem::exists("resumed" + suffix + ".hrxdb-checkpoint"));
}

template <typename Record>
auto file(const std::string& path) {
  return open_output<Record>({.path = path});
}

struct Resuming : InFolder {
  Corpus corpus = random_corpus(6000, 4);
  JobOptions close{.min_score = 0.999F, .device = {.device = "cpu"}};
};

TEST_CASE_FIXTURE(Resuming, "resume a search") {
  expect_resumable(".jsonl", [&](const std::string& out, const JobControl& control) {
    search(corpus, {.vectors = corpus}, close, *file<Answer>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "resume a graph") {
  expect_resumable(".npy", [&](const std::string& out, const JobControl& control) {
    knn_graph(corpus, {.k = 3, .device = close.device}, *file<Answer>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "resume pairs") {
  expect_resumable(".tsv", [&](const std::string& out, const JobControl& control) {
    find_pairs(corpus, close, *file<PairRecord>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "resume matches") {
  const JobOptions options{.against = random_corpus(5000, 4), .device = close.device};
  expect_resumable(".tsv", [&](const std::string& out, const JobControl& control) {
    find_matches(corpus, options, *file<MatchRecord>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "resume duplicates") {
  expect_resumable(".tsv", [&](const std::string& out, const JobControl& control) {
    deduplicate(corpus, close, *file<DedupRecord>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "resume components") {
  expect_resumable(".tsv", [&](const std::string& out, const JobControl& control) {
    find_components(corpus, close, *file<ComponentRecord>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "resume votes") {
  std::ofstream{"anchors.jsonl"} << R"({"vector":[1,2,3,4],"family":"x"})";
  expect_resumable(".tsv", [&](const std::string& out, const JobControl& control) {
    vote(corpus, {.path = "anchors.jsonl"}, {.min_score = 0.9F}, *file<VoteRecord>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "resume k-means") {
  std::vector<std::uint64_t> moved;
  const auto on_round = [&](const KMeansRound& round) { moved.push_back(round.moved); };
  expect_resumable(".npy", [&](const std::string& out, const JobControl& control) {
    kmeans(corpus, {.k = 20, .rounds = 5, .on_round = on_round}, *file<Clustering>(out), control);
  });
  // The first six are of the run that went through. The others report the same, but may repeat the last
  // round.
  REQUIRE(moved.size() >= 12);
  CHECK(std::equal(moved.begin(), moved.begin() + 6, moved.begin() + 6));
}

TEST_CASE_FIXTURE(Resuming, "resume gather") {
  const Corpus wide = random_corpus(600, 1000);
  expect_resumable(".npy", [&](const std::string& out, const JobControl& control) {
    gather(wide, {.filter = {.rows = RowRange{7, 590}}}, *file<RowRecord>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "resume a merge") {
  const std::vector<std::string> parts{"low.jsonl", "high.jsonl"};
  search(corpus, {.vectors = corpus}, {.k = 20, .filter = {.rows = RowRange{0, 50}}},
         *file<Answer>(parts[0]));
  search(corpus, {.vectors = corpus}, {.k = 20, .filter = {.rows = RowRange{50, 6000}}},
         *file<Answer>(parts[1]));
  expect_resumable(".tsv", [&](const std::string& out, const JobControl& control) {
    merge(parts, {}, *file<Answer>(out), control);
  });
}

TEST_CASE_FIXTURE(Resuming, "a checkpoint is refused by a job with other options") {
  const auto clusters = [&](std::uint32_t k) {
    return [this, k](const std::string& out, const JobControl& control) {
      kmeans(corpus, {.k = k}, *file<Clustering>(out), control);
    };
  };
  std::uint64_t saved = 0;
  REQUIRE(!run_for(clusters(20), "out.npy", 2, saved));
  CHECK_THROWS_WITH(clusters(21)("out.npy", {.checkpoint = {{.resume = true}}}), doctest::Contains("`k`"));
}

}  // namespace
}  // namespace hrxdb
