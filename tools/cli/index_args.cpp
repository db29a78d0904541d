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
  bool is_of_nearest = false;  // The bounds were taken away, as too few queries had a hit within them.
};

std::optional<Yardsticks> measurable(Searcher& exact, index::Sample sample, SearchOptions options) {
  if (sample.size() < kFewQueries) return std::nullopt;
  Yardsticks halves{exact, sample, options};
  if (halves.queries() >= std::clamp(sample.size() / 2, kFewQueries, kAmpleQueries)) return halves;

  // Rows within a tight bound are nearer than most queries' nearest, and so as a rule easier to find.
  index::ask_for_nearest(sample, options);
  halves = {exact, sample, options};
  halves.is_of_nearest = true;
  return halves.queries() < kFewQueries ? std::nullopt : std::optional{std::move(halves)};
}

double four_places(double share) { return std::floor(share * 1e4 + 1e-6) / 1e4; }

std::string report_line(const index::Recall& recall, double target, Effort effort, const Yardsticks& halves) {
  std::string line =
      fmt::format(R"({{"recall":{},"interval":[{},{}],"standard_error":{},"target":{})",
                  four_places(recall.value), four_places(recall.low), std::ceil(recall.high * 1e4) / 1e4,
                  std::round(recall.error * 1e4) / 1e4, target);
  if (effort.probes != 0) line += fmt::format(R"(,"probes":{})", spell_effort(effort.probes));
  if (effort.rerank != 0) line += fmt::format(R"(,"rerank":{})", spell_effort(effort.rerank));
  return fmt::format(R"({},"tuning_queries":{},"checking_queries":{},"of":"{}"}})", line,
                     halves.tuning.queries(), halves.checking.queries(),
                     halves.is_of_nearest ? "nearest rows" : "hits");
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
  tool.option("--index FILE", path(path_), "Search approximately, using this index from hrxdb-index");
  tool.option("--recall R", share(recall_),
              "Target recall, such as 0.95; tunes --probes and --rerank on a sample of the queries");
  tool.option("--probes N", count_or_all([this](std::uint64_t count) {
                effort_.probes = std::min<std::uint64_t>(count, UINT32_MAX);
              }),
              "Number of IVF lists to scan per query, or \"all\"");
  tool.option("--rerank N", hit_count(effort_.rerank),
              "Number of candidates per query to re-rank by exact score, or \"all\"");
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
  index_->impl().file.expect_corpus(corpus, device.threads);
  std::optional<Searcher> exact{std::in_place, corpus, device};
  if (recall_ == 1 && effort_ == Effort{}) return std::move(*exact);  // No sample could promise that.

  const std::optional<Yardsticks> halves = measurable(*exact, std::move(sample), std::move(options));
  if (!halves || (effort_ == Effort{} && halves->tuning.best_case().low < recall_)) {
    tool_.warn(
        fmt::format("too few queries have hits to show a recall of {}, so this search is exact", recall_));
    return std::move(*exact);
  }
  exact.reset();

  Searcher searcher = index_->searcher(corpus, effort_, device);
  index::Tuned tuned = index::tune(*index_, searcher, halves->tuning, recall_, effort_);
  index::Recall recall = halves->checking.measure(searcher);
  // If the other half falls short by chance, the aim is raised by as much, and then by twice as much.
  for (double margin = recall_ - recall.value; recall.value < recall_ && tuned.reached && margin < 1;
       margin *= 2) {
    tuned = index::tune(*index_, searcher, halves->tuning, std::min(recall_ + margin, 1.0), effort_);
    recall = halves->checking.measure(searcher);
  }
  tool_.console().print_line(report_line(recall, recall_, tuned.effort, *halves));
  if (recall.value < recall_) {
    tool_.warn(fmt::format("a recall of {} cannot be reached with the --probes or --rerank given; it is {}",
                           recall_, four_places(recall.value)));
  }
  return searcher;
}

}  // namespace hrxdb::cli
