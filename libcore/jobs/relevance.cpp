// Scores a run against relevance judgements, with the measures and the conventions of trec_eval.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <functional>
#include <set>

#include "base/errors.h"
#include "base/printing.h"
#include "hrxdb/jobs.h"
#include "records/results/qrels.h"
#include "records/results/result_reader.h"

namespace hrxdb {
namespace {

struct Retrieved {
  float score = 0;  // Higher is better.
  std::string document;

  auto operator<=>(const Retrieved&) const = default;
};

using Run = std::map<std::string, std::vector<Retrieved>>;

std::string document_of(const LabelledHits& list, std::size_t index) {
  if (!list.groups[index].empty()) return list.group_name(index);
  return list.ids[index].empty() ? std::to_string(list.hits[index].row) : std::string{list.ids[index]};
}

// Only a TREC run has all its scores the right way round. Any other list is best first, which shows whether
// its scores are distances. A matrix of rows has only that order.
void add_list(const LabelledHits& list, bool is_trec, std::vector<Retrieved>& retrieved) {
  const bool is_distance = !is_trec && list.hits.front().score < list.hits.back().score;
  for (std::size_t i = 0; i < list.hits.size(); ++i) {
    const float score = list.hits[i].score;
    retrieved.push_back({std::isnan(score) ? -static_cast<float>(i)
                         : is_distance     ? -score
                                           : score,
                         document_of(list, i)});
  }
}

// Reads the lists of the judged queries.
Run read_run(ResultReader& results, const Qrels& qrels, const std::string& qrels_name,
             const JobControl& control) {
  Run run;
  std::string unjudged;
  for (ResultList list; results.next(list); control.advance(1)) {
    const std::string query =
        list.query_id.value_or("").empty() ? std::to_string(list.query) : list.query_id.value_or("");
    if (list.best.hits.empty()) continue;
    if (qrels.contains(query)) {
      add_list(list.best, !results.traits().has_numbers, run[query]);
    } else if (unjudged.empty()) {
      unjudged = query;
    }
  }
  if (!run.empty()) return run;
  if (unjudged.empty()) throw data_error(results.name() + ": there are no hits to score");
  throw data_error(fmt::format("{} has queries such as {}, but {} has only others, such as {}",
                               results.name(), excerpt(unjudged), qrels_name, excerpt(qrels.begin()->first)),
                   "give the search the queries' ids, with `query_ids` or `query_id_field`");
}

void refuse_repeats(std::span<const Retrieved> list, const std::string& query, const std::string& name) {
  std::set<std::string_view> seen;
  for (const Retrieved& hit : list) {
    if (seen.insert(hit.document).second) continue;
    throw data_error(
        fmt::format("{}: query {} has document {} twice", name, excerpt(query), excerpt(hit.document)),
        "if rows are chunks of documents, search with `group_by`");
  }
}

double discount(std::size_t index) { return 1 / std::log2(static_cast<double>(index) + 2); }

// Adds one query's measures to the sums. The list is in order, and has been cut to k.
void add_measures(std::span<const Retrieved> list, const Grades& grades, std::uint64_t k, Relevance& sums) {
  std::vector<std::int64_t> ideal;
  for (const auto& [document, grade] : grades) {
    if (grade > 0) ideal.push_back(grade);
  }
  if (ideal.empty()) return;
  std::ranges::sort(ideal, std::greater{});
  double ideal_gain = 0;
  for (std::size_t i = 0; i < std::min<std::uint64_t>(ideal.size(), k); ++i)
    ideal_gain += static_cast<double>(ideal[i]) * discount(i);

  const auto relevant = static_cast<double>(ideal.size());
  double found = 0;
  for (std::size_t i = 0; i < list.size(); ++i) {
    const auto judged = grades.find(list[i].document);
    if (judged == grades.end() || judged->second <= 0) continue;
    const auto rank = static_cast<double>(i + 1);
    if (++found == 1) sums.mrr += 1 / rank;
    sums.map += found / rank / relevant;
    sums.ndcg += static_cast<double>(judged->second) * discount(i) / ideal_gain;
  }
  sums.recall += found / relevant;
  sums.precision += found / static_cast<double>(k == kAllRows ? list.size() : k);
}

}  // namespace

Relevance evaluate_relevance(const std::string& results, const std::string& qrels, std::uint64_t k,
                             const JobControl& control) {
  if (k == 0) throw usage_error("`k` must be at least 1");
  control.begin({"comparing"});
  auto input = std::make_unique<Input>(qrels);
  const std::string qrels_name = input->name();
  const Qrels judged = read_qrels(std::move(input));
  const auto reader = open_results(std::make_unique<Input>(results));
  Run run = read_run(*reader, judged, qrels_name, control);

  Relevance means{.queries = run.size()};
  std::size_t longest = 0;
  bool has_judged_hit = false;
  for (auto& [query, list] : run) {
    const Grades& grades = judged.at(query);
    refuse_repeats(list, query, reader->name());
    // trec_eval ignores the ranks. Of documents with equal scores, it puts the later name first.
    std::ranges::sort(list, std::greater{});
    add_measures(std::span{list}.first(std::min<std::uint64_t>(list.size(), k)), grades, k, means);
    longest = std::max(longest, list.size());
    has_judged_hit = has_judged_hit || std::ranges::any_of(list, [&](const Retrieved& hit) {
                       return grades.contains(hit.document);
                     });
  }
  for (double* sum : {&means.ndcg, &means.mrr, &means.map, &means.recall, &means.precision})
    *sum /= static_cast<double>(run.size());

  if (run.size() < judged.size()) {
    warn(control.warn, fmt::format("{} has no hits for {} of the {} queries in {}, which do not count",
                                   reader->name(), judged.size() - run.size(), judged.size(), qrels_name));
  }
  if (longest < k && k != kAllRows)
    warn(control.warn,
         fmt::format("k is {}, but no list in {} has more than {}", k, reader->name(), longest));
  if (!has_judged_hit) {
    const auto& [query, list] = *run.begin();
    warn(control.warn,
         fmt::format("no hit has been judged: {} has documents such as {}, and {} such as {}", reader->name(),
                     excerpt(list.front().document), qrels_name, excerpt(judged.at(query).begin()->first)));
  }
  return means;
}

}  // namespace hrxdb
