// The vote job: reads all the anchors, and then finds the rows that are close to anchors from enough
// families.
#include "search/vote.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/digest.h"
#include "base/errors.h"
#include "base/names.h"
#include "base/printing.h"
#include "base/text.h"
#include "jobs/job.h"
#include "records/output/file_output.h"
#include "records/queries/query_reader.h"
#include "search/request.h"

namespace hrxdb {
namespace {

constexpr std::size_t kAnchorsAtOnce = 4096;
static_assert(kMaxVoteFamilies == kernels::kMaxFamilies);

struct AnchorSet {
  std::vector<float> values;
  std::vector<ScoreBounds> bounds;
  std::vector<std::uint8_t> families;  // Each is an index into `names`.
  std::vector<std::string> names;      // In the order of their first anchors.

  [[nodiscard]] std::uint64_t hash() const {
    Digest digest;
    for (const std::string& name : names) digest.add_list(name);
    return digest.add_list(values).add_list(bounds).add_list(families).value();
  }

  // Adds the anchor's bounds and family, or else gives it an error. The job's bounds stand in for any that it
  // lacks.
  void add(Query& anchor, const QueryRules& rules, const SearchOptions& options) {
    const ScoreBounds own{rules.min_score.value_or(options.bounds.min),
                          rules.max_score.value_or(options.bounds.max)};
    const auto known = std::ranges::find(names, anchor.family);
    if (!anchor.family) {
      anchor.error = R"(anchor has no "family")";
      anchor.hint = R"(an anchor is a line like {"vector":[1,0],"family":"a","min_score":0.9})";
    } else if (kernels::band_of(options.metric, own).worst == -kernels::kInfinity) {
      const char* side = kernels::lower_is_better(options.metric) ? "max" : "min";
      anchor.error = fmt::format(R"(anchor has no "{}_score", which the metric {} needs)", side,
                                 name_of(options.metric));
      anchor.hint = fmt::format("`{}_score` gives one to all anchors that have none", side);
    } else if (known == names.end() && names.size() == kernels::kMaxFamilies) {
      anchor.error = fmt::format("anchor is of a further family, {}, but there can be at most {}",
                                 excerpt(*anchor.family), kernels::kMaxFamilies);
    } else {
      bounds.push_back(own);
      families.push_back(static_cast<std::uint8_t>(known - names.begin()));
      if (known == names.end()) names.push_back(*anchor.family);
    }
  }
};

AnchorSet read_anchors(jobs::Job& job) {
  job.queries->are_anchors = true;
  QueryReader in{*job.queries, job.corpus};
  AnchorSet set;
  std::size_t bad = 0;
  while (Queries* anchors = in.next(kAnchorsAtOnce)) {
    set.values.insert(set.values.end(), anchors->values.begin(), anchors->values.end());
    for (std::size_t i = 0; i < anchors->size(); ++i) {
      Query& anchor = anchors->entries[i];
      const std::span values = std::span{anchors->values}.subspan(i * job.corpus.dims(), job.corpus.dims());
      if (anchor.error.empty()) anchor.error = values_problem(values, job.options.metric, job.corpus.dtype());
      if (anchor.error.empty()) set.add(anchor, anchors->rules_of(i), job.options);
      if (anchor.error.empty()) continue;
      job.report_bad_query(anchors->located(i, {}));
      ++bad;
    }
  }
  if (bad == 0) return set;
  throw data_error(fmt::format("no votes were counted, as {} of the {} anchors cannot vote", bad,
                               bad + set.bounds.size()));
}

}  // namespace

SearchStats vote(const Corpus& corpus, const QueryInput& anchors, const JobOptions& options,
                 Sink<VoteRecord>& out, const JobControl& control) {
  if (options.min_votes == 0) throw usage_error("`min_votes` must be at least 1");
  jobs::Job job{JobKind::kVote, corpus, options, out, control, &anchors};
  const AnchorSet set = read_anchors(job);
  if (const std::size_t families = set.names.size(); families < options.min_votes) {
    warn(control.warn,
         fmt::format("no row can have {}, as the anchors are of {} famil{}",
                     counted(options.min_votes, "vote"), families, families == 1 ? "y" : "ies"));
  }
  if (set.bounds.empty()) refuse_to_empty(out, "there were no anchors");
  // Anchors from a pipe or from memory are no part of the job's identity, so the checkpoint has their hash.
  JobPosition position = job.checkpoint.start();
  const std::vector<std::uint64_t> hash{set.hash()};
  if (position.done > 0 && position.state != hash)
    throw cannot_resume(job.checkpoint.path(), "the anchors differ");
  position.state = hash;
  SearchOptions left = job.options;
  left.rows.begin += position.done;

  job.open_output();
  job.start_searcher(set.bounds.size(), set.bounds.size());
  control.begin({"counting", "rows", (left.rows & RowRange{0, corpus.rows()}).size()});
  std::vector<VoteRecord> records;
  count_votes(job.searcher(), {set.values, set.bounds, {set.families, options.min_votes}}, left,
              [&](RowRange rows, std::span<const kernels::Votes> winners) {
                records.clear();
                for (const kernels::Votes& votes : winners)
                  records.push_back({votes.row, votes.families, set.names});
                out.write(records);
                position.done += rows.size();
                job.checkpoint.mark(position);
                control.advance(rows.size());
              });
  return job.finish();
}

}  // namespace hrxdb
