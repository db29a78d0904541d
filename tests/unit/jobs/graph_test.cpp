// The ways to drive a graph that the plain command does not take. tests/cli/test_graph.py has the oracle.
#include "jobs/graph/graph.h"

#include <doctest/doctest.h>
#include <unistd.h>

#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <string>

#include "support/fixture.h"

namespace hrxdb::jobs {
namespace {

const SearchOptions kOptions{.excluded = RowSet{{{3, 90}}, 200}, .rows = {2, 190}, .bounds = {.min = 0.97F}};

std::string scratch_path() {
  return std::filesystem::temp_directory_path() / ("hrxdb-graph-test-" + std::to_string(::getpid()));
}

// Each range of `step` rows goes to a new graph, which has only the state of the last.
std::string output_of(const Corpus& corpus, GraphLines lines, std::uint64_t step) {
  Searcher searcher{corpus, {.device = "cpu"}};
  GraphJob job{.searcher = searcher, .options = kOptions, .on_progress = [](std::size_t) {}};
  GraphWriter out{{.path = scratch_path()}, corpus, lines};
  std::unique_ptr<PairGraph> graph = make_pair_graph(corpus, kOptions, out);
  for (std::uint64_t row = kOptions.rows.begin; row < kOptions.rows.end; row += step) {
    const RowRange rows = RowRange{row, row + step} & kOptions.rows;
    graph->search(job, rows);
    const std::vector<std::uint64_t> state = graph->state();
    graph = make_pair_graph(corpus, kOptions, out);
    graph->restore(state);
  }
  graph->finish();
  out.finish();

  std::ifstream file{scratch_path()};
  std::filesystem::remove(scratch_path());
  return {std::istreambuf_iterator<char>{file}, {}};
}

TEST_CASE("a graph is the same across saved states") {
  const Corpus corpus = fixture::corpus_of(fixture::random_rows(200, 3, 1));
  for (const GraphLines lines : {GraphLines::kDuplicates, GraphLines::kComponents}) {
    const std::string whole = output_of(corpus, lines, 200);
    CHECK(std::ranges::count(whole, '\n') == 186);
    for (const std::uint64_t step : {1, 17, 200}) {
      CAPTURE(step);
      CHECK(output_of(corpus, lines, step) == whole);
    }
  }
}

TEST_CASE("a graph refuses a state that cannot be its own") {
  const Corpus corpus = fixture::corpus_of(fixture::random_rows(200, 3, 1));
  for (const GraphLines lines : {GraphLines::kDuplicates, GraphLines::kComponents}) {
    GraphWriter out{{.path = scratch_path()}, corpus, lines};
    std::vector<std::uint64_t> state = make_pair_graph(corpus, kOptions, out)->state();
    CHECK_THROWS_AS(make_pair_graph(corpus, kOptions, out)->restore(std::span{state}.subspan(1)), Error);
    state[0] = 1000;
    CHECK_THROWS_AS(make_pair_graph(corpus, kOptions, out)->restore(state), Error);
  }
}

}  // namespace
}  // namespace hrxdb::jobs
