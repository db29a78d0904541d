#include "cli/index_args.h"

#include <fmt/core.h>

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

void IndexArgs::prepare(Files& files, Metric& metric) {
  for (const char* option : {"--recall", "--probes", "--rerank"}) {
    if (path_.empty() && tool_.given(option)) {
      throw usage_error(fmt::format("{} needs --index", option), "without one, a search is exact");
    }
  }
  if (path_.empty()) return;
  files.reads("--index", path_);
  if (tool_.given("--mpi")) {
    throw usage_error("--index does not go with --mpi", "give each process its own --query-rows instead");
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

Searcher IndexArgs::make_searcher(const Corpus& corpus, const DeviceOptions& device,
                                  const index::Sample& sample, const SearchOptions& options) const {
  index_->impl().file.expect_corpus(corpus);
  const Progress progress{tool_, "measuring recall"};
  std::optional<Searcher> exact{std::in_place, corpus, device};
  if (recall_ == 1 && effort_ == Effort{}) return std::move(*exact);  // No sample could promise that.
  if (sample.size() < kFewQueries) {
    tool_.warn(
        fmt::format("--recall needs at least {} queries to measure, so this search is exact", kFewQueries));
    return std::move(*exact);
  }
  const index::Yardstick tuning{*exact, sample.half(0), options};
  const index::Yardstick checking{*exact, sample.half(1), options};
  exact.reset();

  Searcher searcher = index_->searcher(corpus, effort_, device);
  if (std::min(tuning.queries(), checking.queries()) < kFewQueries / 2) {
    tool_.warn(
        fmt::format("--recall can measure nothing, as hardly any of {} queries has a hit; nothing was tuned",
                    sample.size()));
  } else {
    report(index::tune(*index_, searcher, tuning, recall_, effort_), tuning, checking, searcher);
  }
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
