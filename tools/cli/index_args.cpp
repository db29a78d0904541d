#include "cli/index_args.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <utility>

#include "base/errors.h"
#include "cli/progress.h"
#include "index/index_type.h"

namespace hrxdb::cli {
namespace {

// So few say little of the recall, and an exact search of them is less work than tuning.
constexpr std::size_t kFewQueries = 40;
// Of a search whose queries mostly have no hit, as one for duplicates, so many must have one.
constexpr std::size_t kAmpleQueries = 200;

struct Yardsticks {
  Yardsticks(Searcher& exact, const index::Sample& sample, const SearchOptions& options)
      : tuning{exact, sample.half(0), options}, checking{exact, sample.half(1), options} {}

  // Those with hits, as if both halves had as few as the poorer.
  [[nodiscard]] std::size_t queries() const { return 2 * std::min(tuning.queries(), checking.queries()); }

  index::Yardstick tuning;
  index::Yardstick checking;
};

std::optional<Yardsticks> measurable(Tool& tool, Searcher& exact, index::Sample sample,
                                     SearchOptions options) {
  if (sample.size() < kFewQueries) return std::nullopt;
  Yardsticks halves{exact, sample, options};
  if (halves.queries() >= std::clamp(sample.size() / 2, kFewQueries, kAmpleQueries)) return halves;

  // Rows within a tight bound are nearer than most queries' nearest, and so as a rule easier to find.
  index::ask_for_nearest(sample, options);
  halves = {exact, sample, options};
  if (halves.queries() < kFewQueries) return std::nullopt;
  tool.warn(fmt::format("few of {} queries have a hit, so --recall measures their nearest rows instead",
                        sample.size()));
  return halves;
}

Value share(double& target) {
  const auto store = [&target](const std::string& text) {
    const auto parsed = std::from_chars(text.data(), text.data() + text.size(), target);
    return parsed.ec == std::errc{} && parsed.ptr == text.data() + text.size() && target > 0 && target <= 1;
  };
  return {.store = store, .expected = "a number above 0 and up to 1"};
}

Value count_or_all(const std::function<void(std::uint64_t)>& store) {
  const auto parse = [store](const std::string& text) {
    std::uint64_t count = 0;
    const bool valid = hit_count(count).store(text);
    store(count);
    return valid;
  };
  std::uint64_t unused = 0;
  return {.store = parse, .expected = hit_count(unused).expected};
}

}  // namespace

std::string spell_effort(std::uint64_t count) {
  return count >= UINT32_MAX ? R"("all")" : std::to_string(count);
}

IndexArgs::IndexArgs(Tool& tool) : tool_{tool} {
  tool.section("Approximate search");
  tool.option("--index FILE", path(path_), "Search through this index of the corpus, from hrxdb-index");
  tool.option("--recall R", share(recall_),
              "Tune on a sample of the queries to find this share of the true hits");
  tool.option("--probes N", count_or_all([this](std::uint64_t count) {
                effort_.probes = std::min<std::uint64_t>(count, UINT32_MAX);
              }),
              "The lists that each query scans, or \"all\"");
  tool.option("--rerank N", hit_count(effort_.rerank), "The candidates that get an exact score, or \"all\"");
}

void IndexArgs::open(Metric& metric) {
  for (const char* option : {"--recall", "--probes", "--rerank"}) {
    if (path_.empty() && tool_.given(option)) {
      throw usage_error(fmt::format("{} needs --index", option), "without one, a search is exact");
    }
  }
  if (path_.empty()) return;
  if (tool_.given("--mpi")) {
    throw usage_error("--index does not go with --mpi",
                      "give each process its own --query-rows, and all the same --probes and --rerank");
  }
  if (!index_) index_ = Index::open(path_);
  if (!tool_.given("--metric")) metric = index_->metric();
  index::expect_metric(index_->impl().file, metric);
  index::expect_effort(index_->impl().file, effort_);
}

Searcher IndexArgs::make_searcher(const Corpus& corpus, const DeviceOptions& device) const {
  Searcher searcher = index_->searcher(corpus, effort_, device);
  if (effort_ == Effort{}) tool_.warn("the index may miss hits, and only --recall measures how many");
  return searcher;
}

Searcher IndexArgs::make_searcher(const Corpus& corpus, const DeviceOptions& device, index::Sample sample,
                                  SearchOptions options) const {
  const Progress progress{tool_, "measuring recall"};
  index_->verify_corpus(corpus, device.threads);
  std::optional<Searcher> exact{std::in_place, corpus, device};
  if (recall_ == 1 && effort_ == Effort{}) return std::move(*exact);  // No sample could promise that.

  const std::optional<Yardsticks> halves = measurable(tool_, *exact, std::move(sample), std::move(options));
  if (!halves) {
    tool_.warn(fmt::format("--recall needs at least {} queries with hits to measure, so this search is exact",
                           kFewQueries));
    return std::move(*exact);
  }
  exact.reset();

  Searcher searcher = index_->searcher(corpus, effort_, device);
  report(index::tune(*index_, searcher, halves->tuning, recall_, effort_), halves->tuning, halves->checking,
         searcher);
  return searcher;
}

void IndexArgs::report(const index::Tuned& tuned, const index::Yardstick& tuning,
                       const index::Yardstick& checking, Searcher& searcher) const {
  const index::Recall recall = checking.measure(searcher);
  const double shown = std::floor(recall.value * 1e4 + 1e-6) / 1e4;
  std::string line = fmt::format(R"({{"recall":{},"standard_error":{},"target":{})", shown,
                                 std::round(recall.error * 1e4) / 1e4, recall_);
  if (tuned.effort.probes != 0) line += fmt::format(R"(,"probes":{})", spell_effort(tuned.effort.probes));
  if (tuned.effort.rerank != 0) line += fmt::format(R"(,"rerank":{})", spell_effort(tuned.effort.rerank));
  tool_.console().print_line(fmt::format(R"({},"tuning_queries":{},"checking_queries":{}}})", line,
                                         tuning.queries(), checking.queries()));

  if (recall.value >= recall_) return;
  tool_.warn(
      tuned.reached
          ? fmt::format("the recall is {}, not {}, on the queries that were kept out of the tuning", shown,
                        recall_)
          : fmt::format("a recall of {} cannot be reached with the --probes or --rerank given; it is {}",
                        recall_, shown));
}

}  // namespace hrxdb::cli
