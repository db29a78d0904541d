// Computes recall at k: the share of each query's true k nearest rows that are among its first k hits.
#include "jobs/eval.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <span>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"

namespace hrxdb::jobs {
namespace {

constexpr const char* kCheckTheTruth = "the truth must come from the same corpus, queries and rules";

// What makes two hits the same: a row number, or else an id that is not a number.
struct HitName {
  std::uint64_t number = 0;
  std::string_view id;

  auto operator<=>(const HitName&) const = default;
};

struct RankedHit {
  HitName name;
  std::size_t rank = 0;  // From 0, not counting repeats.
  float score = 0;
  std::string_view id;
};

// Compares ids as JSON would spell them, because a JSON file cannot hold bytes that are not UTF-8. A missing
// id matches any other.
bool same_id(std::string_view a, std::string_view b) {
  if (a == b || a.empty() || b.empty()) return true;
  std::string first;
  std::string second;
  append_json_string(first, a);
  append_json_string(second, b);
  return first == second;
}

// Fills `entries` with the first `limit` hits, without duplicates, sorted by name.
void index_hits(const LabelledHits& list, std::uint64_t limit, bool by_number,
                std::vector<RankedHit>& entries) {
  entries.clear();
  for (std::size_t i = 0; i < std::min<std::uint64_t>(list.hits.size(), limit); ++i) {
    const std::string_view id = list.ids[i];
    HitName name{list.hits[i].row};
    if (!by_number && !id.empty()) {
      const auto number = id.size() > 1 && id.front() == '0' ? std::nullopt : parse_count(id);
      name = number ? HitName{*number} : HitName{0, id};
    }
    entries.push_back({name, i, list.hits[i].score, id});
  }
  std::ranges::sort(entries, {}, [](const RankedHit& entry) { return std::pair{entry.name, entry.rank}; });
  const auto repeats = std::ranges::unique(entries, {}, &RankedHit::name);
  if (repeats.empty()) return;
  entries.erase(repeats.begin(), repeats.end());
  std::ranges::sort(entries, {}, &RankedHit::rank);
  for (std::size_t i = 0; i < entries.size(); ++i) entries[i].rank = i;
  std::ranges::sort(entries, {}, &RankedHit::name);
}

// Whether the two files' scores for a query can be compared, judged by the rows that both list. Other tools
// score in other units, and TREC negates distances.
struct Agreement {
  std::size_t rows = 0;
  bool same = true;
  bool negated = true;

  void add(float found, float truth) {
    ++rows;
    same = same && found == truth;
    negated = negated && found == -truth;
  }
  // Converts a score to the truth's units. Returns NaN if the files' scores cannot be compared.
  [[nodiscard]] float convert(float score) const { return same ? score : (negated ? -score : NAN); }
};

class Comparer {
 public:
  Comparer(ResultReader& results, ResultReader& truth, std::uint64_t k)
      : results_{results},
        truth_{truth},
        k_{k},
        by_number_{results.traits().has_numbers && truth.traits().has_numbers} {}

  Evaluation run(const JobControl& control) {
    const WarningHandler& handler = control.warn;
    if (const auto columns = truth_.traits().columns; columns && *columns < k_ && k_ != kAllRows) {
      throw too_short(truth_.name(), *columns);
    }
    while (results_.next(found_)) {
      control.advance(1);
      if (find_truth()) {
        compare();
      } else if (truth_.traits().lists_empty_queries || !found_.best.hits.empty()) {
        throw lacks(truth_, results_, found_);
      }
    }
    const std::uint64_t unanswered = count_unanswered();
    if (recall_.wanted == 0) {
      throw data_error(truth_.name() + ": the truth has no hits, so there is no recall");
    }
    if (unanswered > 0) {
      warn(handler, fmt::format("{} has no hits for {} of the {} queries in {}", results_.name(), unanswered,
                                recall_.queries, truth_.name()));
    }
    if (longest_truth_ < k_ && k_ != kAllRows) {
      warn(handler,
           fmt::format("k is {}, but no list in {} has more than {}", k_, truth_.name(), longest_truth_));
    }
    if (longest_found_ < k_ && k_ != kAllRows && longest_found_ < longest_truth_ && longest_found_ > 0) {
      warn(handler,
           fmt::format("k is {}, but no list in {} has more than {}", k_, results_.name(), longest_found_));
    }
    return recall_;
  }

