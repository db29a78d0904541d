// Builds the k-NN graph: each row is a query, and is left out of its own list or put first in it.
#include <algorithm>
#include <atomic>
#include <mutex>
#include <string>
#include <utility>

#include "base/errors.h"
#include "jobs/graph/copies.h"
#include "jobs/graph/graph.h"
#include "jobs/graph/pair_once.h"
#include "jobs/graph/row_queries.h"
#include "search/searcher_impl.h"
#include "store/corpus_impl.h"

namespace hrxdb::jobs {
namespace {

constexpr std::size_t kAnswersPerWrite = 1 << 13;
constexpr std::size_t kKnownHitsPerWrite = 1 << 20;
// A second searcher repays its start only in a job of so many batches.
constexpr std::uint64_t kLeastSharedBatches = 16;

// Scores each row against itself. The result is in Results::scored(), which is empty for a row outside the
// searched range.
Results score_selves(const Job& job, Searcher& searcher, const RowQueries& queries) {
  std::vector<QueryRules> rules(queries.rows.size());
  for (std::size_t query = 0; query < rules.size(); ++query) {
    if (job.options.rows.contains(queries.rows[query])) rules[query].scored_rows = {queries.rows[query]};
  }
  Results selves;
  searcher.search(queries.values, rules, {.metric = job.options.metric, .k = 1, .rows = {0, 0}}, selves);
  return selves;
}

// Turns pages of results into answers. A row that was not searched gets its known list or, if it was
// excluded, an empty one.
class ListWriter {
 public:
  ListWriter(Job& job, std::uint64_t first_row, const KnownLists& known, Sink<Answer>& out)
      : job_{job}, known_{known}, out_{out}, next_row_{first_row} {
    known_hits_.reserve(known.k == 0 ? 0 : known.k + kKnownHitsPerWrite);  // Answers point into it too.
  }

  // `selves` is the result of score_selves() for the whole batch, or empty without `self_first`.
  void write(std::span<const std::uint64_t> rows, const Results& page, const Results& selves) {
    std::size_t most_hits = page.size();
    for (std::size_t query = 0; query < page.size(); ++query) most_hits += page.hits(query).size();
    hits_.clear();
    hits_.reserve(2 * most_hits);  // Answers point into hits_, so it must not reallocate.

    for (std::size_t query = 0; query < page.size(); ++query) {
      add_unsearched_before(rows[query]);
      Answer answer = answer_of(rows[query]);
      answer.hits = page.hits(query);
      answer.error = page.error(query);
      answer.is_continued = query + 1 == page.size() && page.is_continued();
      leave_out_self(answer);
      if (selves.size() > 0) put_self_first(answer, selves, page.first_query() + query);
      add(answer);
    }
    flush();
  }

  void finish(std::uint64_t end) {
    add_unsearched_before(end);
    flush();
  }

 private:
  [[nodiscard]] Answer answer_of(std::uint64_t row) const {
    return {.query = row + job_.given.filter.row_offset.value_or(0),
            .query_id = job_.corpus.id(row),
            .earlier_hits = earlier_hits_};
  }

