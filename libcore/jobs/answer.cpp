#include "jobs/answer.h"

#include <algorithm>
#include <array>
#include <string>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/stopwatch.h"
#include "io/output_file.h"
#include "jobs/resume/bookmark.h"
#include "jobs/resume/checkpoint.h"
#include "jobs/resume/pace.h"
#include "jobs/resume/resumable.h"
#include "jobs/stage.h"

namespace hrxdb::jobs {
namespace {

// For one batch of dense scores, unless a single query needs more.
constexpr std::size_t kDenseBytes = 48 << 20;

// The queries of a batch whose answers a write has finished.
struct Written {
  std::size_t first = 0;
  std::size_t count = 0;
  bool has_more = false;  // Whether the start of another answer follows them.
  std::size_t good = 0;   // How many of them had no error.
};

// Keeps a run that has answered no query from touching its output.
struct AnswerCount {
  std::uint64_t all = 0;
  std::uint64_t good = 0;

  void add(const Written& written) {
    all += written.count;
    good += written.good;
  }

  void refuse_none(const Job& job) const {
    if (good > 0 || !OutputFile::target_of(job.output_path)) return;
    if (all > 0) throw data_error("every query was bad, so nothing is written to " + job.output_path);
    if (!job.may_have_no_queries) OutputFile::refuse_to_empty(job.output_path, "there were no queries");
  }
};

// Runs search(queries, hand_on) and write(queries, answers) on a thread each, while the caller reads. A
// search calls hand_on(answers) once or more, and gets back answers that have been written, to fill again.
//
// Starting a stage waits for its previous task. So when batch n is read, n - 2 has been searched and n - 3
// written. That is how many buffers it takes.
// If reading fails, the batches before the fault are still written, as the stages are destroyed.
template <typename Answers, typename Search, typename Write>
JobSeconds overlap(const Job& job, QueryFeed& in, Checkpoint& checkpoint, std::size_t batch_size,
                   Search search, Write write) {
  JobSeconds seconds;
  std::array<Queries, 3> queries;
  std::array<double, 3> search_seconds{};
  Answers in_writing;
  Bookmark bookmark{checkpoint, in};
  AnswerCount count{checkpoint.start().done,
                    checkpoint.start().done - std::min(checkpoint.start().done, checkpoint.bad_queries())};
  const Resumable resumable{job.searcher, checkpoint};
  Pace pace{batch_size, batch_size, checkpoint.interval_seconds(), resumable.saves_within_batches()};
  const auto read_batch = [&](std::size_t n) {
    const Timed timed{seconds.reading};
    queries[n % 3].values = std::exchange(queries[(n + 1) % 3].values, {});  // Searched, so free again.
    if (n >= 2) pace.record(queries[(n + 1) % 3].size(), std::exchange(search_seconds[(n + 1) % 3], 0));
    return in.next(pace.size(), queries[n % 3]);
  };
  const auto write_answers = [&](std::size_t n) {
    const Timed timed{seconds.writing};
    const Written written = write(queries[n % 3], in_writing);
    count.add(written);
    bookmark.add(queries[n % 3], written.first, written.count);
    if (!written.has_more) bookmark.mark();
    job.on_answered(written.count);
  };

  Stage writing;
  Stage searching;
  for (std::size_t n = 0; read_batch(n); ++n) {
    searching.start([&, n] {
      const Timed timed{search_seconds[n % 3]};
      search(queries[n % 3], [&](Answers& answers) {
        writing.wait();
        std::swap(answers, in_writing);
        writing.start([&, n] { write_answers(n); });
      });
    });
  }
  searching.wait();
  writing.wait();
  count.refuse_none(job);
  return seconds;
}

Written write_page(ResultWriter& out, const Queries& queries, const Results& page) {
  out.write(queries, page);
  Written written{page.first_query(), page.size() - (page.is_continued() ? 1 : 0), page.is_continued()};
  for (std::size_t i = 0; i < written.count; ++i)
    written.good += queries.error(written.first + i, page.error(i)).empty() ? 1 : 0;
  return written;
}

template <typename Writer>
JobSeconds finish(Writer& out, Checkpoint& checkpoint, JobSeconds seconds) {
  const Stopwatch stopwatch;
  checkpoint.finish([&] { out.finish(); });
  seconds.writing += stopwatch.seconds();
  return seconds;
}

}  // namespace

JobSeconds answer_on_arrival(const Job& job, QueryReader& in, ResultWriter& out) {
  JobSeconds seconds;
  AnswerCount count;
  const auto read = [&, limit = job.searcher.preferred_batch(1)] {
    const Timed timed{seconds.reading};
    return in.next_arrived(limit);
  };
  while (const Queries* queries = read()) {
    job.searcher.search_in_pages(queries->values, queries->rules, job.options, [&](const Results& page) {
      const Timed timed{seconds.writing};
      const Written written = write_page(out, *queries, page);
      count.add(written);
      job.on_answered(written.count);
    });
  }
  count.refuse_none(job);
  const Stopwatch stopwatch;
  out.finish();
  seconds.writing += stopwatch.seconds();
  return seconds;
}

JobSeconds answer_in_batches(const Job& job, QueryFeed& in, ResultWriter& out, Checkpoint& checkpoint) {
  const auto search = [&](const Queries& queries, const PageHandler& hand_on) {
    job.searcher.search_in_pages(queries.values, queries.rules, job.options, hand_on);
  };
  const auto write = [&](const Queries& queries, const Results& page) {
    return write_page(out, queries, page);
  };
  return finish(out, checkpoint,
                overlap<Results>(job, in, checkpoint, job.searcher.preferred_batch(1), search, write));
}

JobSeconds answer_in_batches(const Job& job, QueryFeed& in, DenseWriter& out, Checkpoint& checkpoint) {
  struct Matrix {
    std::vector<float> scores;
    std::vector<std::string> errors;
  };
  const std::uint64_t rows = job.searcher.corpus().rows();
  Matrix searched;
  const auto search = [&](const Queries& queries, const auto& hand_on) {
    searched.scores.resize(queries.size() * rows);
    searched.errors = job.searcher.score_all(queries.values, queries.rules, job.options, searched.scores);
    hand_on(searched);
  };
  const auto write = [&](const Queries& queries, const Matrix& matrix) {
    out.write(queries, matrix.scores, matrix.errors);
    return Written{.count = queries.size(),
                   .good = static_cast<std::size_t>(std::ranges::count(matrix.errors, ""))};
  };
  const std::size_t fitting = kDenseBytes / sizeof(float) / std::max<std::uint64_t>(rows, 1);
  const std::size_t batch_size = std::clamp<std::size_t>(fitting, 1, job.searcher.preferred_batch(1));
  return finish(out, checkpoint, overlap<Matrix>(job, in, checkpoint, batch_size, search, write));
}

}  // namespace hrxdb::jobs