 private:
  [[nodiscard]] std::string key_of(const ResultList& list) const {
    return !by_number_ && list.query_id && !list.query_id->empty() ? *list.query_id
                                                                   : std::to_string(list.query);
  }

  // Loads the truth for the query in found_ into true_. Lists read on the way are set aside for later
  // queries.
  bool find_truth() {
    const std::string key = key_of(found_);
    if (const auto early = set_aside_.lower_bound(key); early != set_aside_.end() && early->first == key) {
      true_ = std::move(set_aside_.extract(early).mapped());
      return true;
    }
    // A query with no hits may be missing from the truth, so do not read the rest of the file looking for it.
    if (found_.best.hits.empty() && !truth_.traits().lists_empty_queries) {
      empty_.insert(key);
      return false;
    }
    while (truth_.next(true_)) {
      if (key_of(true_) == key) return true;
      set_aside_.emplace(key_of(true_), std::move(true_));
    }
    return false;
  }

  // Treats each query that is only in the truth as having no hits, and returns how many there were.
  std::uint64_t count_unanswered() {
    found_.clear();
    const std::uint64_t before = recall_.queries;
    const auto compare_with_none = [&] {
      if (results_.traits().lists_empty_queries && !empty_.contains(key_of(true_))) {
        throw lacks(results_, truth_, true_);
      }
      compare();
    };
    for (auto& [key, list] : set_aside_) {
      true_ = std::move(list);
      compare_with_none();
    }
    while (truth_.next(true_)) compare_with_none();
    return recall_.queries - before;
  }

  void compare() {
    if (!same_id(found_.query_id.value_or(""), true_.query_id.value_or(""))) {
      throw mismatch(fmt::format("query {}", found_.query), *found_.query_id, *true_.query_id);
    }
    index_hits(found_.best, k_, by_number_, hits_);
    index_hits(true_.best, kAllRows, by_number_, true_hits_);
    if (true_.best.hits.size() < hits_.size() && true_.error.empty()) {
      throw too_short(truth_.place(true_), true_.best.hits.size());
    }
    if (true_hits_.empty()) return;
    check_kinds_of_name();

    true_scores_.resize(true_hits_.size());
    for (const RankedHit& hit : true_hits_) true_scores_[hit.rank] = hit.score;
    const std::size_t wanted = std::min<std::uint64_t>(true_hits_.size(), k_);
    ++recall_.queries;
    recall_.wanted += wanted;
    recall_.found += std::min(count_found(wanted), wanted);
    recall_.ties = recall_.ties && !std::isnan(true_scores_[wanted - 1]);
    longest_truth_ = std::max(longest_truth_, true_.best.hits.size());
    longest_found_ = std::max(longest_found_, found_.best.hits.size());
  }

  std::size_t count_found(std::size_t wanted) {
    const float last_score = true_scores_[wanted - 1];
    std::size_t found = 0;
    Agreement agreement;
    misses_.clear();
    for (const RankedHit& hit : hits_) {
      const auto match = std::ranges::lower_bound(true_hits_, hit.name, {}, &RankedHit::name);
      if (match == true_hits_.end() || match->name != hit.name) {
        misses_.push_back(hit);
        continue;
      }
      if (!same_id(hit.id, match->id)) {
        throw mismatch(fmt::format("row {}", hit.name.number), hit.id, match->id);
      }
      agreement.add(hit.score, match->score);
      found += match->rank < wanted || match->score == last_score ? 1 : 0;
    }
    // The truth may end in the middle of a tie, so a hit that it lacks still counts if it has the last score.
    for (const RankedHit& hit : misses_) {
      const float score = agreement.convert(hit.score);
      found += score == last_score ? 1 : 0;
      // Scores in different units may agree on one row by chance, at 0 or 1, so require two.
      if (agreement.rows > 1) refuse_if_better(hit, score);
    }
    return found;
  }

