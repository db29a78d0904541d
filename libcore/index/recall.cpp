#include "index/recall.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <utility>

#include "index/index_type.h"
#include "kernels/contract/key.h"

namespace hrxdb::index {
namespace {

// In standard errors. Both the tuning and a later check are samples, which makes this about 92% sure.
constexpr double kMargin = 2;
constexpr std::uint64_t kFirstRerank = 256;
constexpr unsigned kHalvings = 5;

// Recall grows with both parts of an effort. So each step doubles the one that gains more, until the recall
// is reached, and then each is taken back by bisection.
class Tuner {
 public:
  Tuner(const File& file, Searcher& searcher, const Yardstick& yardstick, double target, Effort fixed)
      : searcher_{searcher}, yardstick_{yardstick}, target_{target} {
    const Type& type = file.type();
    const auto knob = [](bool exists, std::uint64_t given, Knob free) {
      return exists && given == 0 ? free : Knob{given, given, given};
    };
    const std::uint64_t k = yardstick.options().k < file.rows() ? yardstick.options().k : 1;
    const std::uint64_t first_rerank = std::min(std::max(kFirstRerank, 2 * k), file.rows());
    knobs_ = {knob(type.has_probes, fixed.probes, {1, 1, count_lists(file)}),
              knob(type.has_rerank, fixed.rerank, {first_rerank, k, file.rows()})};
  }

  Tuned run() {
    Recall recall = measure(knobs_);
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

  [[nodiscard]] bool suffices(Recall recall) const {
    return recall.value - kMargin * recall.error >= target_;
  }

  Recall measure(const Knobs& knobs) {
    set_effort(searcher_, effort_of(knobs));
    return yardstick_.measure(searcher_);
  }

  Recall grow(Recall now) {
    const Knobs before = knobs_;
    Recall best = now;
    for (std::size_t i = 0; i < before.size(); ++i) {
      if (!before[i].can_grow()) continue;
      Knobs trial = before;
      trial[i].grow();
      if (const Recall recall = measure(trial); recall.value > best.value) {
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
  const Yardstick& yardstick_;
  double target_;
  Knobs knobs_;  // Probes, then the depth to re-rank.
};

}  // namespace

Sample Sample::of_rows(const Corpus& corpus, const SearchOptions& options, std::size_t count) {
  std::vector<std::uint64_t> rows;
  count = std::min(count, corpus.rows());
  for (std::uint64_t i = 0; i < count; ++i) {
    const std::uint64_t end = (i + 1) * corpus.rows() / count;
    std::uint64_t row = i * corpus.rows() / count;
    while (row < end && options.excluded.contains(row)) ++row;
    if (row < end) rows.push_back(row);
  }
  Sample sample{std::vector<float>(rows.size() * corpus.dims())};
  corpus.gather(rows, sample.values);
  for (const std::uint64_t row : rows) sample.rules.push_back({.excluded_rows = {row}});
  return sample;
}

Sample Sample::half(std::size_t first) const {
  Sample part;
  for (std::size_t query = first; query < size(); query += 2) {
    const std::span vector =
        std::span{values}.subspan(query * (values.size() / size()), values.size() / size());
    part.values.insert(part.values.end(), vector.begin(), vector.end());
    part.rules.push_back(rules[query]);
  }
  return part;
}

void ask_for_nearest(Sample& sample, SearchOptions& options) {
  options.k = std::min(options.k, SearchOptions{}.k);
  options.bounds = better_side(options.metric, options.bounds);
  for (QueryRules& rules : sample.rules) {
    if (rules.k) rules.k = std::min(*rules.k, SearchOptions{}.k);
    (kernels::lower_is_better(options.metric) ? rules.max_score : rules.min_score).reset();
  }
}

Yardstick::Yardstick(Searcher& exact, Sample sample, SearchOptions options)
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

std::size_t Yardstick::queries() const {
  return std::ranges::count_if(truths_, [](const Truth& truth) { return truth.hits > 0; });
}

Recall Yardstick::measure(Searcher& searcher) const {
  std::vector<double> found(truths_.size());
  searcher.search_in_pages(sample_.values, sample_.rules, options_, [&](const Results& page) {
    for (std::size_t query = 0; query < page.size(); ++query) {
      const float last = kernels::oriented(options_.metric, truths_[page.first_query() + query].last_score);
      for (const Hit& hit : page.hits(query)) {
        found[page.first_query() + query] += kernels::oriented(options_.metric, hit.score) >= last ? 1 : 0;
      }
    }
  });

  double all_found = 0;
  double all_wanted = 0;
  for (std::size_t query = 0; query < found.size(); ++query) {
    all_found += found[query];
    all_wanted += static_cast<double>(truths_[query].hits);
  }
  const double recall = all_found / all_wanted;
  double squares = 0;
  for (std::size_t query = 0; query < found.size(); ++query) {
    const double surprise = found[query] - recall * static_cast<double>(truths_[query].hits);
    squares += surprise * surprise;
  }
  return {recall, std::sqrt(squares) / all_wanted};
}

Tuned tune(const Index& index, Searcher& searcher, const Yardstick& yardstick, double recall, Effort fixed) {
  return Tuner{index.impl().file, searcher, yardstick, recall, fixed}.run();
}

}  // namespace hrxdb::index
