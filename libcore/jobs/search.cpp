// The jobs that answer queries: search() and score_all(). Queries go from a reader, through a searcher, to a
// sink.
#include <algorithm>
#include <array>
#include <utility>

#include "base/errors.h"
#include "jobs/background_task.h"
#include "jobs/graph/near_rows.h"
#include "jobs/job.h"
#include "jobs/resume/query_position.h"
#include "records/output/file_output.h"
#include "records/queries/query_reader.h"

namespace hrxdb {
namespace {

using jobs::Job;

// The memory for one batch of dense scores, unless a single query needs more.
constexpr std::size_t kDenseBytes = 48 << 20;

// The queries of a batch whose answers one write has completed.
struct Written {
  std::size_t first = 0;
  std::size_t count = 0;
  bool has_more = false;  // Whether the output ends in the middle of a further answer.
};

// Reports the query's error if it has one, and returns that.
const std::string& check_query(Job& job, const Queries& queries, std::size_t query,
                               const std::string& search_error) {
  const std::string& error = queries.error(query, search_error);
  if (!error.empty()) job.report_bad_query(queries.located(query, search_error));
  return error;
}

// Leaves out the first hits of a query's list. Returns whether this piece of it is still to be written.
bool skip_hits(Answer& answer, std::uint64_t skip) {
  const std::uint64_t skipped_earlier = std::min<std::uint64_t>(answer.earlier_hits, skip);
  answer.earlier_hits -= skipped_earlier;
  answer.hits = answer.hits.subspan(std::min<std::uint64_t>(skip - skipped_earlier, answer.hits.size()));
  return !answer.hits.empty() || !answer.is_continued;
}

Written write_page(Job& job, const Queries& queries, const Results& page, Sink<Answer>& out) {
  std::vector<Answer> answers;
  answers.reserve(page.size());
  for (std::size_t i = 0; i < page.size(); ++i) {
    const std::size_t query = page.first_query() + i;
    answers.push_back({.query = queries.first + query,
                       .query_id = queries.entries[query].id,
                       .hits = page.hits(i),
                       .error = check_query(job, queries, query, page.error(i)),
                       .earlier_hits = i == 0 ? page.earlier_hits() : 0,
                       .is_continued = i + 1 == page.size() && page.is_continued(),
                       .scored = page.scored(i),
                       .query_fields = queries.entries[query].fields,
                       .own_k = queries.rules.empty() ? std::nullopt : queries.rules[query].k,
                       .source = &queries.entries[query]});
    if (job.given.skip != 0 && !skip_hits(answers.back(), job.given.skip)) answers.pop_back();
  }
  out.write(answers);
  return {page.first_query(), page.size() - (page.is_continued() ? 1 : 0), page.is_continued()};
}

// A job that has answered no query must leave an earlier output file as it was.
SearchStats finish(Job& job, std::uint64_t queries, SinkBase& out) {
  const FileOutput* file = out.file();
  if (file != nullptr && queries > 0 && queries <= job.checkpoint.bad_queries() &&
      OutputFile::target_of(file->options.path)) {
    throw data_error("every query was bad, so nothing is written to " + file->options.path);
  }
  // With `query_rows`, no queries is not a mistake: a cluster's job array may have spare tasks.
  if (queries == 0 && !job.given.query_rows) refuse_to_empty(out, "there were no queries");
  return job.finish();
}

// For latency: answers whatever has arrived, and never waits to fill a batch.
SearchStats answer_on_arrival(Job& job, Sink<Answer>& out) {
  QueryReader in{*job.queries, job.corpus};
  job.open_output();
  // Even if standard input is a large file, the first answer must not wait for a GPU to start.
  const std::uint64_t count =
      job.queries->input.path == "-" && !job.queries->input.vectors ? 0 : in.estimated_count();
  job.start_searcher(count, count > 0 ? std::optional{count} : std::nullopt);
  job.control.begin({"searching", "queries", count});
  jobs::QueryPosition position{job.checkpoint, in};
  const auto read = [&, limit = job.searcher().preferred_batch(1)] {
    const ScopedTimer timer{job.reading_seconds};
    return in.next(limit, Wait::kNo);
  };
  while (const Queries* queries = read()) {
    job.searcher().search_in_pages(queries->values, queries->lengths(job.corpus.dims()), queries->rules,
                                   job.options, [&](const Results& page) {
                                     const ScopedTimer timer{job.writing_seconds};
                                     const Written written = write_page(job, *queries, page, out);
                                     position.advance(*queries, written.first, written.count,
                                                      !written.has_more);
                                     job.control.advance(written.count);
                                   });
  }
  return finish(job, position.done(), out);
}

// `scanned` is how many of the queries need a scan, if not all do.
void start_for_batches(Job& job, QueryReader& in, std::optional<std::uint64_t> scanned = {}) {
  // A named device starts at once. Only `auto` has to see the size of the job first.
  const bool is_undecided = job.given.device.device == "auto";
  const std::uint64_t count = is_undecided ? in.guess_count() : in.estimated_count();
  job.start_searcher(scanned.value_or(is_undecided ? job.checkpoint.left_of(count) : 0),
                     count > 0 ? count : UINT64_MAX);
  job.control.begin({"searching", "queries", job.checkpoint.left_of(in.estimated_count())});
}

// For throughput: while the caller reads one batch, a second thread searches the one before, and a third
// writes the one before that. So there are three buffers of queries.
//
// search(queries, hand_on) must call hand_on(answers) at least once. hand_on swaps `answers` with a buffer
// that has been written and can be reused. write(queries, answers) returns a Written. If reading throws,
// earlier batches are still written, as the tasks' destructors wait for them.
template <typename Answers, typename Search, typename Write>
std::uint64_t answer_in_batches(Job& job, QueryReader& in, std::size_t batch_size, Search search,
                                Write write) {
  std::array<Queries, 3> queries;
  std::array<double, 3> search_seconds{};
  Answers in_writing;
  jobs::QueryPosition position{job.checkpoint, in};
  jobs::StepSizer sizer = job.step_sizer(batch_size, batch_size);

  const auto read_batch = [&](std::size_t n) {
    const ScopedTimer timer{job.reading_seconds};
    if (n >= 2) sizer.record(queries[(n + 1) % 3].size(), std::exchange(search_seconds[(n + 1) % 3], 0));
    // Reuse a searched batch's memory.
    queries[n % 3].values = std::exchange(queries[(n + 1) % 3].values, {});
    Queries* batch = in.next(sizer.size());
    if (batch != nullptr) std::swap(*batch, queries[n % 3]);
    return batch != nullptr;
  };
  const auto write_answers = [&](std::size_t n) {
    const ScopedTimer timer{job.writing_seconds};
    const Written written = write(queries[n % 3], in_writing);
    position.advance(queries[n % 3], written.first, written.count, !written.has_more);
    job.control.advance(written.count);
  };

  jobs::BackgroundTask writing;
  jobs::BackgroundTask searching;
  for (std::size_t n = 0; read_batch(n); ++n) {
    searching.start([&, n] {
      const ScopedTimer timer{search_seconds[n % 3]};
      search(queries[n % 3], [&](Answers& answers) {
        writing.wait();
        std::swap(answers, in_writing);
        writing.start([&, n] { write_answers(n); });
      });
    });
  }
  searching.wait();
  writing.wait();
  return position.done();
}

}  // namespace

SearchStats search(const Corpus& corpus, const QueryInput& queries, const JobOptions& options,
                   Sink<Answer>& out, const JobControl& control) {
  Job job{JobKind::kSearch, corpus, options, out, control, &queries};
  if (queries.is_interactive) return answer_on_arrival(job, out);
  QueryReader in{*job.queries, corpus};
  job.open_output();
  const auto near = job.queries->is_piped() ? std::nullopt : jobs::NearRows::find(job, in.estimated_count());
  start_for_batches(job, in, near ? std::optional{near->unsettled_queries()} : std::nullopt);
  if (near) near->report_to(job);
  const auto search_batch = [&](const Queries& batch, const PageHandler& hand_on) {
    const std::vector<QueryRules> narrowed = near ? near->narrowed(batch) : std::vector<QueryRules>{};
    job.searcher().search_in_pages(batch.values, batch.lengths(corpus.dims()), near ? narrowed : batch.rules,
                                   job.options, hand_on);
  };
  const auto write = [&](const Queries& batch, const Results& page) {
    return write_page(job, batch, page, out);
  };
  return finish(
      job, answer_in_batches<Results>(job, in, job.searcher().preferred_batch(1), search_batch, write), out);
}

SearchStats score_all(const Corpus& corpus, const QueryInput& queries, const JobOptions& options,
                      Sink<ScoreRecord>& out, const JobControl& control) {
  struct DenseScores {
    std::vector<float> scores;
    std::vector<std::string> errors;
  };
  Job job{JobKind::kScoreAll, corpus, options, out, control, &queries};
  QueryReader in{*job.queries, corpus};
  job.open_output();
  start_for_batches(job, in);
  const std::uint64_t rows = corpus.rows();
  DenseScores searched;
  const auto search_batch = [&](const Queries& batch, const auto& hand_on) {
    searched.scores.resize(batch.size() * rows);
    searched.errors = job.searcher().score_all(batch.values, batch.lengths(corpus.dims()), batch.rules,
                                               job.options, searched.scores);
    hand_on(searched);
  };
  const auto write = [&](const Queries& batch, const DenseScores& dense) {
    for (std::size_t i = 0; i < batch.size(); ++i) {
      check_query(job, batch, i, dense.errors[i]);
      out.write(std::array{ScoreRecord{batch.first + i, std::span{dense.scores}.subspan(i * rows, rows)}});
    }
    return Written{.count = batch.size()};
  };
  const std::size_t fitting = kDenseBytes / sizeof(float) / std::max<std::uint64_t>(rows, 1);
  const std::size_t batch_size = std::clamp<std::size_t>(fitting, 1, job.searcher().preferred_batch(1));
  return finish(job, answer_in_batches<DenseScores>(job, in, batch_size, search_batch, write), out);
}

}  // namespace hrxdb
