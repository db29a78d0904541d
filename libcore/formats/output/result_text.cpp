// Results as JSON Lines, TSV and TREC runs.
#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/output_file.h"
#include "base/thread_pool.h"
#include "formats/output/json_results.h"
#include "formats/output/result_sink.h"
#include "formats/printing.h"
#include "formats/resume/checkpoint.h"
#include "kernels/contract/exact_score.h"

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

void append_trec_cell(std::string& out, std::string_view id) {
  if (id.find_first_of(" \t\n\v\f\r") != std::string_view::npos) {
    throw data_error("the id " + excerpt(id) + " holds white space, which separates columns in trec output",
                     "use --format tsv or jsonl, which can hold any id");
  }
  out += id;
}

// Writes the id, or the number where there is none.
template <typename AppendCell>
void append_name(std::string& out, std::optional<std::string_view> id, std::uint64_t number,
                 AppendCell append_cell) {
  if (id && !id->empty()) {
    append_cell(out, *id);
  } else {
    append_integer(out, number);
  }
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
        pool_{options.threads} {}

  void write(std::span<const Answer> answers) override {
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
  void print(std::size_t task_count) {
    pool_.for_each(task_count, [&](std::size_t task, unsigned /*thread*/) {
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
      append_name(out += '\t', answer.id, answer.number, append_tsv_cell);
      append_integer(out += '\t', answer.earlier_hits + rank + 1);
      append_integer(out += '\t', hit.row + row_offset_);
      append_name(out += '\t', id_of(answer, rank), hit.row + row_offset_, append_tsv_cell);
      append_decimal(out += '\t', hit.score);
      out += '\n';
    }
  }

  void print_trec(std::string& out, const Piece& piece) const {
    const Answer& answer = *piece.answer;
    for (std::size_t rank = piece.begin; rank < piece.end; ++rank) {
      const Hit& hit = answer.hits[rank];
      append_name(out, answer.id, answer.number, append_trec_cell);
      append_name(out += " Q0 ", id_of(answer, rank), hit.row + row_offset_, append_trec_cell);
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
  bool lower_is_better_;
  std::uint64_t row_offset_;
  JsonResults json_;
  std::string trec_ending_;
  std::shared_ptr<OutputFile> file_;
  ThreadPool pool_;
  std::vector<Task> tasks_{kTasksPerWrite};
};

}  // namespace

std::unique_ptr<ResultSink> make_text_sink(ResultFormat format, const ResultOptions& options,
                                           const Corpus& corpus, const SearchOptions& search) {
  return std::make_unique<TextSink>(format, options, corpus, search);
}

}  // namespace hrxdb
