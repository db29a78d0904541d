// Samples queries, estimates recall with a confidence interval, and searches for the least sufficient effort.
#include "index/recall.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <map>
#include <tuple>
#include <utility>

#include "base/digest.h"
#include "index/index_type.h"
#include "kernels/contract/key.h"

namespace hrxdb::index {
namespace {

constexpr double kStandardErrors = 1.96;  // To either side, for 95%.
constexpr std::uint64_t kFirstRerank = 256;
constexpr unsigned kHalvings = 5;

// Recall grows with both probes and rerank. Each step doubles the one that gains more, until the target is
// reached. Then each is lowered again by bisection.
class Tuner {
 public:
  Tuner(const File& file, Searcher& searcher, const RecallMeter& meter, double target, Effort fixed)
      : searcher_{searcher}, meter_{meter}, target_{target} {
    const Type& type = file.type();
    const auto knob = [](bool exists, std::uint64_t given, Knob free) {
      return exists && given == 0 ? free : Knob{given, given, given};
    };
    const std::uint64_t k = meter.options().k < file.rows() ? meter.options().k : 1;
    const std::uint64_t first_rerank = std::min(std::max(kFirstRerank, 2 * k), file.rows());
    knobs_ = {knob(type.has_probes, fixed.probes, {1, 1, count_lists(file)}),
              knob(type.has_rerank, fixed.rerank, {first_rerank, k, file.rows()})};
  }

  TunedEffort run() {
    RecallEstimate recall = measure(knobs_);
    while (!suffices(recall) && std::ranges::any_of(knobs_, &Knob::can_grow)) recall = grow(recall);
    if (suffices(recall)) {
      for (std::size_t i = 0; i < knobs_.size(); ++i) shrink(i);
    }
    set_effort(searcher_, effort_of(knobs_));
    return {effort_of(knobs_), recall.value >= target_};
  }

 private:
  struct Knob {
    std::uint64_t value = 0;
    std::uint64_t least = 0;
    std::uint64_t most = 0;

    [[nodiscard]] bool can_grow() const { return value < most; }
    void grow() { value = std::min(2 * value, most); }
  };
  using Knobs = std::array<Knob, 2>;

  static std::uint64_t count_lists(const File& file) {
    const Parameters parameters = file.type().describe(file);
    const auto lists = std::ranges::find(parameters, "lists", &Parameters::value_type::first);
    return lists != parameters.end() ? lists->second : 0;
  }

  static Effort effort_of(const Knobs& knobs) {
    return {static_cast<std::uint32_t>(knobs[0].value), knobs[1].value};
  }

  [[nodiscard]] bool suffices(RecallEstimate recall) const { return recall.low >= target_; }

  RecallEstimate measure(const Knobs& knobs) {
    set_effort(searcher_, effort_of(knobs));
    return meter_.measure(searcher_);
  }

  RecallEstimate grow(RecallEstimate now) {
    const Knobs before = knobs_;
    RecallEstimate best = now;
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (!before[i].can_grow()) continue;
      Knobs trial = before;
      trial[i].grow();
      if (const RecallEstimate recall = measure(trial); recall.value > best.value) {
        std::tie(best, knobs_) = std::pair{recall, trial};
      }
    }
    if (best.value > now.value) return best;
    for (Knob& knob : knobs_) knob.grow();
    return measure(knobs_);
  }

  void shrink(std::size_t i) {
    std::uint64_t least = knobs_[i].least;
    for (unsigned step = 0; step < kHalvings && least < knobs_[i].value; ++step) {
      Knobs trial = knobs_;
      trial[i].value = (least + knobs_[i].value) / 2;
      if (suffices(measure(trial))) {
        knobs_ = trial;
      } else {
        least = trial[i].value + 1;
      }
    }
  }

  Searcher& searcher_;
  const RecallMeter& meter_;
  double target_;
  Knobs knobs_;  // Probes, then the depth to re-rank.
};

}  // namespace

QuerySample QuerySample::of_rows(const Corpus& corpus, const SearchOptions& options, std::size_t count,
                                 RowRange range) {
  std::vector<std::uint64_t> rows;
  range = range & RowRange{0, corpus.rows()};
  count = std::min(count, range.size());
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t begin = range.begin + i * range.size() / count;
    const std::uint64_t end = range.begin + (i + 1) * range.size() / count;
    // Add jitter, as even steps could align with a pattern in the rows, such as a title before every ten
    // passages.
    std::uint64_t row = begin + Digest{}.add(i).value() % (end - begin);
    while (row < end && options.excluded.contains(row)) ++row;
    if (row < end) rows.push_back(row);
  }
  QuerySample sample{std::vector<float>(rows.size() * corpus.dims())};
  corpus.gather(rows, sample.values);
  for (const std::uint64_t row : rows) sample.rules.push_back({.excluded_rows = {row}});
  return sample;
}

