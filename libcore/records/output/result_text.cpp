// Results as JSON Lines, TSV and TREC runs.
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "io/output_file.h"
#include "jobs/resume/checkpoint.h"
#include "kernels/contract/exact_score.h"
#include "records/output/json_results.h"
#include "records/output/result_sink.h"

namespace hrxdb {
namespace {

// Printing a hit costs more than finding it on a GPU, so threads share the work, a task at a time.
constexpr std::size_t kHitsPerTask = 8192;
constexpr std::size_t kTasksPerWrite = 64;

// Hits [begin, end) of one answer. A long list is cut up so that its text is never held whole.
struct Piece {
  const Answer* answer = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct Task {
  std::vector<Piece> pieces;
  std::string text;
};

// Where an id is missing, a number stands in for it only if it cannot be taken for another's id.
Error mixed_names(const char* what) {
  return data_error(
      fmt::format("only some {} have an id, and the number of one without could be taken for another's id",
                  what),
      "give them all one, or use `format` jsonl");
}

void append_trec_cell(std::string& out, std::string_view id) {
  if (id.empty()) throw mixed_names("rows");
  if (id.find_first_of(" \t\n\v\f\r") != std::string_view::npos) {
    throw data_error("the id " + excerpt(id) + " holds white space, which separates columns in trec output",
                     "use `format` tsv or jsonl, which can hold any id");
  }
  out += id;
}

class TextSink final : public ResultSink {
 public:
  TextSink(ResultFormat format, const ResultOptions& options, const Corpus& corpus,
           const SearchOptions& search)
      : format_{format},
        corpus_{corpus},
        has_ids_{corpus.has_ids()},
        lower_is_better_{kernels::lower_is_better(search.metric)},
        row_offset_{options.row_offset},
        json_{options, corpus, search},
        trec_ending_{" " + options.run_name + "\n"},
        file_{open_output(options.checkpoint, options.path, OutputFile::Content::kText)},
        parallel_{options.threads} {}

  void write(std::span<const Answer> answers) override {
    if (format_ != ResultFormat::kJsonl) see_names(answers);
    std::size_t task = 0;
    std::size_t room = kHitsPerTask;
    for (const Answer& answer : answers) {
      std::size_t begin = 0;
      do {
        const std::size_t end = std::min(answer.hits.size(), begin + room);
        tasks_[task].pieces.push_back({&answer, begin, end});
        room -= std::max<std::size_t>(end - begin, 1);
        begin = end;
        if (room > 0) continue;
        room = kHitsPerTask;
        if (++task == tasks_.size()) print(std::exchange(task, 0));
      } while (begin < answer.hits.size());
    }
    print(task + 1);
    file_->flush();
  }

  void finish() override { file_->commit(); }

 private:
  // Nothing says beforehand which queries have ids, or whether the rows of merged results do.
  void see_names(std::span<const Answer> answers) {
    const bool had_ids = has_ids_;
    bool has_hits = false;
    for (const Answer& answer : answers) {
      if (answer.hits.empty()) continue;
      has_hits = true;
      const std::string_view id = answer.id ? *answer.id : std::string_view{};
      has_unnamed_query_ = has_unnamed_query_ || id.empty();
      has_numeric_query_id_ = has_numeric_query_id_ || parse_count(id);
      for (std::size_t i = 0; answer.hit_labels != nullptr && i < answer.hits.size(); ++i)
        has_ids_ = has_ids_ || id_of(answer, i);
    }
    if (has_unnamed_query_ && has_numeric_query_id_) throw mixed_names("queries");
    if (has_ids_ && !had_ids && has_printed_hits_) throw mixed_names("rows");
    has_printed_hits_ = has_printed_hits_ || has_hits;
  }

  template <typename AppendCell>
  static void append_query_name(std::string& out, const Answer& answer, AppendCell append_cell) {
    answer.id && !answer.id->empty() ? append_cell(out, *answer.id) : append_integer(out, answer.number);
  }

  template <typename AppendCell>
  void append_row_name(std::string& out, const Answer& answer, std::size_t rank,
                       AppendCell append_cell) const {
    has_ids_ ? append_cell(out, id_of(answer, rank).value_or(""))
             : append_integer(out, answer.hits[rank].row + row_offset_);
  }

  void print(std::size_t task_count) {
    parallel_.for_each(task_count, [&](std::size_t task, unsigned /*thread*/) {
      // Neighbouring tasks share cache lines, so the text is built out of place.
      std::string text = std::move(tasks_[task].text);
      text.clear();
      for (const Piece& piece : tasks_[task].pieces) {
        if (format_ == ResultFormat::kJsonl) json_.print(text, *piece.answer, piece.begin, piece.end);
        if (format_ == ResultFormat::kTsv) print_tsv(text, piece);
        if (format_ == ResultFormat::kTrec) print_trec(text, piece);
      }
      tasks_[task].text = std::move(text);
    });
    for (Task& task : std::span{tasks_}.first(task_count)) {
      file_->write(task.text);
      task.pieces.clear();
    }
  }

  void print_tsv(std::string& out, const Piece& piece) const {
    const Answer& answer = *piece.answer;
    for (std::size_t rank = piece.begin; rank < piece.end; ++rank) {
      const Hit& hit = answer.hits[rank];
      append_integer(out, answer.number);
      append_query_name(out += '\t', answer, append_tsv_cell);
      append_integer(out += '\t', answer.earlier_hits + rank + 1);
      append_integer(out += '\t', hit.row + row_offset_);
      append_row_name(out += '\t', answer, rank, append_tsv_cell);
      append_decimal(out += '\t', hit.score);
      out += '\n';
    }
  }

  void print_trec(std::string& out, const Piece& piece) const {
    const Answer& answer = *piece.answer;
    for (std::size_t rank = piece.begin; rank < piece.end; ++rank) {
      const Hit& hit = answer.hits[rank];
      append_query_name(out, answer, append_trec_cell);
      append_row_name(out += " Q0 ", answer, rank, append_trec_cell);
      append_integer(out += ' ', answer.earlier_hits + rank + 1);
      append_decimal(out += ' ', lower_is_better_ ? 0 - hit.score : hit.score);  // Negation could give -0.
      out += trec_ending_;
    }
  }

  [[nodiscard]] std::optional<std::string_view> id_of(const Answer& answer, std::size_t index) const {
    if (answer.hit_labels != nullptr) return answer.hit_labels->ids[index];
    return has_ids_ ? corpus_.id(answer.hits[index].row) : std::nullopt;
  }

  ResultFormat format_;
  Corpus corpus_;
  bool has_ids_;
  bool has_printed_hits_ = false;
  bool has_unnamed_query_ = false;
  bool has_numeric_query_id_ = false;
  bool lower_is_better_;
  std::uint64_t row_offset_;
  JsonResults json_;
  std::string trec_ending_;
  std::shared_ptr<OutputFile> file_;
  Parallel parallel_;
  std::vector<Task> tasks_{kTasksPerWrite};
};

}  // namespace

std::unique_ptr<ResultSink> make_text_sink(ResultFormat format, const ResultOptions& options,
                                           const Corpus& corpus, const SearchOptions& search) {
  return std::make_unique<TextSink>(format, options, corpus, search);
}

}  // namespace hrxdb
