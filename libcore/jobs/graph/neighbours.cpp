// The k-NN graph: each row's answer as a query, with the row itself left out or put first.
#include <string>
#include <utility>

#include "base/errors.h"
#include "jobs/graph/graph.h"
#include "jobs/graph/row_queries.h"
#include "records/output/result_sink.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kAnswersPerWrite = 1 << 16;

// For each query, the row itself as its one scored row, if it can be a hit.
Results score_selves(GraphJob& job, const RowQueries& queries) {
  std::vector<QueryRules> rules(queries.rows.size());
  for (std::size_t query = 0; query < rules.size(); ++query) {
    if (job.options.rows.contains(queries.rows[query])) rules[query].scored_rows = {queries.rows[query]};
  }
  Results selves;
  job.searcher.search(queries.values, rules, {.metric = job.options.metric, .k = 1, .rows = {0, 0}}, selves);
  return selves;
}

// Turns pages into answers, and gives an empty one to each row that was no query.
class ListWriter {
 public:
  ListWriter(const GraphJob& job, std::uint64_t first_row, ResultWriter& out)
      : job_{job}, corpus_{job.searcher.corpus()}, out_{out}, next_row_{first_row} {}

  // `selves` is of the whole batch, or else empty.
  void write(std::span<const std::uint64_t> rows, const Results& page, const Results& selves) {
    std::size_t most_hits = page.size();
    for (std::size_t query = 0; query < page.size(); ++query) most_hits += page.hits(query).size();
    hits_.clear();
    if (selves.size() > 0) hits_.reserve(most_hits);  // Answers point into it.

    for (std::size_t query = 0; query < page.size(); ++query) {
      pass_over_rows_before(rows[query]);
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
    pass_over_rows_before(end);
    flush();
  }

 private:
  [[nodiscard]] Answer answer_of(std::uint64_t row) const {
    return {.number = row + out_.options().row_offset, .id = corpus_.id(row), .earlier_hits = earlier_hits_};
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

  // The answer is for next_row_.
  void add(Answer answer) {
    if (!answer.error.empty()) {
      if (answer.is_continued) return;
      answer.hits = {};
      if (cannot_match(job_, next_row_)) {
        answer.error = {};
      } else if (const BadQueryHandler& complain = out_.options().on_bad_query) {
        complain(data_error(corpus_.impl().place(next_row_) + ": " + std::string{answer.error}));
      }
    }
    answers_.push_back(answer);
    earlier_hits_ = answer.is_continued ? earlier_hits_ + answer.hits.size() : 0;
    if (!answer.is_continued) ++next_row_;
    if (answers_.size() == kAnswersPerWrite) flush();
  }

  void pass_over_rows_before(std::uint64_t end) {
    while (next_row_ < end) add(answer_of(next_row_));
  }

  void flush() {
    out_.write(answers_);
    answers_.clear();
  }

  const GraphJob& job_;
  const Corpus& corpus_;
  ResultWriter& out_;
  std::uint64_t next_row_;        // The first whose list is not complete.
  std::size_t earlier_hits_ = 0;  // Of that list.
  std::vector<Answer> answers_;
  std::vector<Hit> hits_;
};

}  // namespace

void write_neighbours(GraphJob& job, RowRange rows, Self self, ResultWriter& out) {
  ListWriter lists{job, rows.begin, out};
  PageStage writing;
  RowBatches batches{job, rows};
  while (const RowBatches::Batch* batch = batches.next(job.searcher.preferred_batch(1))) {
    const RowQueries& queries = batch->queries;
    const auto selves =
        std::make_shared<Results>(self == Self::kFirst ? score_selves(job, queries) : Results{});
    const auto write = [&job, &lists, selves](std::span<const std::uint64_t> page_rows, const Results& page) {
      const Timed timed{job.seconds.writing};
      lists.write(page_rows, page, *selves);
    };
    job.searcher.search_in_pages(queries.values, queries.rules, job.options,
                                 [&](Results& page) { writing.start(queries, page, write); });
    job.on_progress(batch->range.size());
  }
  writing.wait();
  lists.finish(rows.end);
}

}  // namespace hrxdb::jobs