  // A search without rules has asked for one more hit, as it may find the row itself.
  void leave_out_self(Answer& answer) {
    const auto self = std::ranges::find(answer.hits, next_row_, &Hit::row);
    if (self != answer.hits.end() && self == answer.hits.begin()) {
      answer.hits = answer.hits.subspan(1);
    } else if (self != answer.hits.end()) {
      hits_.insert(hits_.end(), answer.hits.begin(), self);
      hits_.insert(hits_.end(), self + 1, answer.hits.end());
      answer.hits = std::span{hits_}.last(answer.hits.size() - 1);
    }
    answer.hits =
        answer.hits.first(std::min<std::uint64_t>(answer.hits.size(), job_.options.k - earlier_hits_));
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

  void add_unsearched_before(std::uint64_t end) {
    while (next_row_ < end) {
      Answer answer = answer_of(next_row_);
      if (known_.complete.contains(next_row_)) {
        if (known_hits_.size() + known_.k > known_hits_.capacity()) flush();
        known_hits_.resize(known_hits_.size() + known_.k);
        const std::span hits = std::span{known_hits_}.last(known_.k);
        std::ranges::transform(known_.keys.subspan(next_row_ * known_.k, known_.k), hits.begin(),
                               [metric = job_.options.metric](kernels::Key key) {
                                 return Hit{kernels::key_row(key),
                                            kernels::oriented(metric, kernels::key_value(key))};
                               });
        answer.hits = hits;
      }
      add(answer);
    }
  }

  void flush() {
    out_.write(answers_);
    answers_.clear();
    known_hits_.clear();
  }

  Job& job_;
  const KnownLists& known_;
  Sink<Answer>& out_;
  std::uint64_t next_row_;        // The first row whose list is not complete.
  std::size_t earlier_hits_ = 0;  // How many hits of that row's list have been added.
  std::vector<Answer> answers_;
  std::vector<Hit> hits_;
  std::vector<Hit> known_hits_;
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

// Rules and values take the host longer to prepare than a GPU takes to search an index, so a plain job does
// without them where it can.
QueryParts parts_needed(const Job& job) {
  const Metric metric = job.options.metric;
  // A row's score with itself could overflow where no other does.
  const bool may_overflow =
      !kernels::is_cosine(metric) && job.corpus.dtype() != DType::kF16 && value_bytes(job.corpus.dtype()) > 1;
  return {.values = job.given.self_first || !takes_rows(job.searcher(), metric),
          .rules = job.options.groups || job.given.exclude_query_id || job.options.k >= job.corpus.rows() ||
                   may_overflow};
}

// Hands batches to one or two searchers, and their pages to the writer in order.
class BatchesInTurn {
 public:
  BatchesInTurn(Job& job, SearchOptions options, RowRange rows, const KnownLists& known, Sink<Answer>& out)
      : job_{job},
        options_{std::move(options)},
        batch_size_{parts_.values ? job.searcher().preferred_batch(1)
                                  : batch_rows(job, *job.searcher().impl().engine, 1)},
        lists_{job, rows.begin, known, out},
        batches_{job, rows, 0, known.complete, parts_} {
    if (!parts_.rules) ++options_.k;
  }

  // Each searcher's thread calls this.
  void search_with(Searcher& searcher) {
    try {
      for (RowBatches::RowBatch batch; const std::optional<std::uint64_t> turn = take(batch);)
        search(searcher, batch, *turn);
    } catch (...) {
      pass_turn(kNoMoreTurns);
      throw;
    }
  }

  void finish(std::uint64_t end) {
    writing_.wait();
    const ScopedTimer timer{job_.writing_seconds};
    lists_.finish(end);
  }

 private:
  static constexpr std::uint64_t kNoMoreTurns = UINT64_MAX;

  std::optional<std::uint64_t> take(RowBatches::RowBatch& batch) {
    const std::scoped_lock lock{taking_};
    RowBatches::RowBatch* next = is_at_end_ || turn_ == kNoMoreTurns ? nullptr : batches_.next(batch_size_);
    is_at_end_ = next == nullptr;
    if (is_at_end_) return std::nullopt;
    std::swap(batch, *next);
    return taken_++;
  }

  void search(Searcher& searcher, const RowBatches::RowBatch& batch, std::uint64_t turn) {
    const RowQueries& queries = batch.queries;
    const auto selves =
        std::make_shared<Results>(job_.given.self_first ? score_selves(job_, searcher, queries) : Results{});
    const auto write = [this, selves](std::span<const std::uint64_t> rows, const Results& page) {
      const ScopedTimer timer{job_.writing_seconds};
      lists_.write(rows, page, *selves);
    };
    const auto take_page = [&](Results& page) {
      if (await_turn(turn)) writing_.start(queries, page, write);
    };
    parts_.values ? searcher.search_in_pages(queries.values, queries.rules, options_, take_page)
                  : search_rows_in_pages(searcher, queries.rows, queries.rules, options_, take_page);
    if (!await_turn(turn)) return;
    job_.control.advance(batch.range.size());
    pass_turn(turn + 1);
  }

  // False if the other thread has failed.
  bool await_turn(std::uint64_t turn) {
    std::uint64_t current = turn_;
    for (; current < turn; current = turn_) turn_.wait(current);
    return current == turn;
  }

  void pass_turn(std::uint64_t turn) {
    const std::scoped_lock lock{passing_};
    turn_ = std::max(turn_.load(), turn);
    turn_.notify_all();
  }

  Job& job_;
  SearchOptions options_;
  const QueryParts parts_ = parts_needed(job_);
  const std::size_t batch_size_;
  ListWriter lists_;
  PageStage writing_;
  RowBatches batches_;

  std::mutex taking_;
  std::uint64_t taken_ = 0;
  bool is_at_end_ = false;
  std::mutex passing_;
  std::atomic<std::uint64_t> turn_ = 0;  // The batch whose pages may be written.
};

class NeighbourBuilder final : public GraphBuilder {
 public:
  NeighbourBuilder(Job& job, Sink<Answer>& out) : job_{job}, out_{out} {}

  void prepare() override {
    options_ = options_for_search(job_);
    known_lists_ = score_each_pair_once(job_, options_).value_or(KnownLists{});
    if (known_lists_.k == 0) return;
    const RowSet unsearched = known_lists_.complete | job_.options.excluded;
    job_.searcher().impl().engine->expect_queries(job_.corpus.rows() - unsearched.count());
  }

  void search(RowRange rows) override {
    if (!second_ && known_lists_.k == 0 &&
        rows.size() >= kLeastSharedBatches * job_.searcher().preferred_batch(1))
      second_ = job_.second_searcher();
    BatchesInTurn batches{job_, options_, rows, known_lists_, out_};
    Parallel{2}.for_each(second_ ? 2 : 1, [&](std::size_t i, unsigned) {
      batches.search_with(i == 0 ? job_.searcher() : *second_);
    });
    batches.finish(rows.end);
  }

  void finish() override {
    if (second_) job_.add_stats(job_.control.share(std::move(*second_))->stats());
  }

 private:
  Job& job_;
  Sink<Answer>& out_;
  SearchOptions options_;
  KnownLists known_lists_;
  std::optional<Searcher> second_;
};

}  // namespace
}  // namespace hrxdb::jobs

hrxdb::SearchStats hrxdb::knn_graph(const Corpus& corpus, const JobOptions& options, Sink<Answer>& out,
                                    const JobControl& control) {
  jobs::Job job{JobKind::kGraph, corpus, options, out, control, nullptr};
  jobs::NeighbourBuilder builder{job, out};
  return build_graph(JobKind::kGraph, job, builder);
}
