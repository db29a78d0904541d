// Builds the k-NN graph: each row is a query, and is left out of its own list or put first in it.
#include <string>
#include <utility>

#include "base/errors.h"
#include "jobs/graph/copies.h"
#include "jobs/graph/graph.h"
#include "jobs/graph/row_queries.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kAnswersPerWrite = 1 << 16;

// Scores each row against itself. The result is in Results::scored(), which is empty for a row outside the
// searched range.
Results score_selves(Job& job, const RowQueries& queries) {
  std::vector<QueryRules> rules(queries.rows.size());
  for (std::size_t query = 0; query < rules.size(); ++query) {
    if (job.options.rows.contains(queries.rows[query])) rules[query].scored_rows = {queries.rows[query]};
  }
  Results selves;
  job.searcher().search(queries.values, rules, {.metric = job.options.metric, .k = 1, .rows = {0, 0}},
                        selves);
  return selves;
}

// Turns pages of results into answers. A row that was excluded, and so never searched, gets an empty one.
class ListWriter {
 public:
  ListWriter(Job& job, std::uint64_t first_row, Sink<Answer>& out)
      : job_{job}, out_{out}, next_row_{first_row} {}

  // `selves` is the result of score_selves() for the whole batch, or empty without `self_first`.
  void write(std::span<const std::uint64_t> rows, const Results& page, const Results& selves) {
    std::size_t most_hits = page.size();
    for (std::size_t query = 0; query < page.size(); ++query) most_hits += page.hits(query).size();
    hits_.clear();
    if (selves.size() > 0) hits_.reserve(most_hits);  // Answers point into hits_, so it must not reallocate.

    for (std::size_t query = 0; query < page.size(); ++query) {
      add_empty_answers_before(rows[query]);
      Answer answer = answer_of(rows[query]);
      answer.hits = page.hits(query);
      answer.error = page.error(query);
      answer.is_continued = query + 1 == page.size() && page.is_continued();
      if (selves.size() > 0) put_self_first(answer, selves, page.first_query() + query);
      add(answer);
    }
    flush();
  }

  void finish(std::uint64_t end) {
    add_empty_answers_before(end);
    flush();
  }

 private:
  [[nodiscard]] Answer answer_of(std::uint64_t row) const {
    return {.query = row + job_.given.filter.row_offset.value_or(0),
            .query_id = job_.corpus.id(row),
            .earlier_hits = earlier_hits_};
  }

  void put_self_first(Answer& answer, const Results& selves, std::size_t query) {
    if (answer.error.empty()) answer.error = selves.error(query);
    if (!answer.error.empty() || selves.scored(query).empty()) return;

    const std::size_t begin = hits_.size();
    if (earlier_hits_ == 0) hits_.push_back(selves.scored(query).front());
    const Groups& groups = job_.options.groups;
    for (const Hit& hit : answer.hits) {
      if (earlier_hits_ + hits_.size() - begin == job_.options.k) break;
      if (!groups || (*groups)[hit.row] != (*groups)[next_row_]) hits_.push_back(hit);
    }
    answer.hits = std::span{hits_}.subspan(begin);
  }

  // Adds the answer, or part of the answer, for next_row_.
  void add(Answer answer) {
    if (!answer.error.empty()) {
      if (answer.is_continued) return;
      answer.hits = {};
      if (cannot_match(job_, next_row_)) {
        answer.error = {};
      } else {
        job_.report_bad_query(
            data_error(job_.corpus.impl().place(next_row_) + ": " + std::string{answer.error}));
      }
    }
    answers_.push_back(answer);
    earlier_hits_ = answer.is_continued ? earlier_hits_ + answer.hits.size() : 0;
    if (!answer.is_continued) ++next_row_;
    if (answers_.size() == kAnswersPerWrite) flush();
  }

  void add_empty_answers_before(std::uint64_t end) {
    while (next_row_ < end) add(answer_of(next_row_));
  }

  void flush() {
    out_.write(answers_);
    answers_.clear();
  }

  Job& job_;
  Sink<Answer>& out_;
  std::uint64_t next_row_;        // The first row whose list is not complete.
  std::size_t earlier_hits_ = 0;  // How many hits of that row's list have been added.
  std::vector<Answer> answers_;
  std::vector<Hit> hits_;
};

// The job's options, but without the rows that are too late a copy of another to be anyone's neighbour.
SearchOptions options_for_search(const Job& job) {
  SearchOptions options = job.options;
  // Groups and ids can rule out any number of the earlier copies, and an index need not find those.
  if (options.groups || job.given.exclude_query_id || job.given.index || options.k >= job.corpus.rows())
    return options;
  // A query may be one of the first k copies itself.
  options.excluded =
      without_surplus_copies(job.corpus, options, options.k + 1, Parallel{job.given.device.threads});
  return options;
}

void write_neighbours(Job& job, const SearchOptions& options, RowRange rows, Sink<Answer>& out) {
  ListWriter lists{job, rows.begin, out};
  PageStage writing;
  RowBatches batches{job, rows};
  while (const RowBatches::RowBatch* batch = batches.next(job.searcher().preferred_batch(1))) {
    const RowQueries& queries = batch->queries;
    const auto selves =
        std::make_shared<Results>(job.given.self_first ? score_selves(job, queries) : Results{});
    const auto write = [&job, &lists, selves](std::span<const std::uint64_t> page_rows, const Results& page) {
      const ScopedTimer timer{job.writing_seconds};
      lists.write(page_rows, page, *selves);
    };
    job.searcher().search_in_pages(queries.values, queries.rules, options,
                                   [&](Results& page) { writing.start(queries, page, write); });
    job.control.advance(batch->range.size());
  }
  writing.wait();
  lists.finish(rows.end);
}

struct NeighbourBuilder final : GraphBuilder {
  NeighbourBuilder(Job& its_job, Sink<Answer>& sink) : job{its_job}, out{sink} {}

  void search(RowRange rows) override {
    if (!options) options = options_for_search(job);
    write_neighbours(job, *options, rows, out);
  }

  Job& job;
  Sink<Answer>& out;
  std::optional<SearchOptions> options;  // Found while the rows are on their way to the device.
};

}  // namespace
}  // namespace hrxdb::jobs

hrxdb::SearchStats hrxdb::knn_graph(const Corpus& corpus, const JobOptions& options, Sink<Answer>& out,
                                    const JobControl& control) {
  jobs::Job job{JobKind::kGraph, corpus, options, out, control, nullptr};
  jobs::NeighbourBuilder builder{job, out};
  return build_graph(JobKind::kGraph, job, builder);
}
