// Matches the rows of two corpora by margin, which is the "ratio" score of Artetxe and Schwenk (2019).
//
// The job sees one corpus: side A, and then side B. It searches each side with the rows of the other, and
// keeps the lists in a file. A margin needs the lists of both its rows, so no match is known before both
// searches have ended. Three readings of the file then give the means, B's proposals, and the matches.
#include <cmath>
#include <numeric>
#include <optional>
#include <vector>

#include "base/stopwatch.h"
#include "io/read_ahead.h"
#include "jobs/data_sets/arranged_rows.h"
#include "jobs/graph/neighbour_file.h"
#include "jobs/graph/row_queries.h"
#include "records/output/file_output.h"
#include "search/placement.h"

namespace hrxdb::jobs {
namespace {

constexpr std::uint64_t kDefaultK = 4;
constexpr std::size_t kMatchesPerWrite = 1 << 16;
constexpr std::uint64_t kListsPerPoll = 1 << 16;

std::string scratch_path(const JobControl& control, SinkBase& out) {
  if (control.checkpoint && !control.checkpoint->path.empty()) return control.checkpoint->path;
  return out.file()->options.path;
}

class Matcher {
 public:
  Matcher(Job& job, std::uint64_t b_rows, const std::string& path)
      : job_{job},
        a_{0, job.corpus.rows() - b_rows},
        b_{a_.end, job.corpus.rows()},
        lists_{job.checkpoint, path} {}

  // The checkpoint counts the rows that have been queries, first those of A and then those of B.
  void search_both_ways() {
    const RowRange left{job_.checkpoint.start().done, b_.end};
    if (left.empty() || a_.empty() || b_.empty()) return job_.start_idle_searcher();
    job_.control.begin({"searching", "rows", left.size()});
    search(a_ & left, b_);
    search(b_ & left, a_);
  }

  void write_matches(Sink<MatchRecord>& out) {
    const ScopedTimer timer{job_.writing_seconds};
    job_.control.begin({"matching"});
    means_.resize(b_.end);
    for_each_list({0, b_.end}, [&](std::uint64_t row, std::span<const Hit> hits) {
      const auto add = [](double sum, const Hit& hit) { return sum + hit.score; };
      means_[row] = std::accumulate(hits.begin(), hits.end(), 0.0, add) / static_cast<double>(hits.size());
    });

    std::vector<std::uint64_t> proposed_by_b(b_.size(), kAllRows);
    for_each_list(b_, [&](std::uint64_t b, std::span<const Hit> hits) {
      if (const auto best = propose(b, hits)) proposed_by_b[b - b_.begin] = best->b;
    });

    std::vector<MatchRecord> matches;
    for_each_list(a_, [&](std::uint64_t a, std::span<const Hit> hits) {
      const auto best = propose(a, hits);
      if (best && proposed_by_b[best->b - b_.begin] == a && is_wanted(*best)) matches.push_back(*best);
      if (matches.size() == kMatchesPerWrite) out.write(std::exchange(matches, {}));
    });
    if (!matches.empty()) out.write(matches);
  }

 private:
  void search(RowRange queries, RowRange other_side) {
    if (queries.empty()) return;
    job_.start_searcher_on(other_side, queries.size());
    SearchOptions options = job_.options;
    options.rows = other_side;
    options.bounds = {};  // A mean is of the k best cosines, whether or not they are within the bounds.
    const std::size_t batch = job_.searcher().preferred_batch(1);
    StepSizer sizer = job_.step_sizer(job_.checkpoint.is_kept() ? batch : queries.size(), queries.size());
    while (!queries.empty()) {
      const RowRange step = queries & RowRange{.end = queries.begin + sizer.size()};
      const Stopwatch watch;
      search_step(step, batch, options);
      sizer.record(step.size(), watch.seconds());
      queries.begin = step.end;
      job_.checkpoint.mark({step.end});
    }
  }

  void search_step(RowRange rows, std::size_t batch_size, const SearchOptions& options) {
    RowBatches batches{job_, rows};
    while (const RowBatches::RowBatch* batch = batches.next(batch_size)) {
      const RowQueries& queries = batch->queries;
      // No search passes over this side now, so nothing else would drop its pages from memory.
      if (job_.given.device.memory_bytes != 0) release_pages(source_.slice(batch->range).segments);
      // A row need not exclude itself, and a search without rules is quicker.
      const auto rules = job_.given.exclude_query_id ? queries.rules : std::span<const QueryRules>{};
      job_.searcher().search_in_pages(queries.values, rules, options, [&](const Results& page) {
        require_answers(job_, queries.rows, page);
        for (std::size_t query = 0; query < page.size(); ++query)
          lists_.add(queries.rows[page.first_query() + query], page.hits(query));
      });
      job_.control.advance(batch->range.size());
    }
  }

  // Like NeighbourFile::for_each(), but it can be cancelled.
  void for_each_list(RowRange rows, const NeighbourFile::Visit& visit) {
    std::uint64_t count = 0;
    lists_.for_each(rows, [&](std::uint64_t row, std::span<const Hit> hits) {
      if (++count % kListsPerPoll == 0) job_.control.advance(0);
      visit(row, hits);
    });
  }

  // The hit with the best margin, as the `b` of a record whose `a` is `row`. Both rows of a pair compute the
  // same margin, because the cosine and the sum of two means are both symmetric.
  [[nodiscard]] std::optional<MatchRecord> propose(std::uint64_t row, std::span<const Hit> hits) const {
    std::optional<MatchRecord> best;
    for (const Hit& hit : hits) {
      const double mean = (means_[row] + means_[hit.row]) / 2;
      const auto margin = static_cast<float>(hit.score / mean);
      // Dividing by a negative mean would give the worst cosine the best margin.
      if (mean <= 0 || std::isinf(margin)) continue;
      if (!best || margin > best->margin || (margin == best->margin && hit.row < best->b))
        best = {row, hit.row, hit.score, margin};
    }
    return best;
  }

  [[nodiscard]] bool is_wanted(const MatchRecord& match) const {
    const ScoreBounds& bounds = job_.options.bounds;
    return match.score >= bounds.min && match.score <= bounds.max &&
           match.margin >= job_.given.min_margin.value_or(match.margin);
  }

  Job& job_;
  const backend::Source source_ = lazy_source_of(job_.corpus);
  const RowRange a_;
  const RowRange b_;
  NeighbourFile lists_;
  std::vector<double> means_;  // For each row, the mean cosine of its list.
};

SearchStats match_sides(const Corpus& joined, const JobOptions& given, Sink<MatchRecord>& out,
                        const JobControl& control) {
  JobOptions options = given;
  options.metric = Metric::kCosine;  // Whichever metric the files name.
  options.k = given.k.value_or(kDefaultK);
  Job job{JobKind::kMatch, joined, options, out, control, nullptr};
  job.open_output();
  Matcher matcher{job, given.against ? given.against->rows() : 0, scratch_path(control, out)};
  matcher.search_both_ways();
  matcher.write_matches(out);
  return job.finish();
}

}  // namespace
}  // namespace hrxdb::jobs

hrxdb::SearchStats hrxdb::find_matches(const Corpus& corpus, const JobOptions& options,
                                       Sink<MatchRecord>& out, const JobControl& control) {
  return jobs::with_arranged_rows(jobs::match_sides, corpus, options, out, control);
}