QuerySample QuerySample::of_queries(QueryReader& reader, std::size_t count) {
  constexpr std::size_t kBatchQueries = 256;
  // The queries whose numbers have the lowest hashes.
  std::map<std::uint64_t, std::pair<std::vector<float>, QueryRules>> drawn;
  while (const Queries* batch = reader.next(kBatchQueries)) {
    const std::size_t dims = batch->values.size() / batch->size();
    for (std::size_t i = 0; i < batch->size(); ++i) {
      const std::uint64_t lot = Digest{}.add(batch->first + i).value();
      if (!batch->entries[i].error.empty() || (drawn.size() == count && lot > drawn.rbegin()->first))
        continue;
      const std::span values = std::span{batch->values}.subspan(i * dims, dims);
      drawn[lot] = {{values.begin(), values.end()}, batch->rules.empty() ? QueryRules{} : batch->rules[i]};
      if (drawn.size() > count) drawn.erase(std::prev(drawn.end()));
    }
  }
  QuerySample sample;
  for (auto& [lot, query] : drawn) {
    sample.values.insert(sample.values.end(), query.first.begin(), query.first.end());
    sample.rules.push_back(std::move(query.second));
  }
  return sample;
}

QuerySample QuerySample::half(std::size_t first) const {
  QuerySample part;
  for (std::size_t query = first; query < size(); query += 2) {
    const std::span vector =
        std::span{values}.subspan(query * (values.size() / size()), values.size() / size());
    part.values.insert(part.values.end(), vector.begin(), vector.end());
    part.rules.push_back(rules[query]);
  }
  return part;
}

void ask_for_nearest(QuerySample& sample, SearchOptions& options) {
  options.k = std::min(options.k, SearchOptions{}.k);
  options.bounds = better_side(options.metric, options.bounds);
  for (QueryRules& rules : sample.rules) {
    if (rules.k) rules.k = std::min(*rules.k, SearchOptions{}.k);
    (kernels::lower_is_better(options.metric) ? rules.max_score : rules.min_score).reset();
  }
}

RecallMeter::RecallMeter(Searcher& exact, QuerySample sample, SearchOptions options)
    : sample_{std::move(sample)}, options_{std::move(options)}, truths_(sample_.size()) {
  exact.search_in_pages(sample_.values, sample_.rules, options_, [&](const Results& page) {
    for (std::size_t query = 0; query < page.size(); ++query) {
      Truth& truth = truths_[page.first_query() + query];
      if (!page.hits(query).empty()) {
        truth = {truth.hits + page.hits(query).size(), page.hits(query).back().score};
      }
    }
  });
}

std::size_t RecallMeter::queries() const {
  return std::ranges::count_if(truths_, [](const Truth& truth) { return truth.hits > 0; });
}

RecallEstimate RecallMeter::measure(Searcher& searcher) const {
  std::vector<double> found(truths_.size());
  searcher.search_in_pages(sample_.values, sample_.rules, options_, [&](const Results& page) {
    for (std::size_t query = 0; query < page.size(); ++query) {
      const float last = kernels::oriented(options_.metric, truths_[page.first_query() + query].last_score);
      for (const Hit& hit : page.hits(query)) {
        found[page.first_query() + query] += kernels::oriented(options_.metric, hit.score) >= last ? 1 : 0;
      }
    }
  });
  return recall_of(found);
}

RecallEstimate RecallMeter::best_case() const {
  std::vector<double> found(truths_.size());
  std::ranges::transform(truths_, found.begin(),
                         [](const Truth& truth) { return static_cast<double>(truth.hits); });
  return recall_of(found);
}

// Queries are the independent units, since one that is routed badly misses many hits at once. A sample may
// hold no such query by chance, and would then claim an error of 0. So, as in Agresti and Coull's interval,
// the error is worked out as if there were four more queries of average length: two that find all, and two
// that find nothing.
RecallEstimate RecallMeter::recall_of(std::span<const double> found) const {
  double all_found = 0;
  double all_wanted = 0;
  for (std::size_t query = 0; query < found.size(); ++query) {
    all_found += found[query];
    all_wanted += static_cast<double>(truths_[query].hits);
  }
  const double length = all_wanted / static_cast<double>(queries());
  const double centre = (all_found + 2 * length) / (all_wanted + 4 * length);
  double squares = 2 * length * length * (centre * centre + (1 - centre) * (1 - centre));
  for (std::size_t query = 0; query < found.size(); ++query) {
    const double surprise = found[query] - centre * static_cast<double>(truths_[query].hits);
    squares += surprise * surprise;
  }
  const double error = std::sqrt(squares) / (all_wanted + 4 * length);
  return {all_found / all_wanted, error, std::max(centre - kStandardErrors * error, 0.0),
          std::min(centre + kStandardErrors * error, 1.0)};
}

TunedEffort tune(const Index& index, Searcher& searcher, const RecallMeter& meter, double recall,
                 Effort fixed) {
  return Tuner{index.impl().file, searcher, meter, recall, fixed}.run();
}

}  // namespace hrxdb::index