  void refuse_if_better(const RankedHit& hit, float score) const {
    if (hit.rank >= true_scores_.size() || true_scores_.size() < 2) return;
    const float rival = true_scores_[hit.rank];
    const float best = true_scores_[1];  // A graph may put a row first in its own list, whatever its score.
    const float worst = true_scores_.back();
    if (!((best > worst && score > rival) || (best < worst && score < rival))) return;
    throw data_error(fmt::format("{}: hit {} scores {}, which beats the {} of the truth in {}",
                                 results_.place(found_), hit.rank + 1, score, rival, truth_.place(true_)),
                     fmt::format("{}, and be exact; are the two files swapped?", kCheckTheTruth));
  }

  // Throws if one file has only ids, as a TREC run does, and the other only row numbers.
  void check_kinds_of_name() const {
    const auto differ = [](std::span<const RankedHit> named, const LabelledHits& bare) {
      return !bare.hits.empty() && bare.ids.empty() && !named.empty() &&
             std::ranges::none_of(named, [](const RankedHit& hit) { return hit.name.id.empty(); });
    };
    if (!differ(hits_, true_.best) && !differ(true_hits_, found_.best)) return;
    throw data_error(
        fmt::format("{} and {} cannot be compared: one has only ids, and the other only row numbers",
                    results_.name(), truth_.name()),
        "jsonl and tsv hold both");
  }

  [[nodiscard]] Error lacks(const ResultReader& lacking, const ResultReader& having,
                            const ResultList& list) const {
    const std::string key = key_of(list);
    return data_error(fmt::format("{}: query {} is not in {}", having.place(list),
                                  parse_count(key) ? key : excerpt(key), lacking.name()),
                      kCheckTheTruth);
  }

  [[nodiscard]] Error mismatch(const std::string& what, std::string_view id, std::string_view true_id) const {
    return data_error(fmt::format("{}: {} is {}, but in {} it is {}", results_.place(found_), what,
                                  excerpt(id), truth_.place(true_), excerpt(true_id)),
                      kCheckTheTruth);
  }

  [[nodiscard]] Error too_short(const std::string& place, std::uint64_t hits) const {
    return data_error(fmt::format("{}: the truth stops after {}, but k is {}", place, counted(hits, "hit"),
                                  k_ == kAllRows ? "all" : std::to_string(k_)),
                      "give a smaller `k`, or make the truth with a larger one");
  }

  ResultReader& results_;
  ResultReader& truth_;
  std::uint64_t k_;
  bool by_number_;

  ResultList found_;
  ResultList true_;
  std::multimap<std::string, ResultList> set_aside_;
  std::set<std::string> empty_;  // Queries without hits, whose truth was not looked for.
  Evaluation recall_;
  std::size_t longest_truth_ = 0;
  std::size_t longest_found_ = 0;

  // Reused between queries to avoid allocating.
  std::vector<RankedHit> hits_;
  std::vector<RankedHit> true_hits_;
  std::vector<RankedHit> misses_;
  std::vector<float> true_scores_;  // By rank.
};

}  // namespace

Evaluation measure_recall(ResultReader& results, ResultReader& truth, std::uint64_t k,
                          const JobControl& control) {
  return Comparer{results, truth, k}.run(control);
}

}  // namespace hrxdb::jobs

hrxdb::Evaluation hrxdb::evaluate(const std::string& results, const EvalOptions& options,
                                  const JobControl& control) {
  control.begin({"comparing"});
  const std::string& scores = options.truth_scores;
  const auto truth = open_results(std::make_unique<Input>(options.truth),
                                  scores.empty() ? nullptr : std::make_unique<Input>(scores));
  return jobs::measure_recall(*open_results(std::make_unique<Input>(results)), *truth, options.k, control);
}
