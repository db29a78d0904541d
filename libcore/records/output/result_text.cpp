// Writes answers as JSON Lines, as TSV or as a TREC run.
#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "base/thread_pool.h"
#include "formats/text/json_tree.h"
#include "kernels/contract/exact_score.h"
#include "records/output/answer_output.h"
#include "records/output/json_results.h"
#include "records/output/text_file.h"
#include "records/queries/queries.h"
#include "records/results/labelled_hits.h"

namespace hrxdb {
namespace {

// Printing a hit costs more than finding it on a GPU, so threads share the work, a task at a time.
constexpr std::size_t kHitsPerTask = 8192;
constexpr std::size_t kHitsWithColumnsPerTask = 512;  // A column may hold long texts.
constexpr std::size_t kTasksPerWrite = 64;

// Hits [begin, end) of one answer. A long list is split, so that its whole text is never in memory.
struct HitRange {
  const Answer* answer = nullptr;
  std::size_t begin = 0;
  std::size_t end = 0;
};

struct PrintTask {
  std::vector<HitRange> pieces;
  std::string text;
};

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

class TextWriter final : public Sink<Answer> {
 public:
  TextWriter(ResultFormat format, const OutputOptions& options, const OutputContext& context)
      : format_{format},
        has_ids_{context.corpus.has_ids()},
        needs_header_{options.has_header},
        lower_is_better_{kernels::lower_is_better(context.search.metric)},
        warn_{context.warn},
        rows_{options.show, context},
        json_{rows_, options, context},
        trec_ending_{" " + options.run_name + "\n"},
        file_{options.path, context.opener},
        parallel_{context.threads} {}

  void write(std::span<const Answer> answers) override {
    if (format_ != ResultFormat::kJsonl) check_names(answers);
    if (format_ == ResultFormat::kTsv) start_tsv(answers);
    const std::size_t task_hits = rows_.has_fields() ? kHitsWithColumnsPerTask : kHitsPerTask;
    std::size_t task = 0;
    std::size_t room = task_hits;
    for (const Answer& answer : answers) {
      std::size_t begin = 0;
      do {
        const std::size_t end = std::min(answer.hits.size(), begin + room);
        tasks_[task].pieces.push_back({&answer, begin, end});
        room -= std::max<std::size_t>(end - begin, 1);
        begin = end;
        if (room > 0) continue;
        room = task_hits;
        if (++task == tasks_.size()) print(std::exchange(task, 0));
      } while (begin < answer.hits.size());
    }
    print(task + 1);
    file_.flush();
  }

  void finish() override {
    write_header();
    file_.finish().commit();
  }

 private:
  // The first query that has columns of its own settles which ones TSV has.
  void start_tsv(std::span<const Answer> answers) {
    const auto first =
        std::ranges::find_if(answers, [](const Answer& answer) { return !answer.hits.empty(); });
    if (first == answers.end() || std::exchange(has_started_, true)) return;
    if (const JsonNode* fields = first->query_fields.empty() ? nullptr : parse_briefly(first->query_fields)) {
      for (const JsonNode& field : *fields) query_columns_.emplace_back(field.key);
    }
    write_header();
  }

  void write_header() {
    if (!std::exchange(needs_header_, false)) return;
    std::string header = "query\tquery_id\trank\trow\tid\tscore";
    rows_.print_tsv_headings(header);
    for (const std::string& name : query_columns_) append_tsv_cell(header += "\tquery_", name);
    file_.start_with(header + '\n');
  }

  void fetch(std::span<const PrintTask> tasks) {
    std::vector<std::uint64_t> named;
    for (const PrintTask& task : tasks) {
      for (const auto& [answer, begin, end] : task.pieces) {
        for (const Hit& hit : answer->hits.subspan(begin, end - begin)) named.push_back(hit.row);
        for (const Hit& hit : answer->scored) named.push_back(hit.row);
      }
    }
    rows_.fetch(std::move(named));
  }

  // TSV and TREC print a query's or row's number if it has no id. Throws if that could be mistaken for
  // another's id. It is not known in advance which queries or merged rows have ids, so each batch is checked.
  void check_names(std::span<const Answer> answers) {
    const bool had_ids = has_ids_;
    bool has_hits = false;
    for (const Answer& answer : answers) {
      warn_of_scored_rows(answer, warn_);
      if (answer.hits.empty()) continue;
      has_hits = true;
      const std::string_view id = answer.query_id ? *answer.query_id : std::string_view{};
      has_unnamed_query_ = has_unnamed_query_ || id.empty();
      has_numeric_query_id_ = has_numeric_query_id_ || parse_count(id);
      has_ids_ = has_ids_ || (answer.hit_labels != nullptr && !answer.hit_labels->ids.empty());
    }
    if (has_unnamed_query_ && has_numeric_query_id_) throw mixed_names("queries");
    if (has_ids_ && !had_ids && has_printed_hits_) throw mixed_names("rows");
    has_printed_hits_ = has_printed_hits_ || has_hits;
  }

  template <typename AppendCell>
  static void append_query_name(std::string& out, const Answer& answer, AppendCell append_cell) {
    answer.query_id && !answer.query_id->empty() ? append_cell(out, *answer.query_id)
                                                 : append_integer(out, answer.query);
  }

  template <typename AppendCell>
  void append_row_name(std::string& out, const Answer& answer, std::size_t rank,
                       AppendCell append_cell) const {
    has_ids_ ? append_cell(out, id_of(answer, rank))
             : append_integer(out, rows_.numbers().of(answer.hits[rank].row));
  }

  // If hits are grouped, the groups are the documents.
  void append_document(std::string& out, const Answer& answer, std::size_t rank) const {
    std::string group;
    if (const auto& column = rows_.group()) {
      append_value(group, (*column)[answer.hits[rank].row]);
    } else if (answer.hit_labels != nullptr && !answer.hit_labels->groups[rank].empty()) {
      group = answer.hit_labels->group_name(rank);
    } else {
      return append_row_name(out, answer, rank, append_trec_cell);
    }
    if (group.empty()) {
      throw data_error(fmt::format("row {} has no group, which trec output needs as the document's name",
                                   rows_.numbers().of(answer.hits[rank].row)),
                       "leave such rows out with `where`");
    }
    append_trec_cell(out, group);
  }

  [[nodiscard]] std::string query_cells(const Answer& answer) const {
    const JsonNode* fields = answer.query_fields.empty() ? nullptr : parse_briefly(answer.query_fields);
    std::string cells;
    std::string room;
    for (const std::string& name : query_columns_) {
      append_tsv_cell(cells += '\t', datum_of(fields != nullptr ? fields->member(name) : nullptr, room).text);
    }
    return cells;
  }

  void print(std::size_t task_count) {
    if (rows_.needs_fetch()) fetch(std::span{tasks_}.first(task_count));
    parallel_.for_each(task_count, [&](std::size_t task, unsigned /*thread*/) {
      // Build the text in a local, because neighbouring tasks share cache lines.
      std::string text = std::move(tasks_[task].text);
      text.clear();
      for (const HitRange& piece : tasks_[task].pieces) {
        if (format_ == ResultFormat::kJsonl) json_.print(text, *piece.answer, piece.begin, piece.end);
        if (format_ == ResultFormat::kTsv) print_tsv(text, piece);
        if (format_ == ResultFormat::kTrec) print_trec(text, piece);
      }
      file_.encode(text);
      tasks_[task].text = std::move(text);
    });
    for (PrintTask& task : std::span{tasks_}.first(task_count)) {
      file_.write(task.text);
      task.pieces.clear();
    }
  }

  void print_tsv(std::string& out, const HitRange& piece) const {
    const Answer& answer = *piece.answer;
    const std::string ending = query_cells(answer) + '\n';
    for (std::size_t rank = piece.begin; rank < piece.end; ++rank) {
      const Hit& hit = answer.hits[rank];
      append_integer(out, answer.query);
      append_query_name(out += '\t', answer, append_tsv_cell);
      append_integer(out += '\t', answer.earlier_hits + rank + 1);
      append_integer(out += '\t', rows_.numbers().of(hit.row));
      append_row_name(out += '\t', answer, rank, append_tsv_cell);
      append_decimal(out += '\t', hit.score);
      rows_.print_tsv_fields(out, hit.row);
      out += ending;
    }
  }

  void print_trec(std::string& out, const HitRange& piece) const {
    const Answer& answer = *piece.answer;
    for (std::size_t rank = piece.begin; rank < piece.end; ++rank) {
      const Hit& hit = answer.hits[rank];
      append_query_name(out, answer, append_trec_cell);
      append_document(out += " Q0 ", answer, rank);
      append_integer(out += ' ', answer.earlier_hits + rank + 1);
      append_decimal(out += ' ', lower_is_better_ ? 0 - hit.score : hit.score);  // Negation could give -0.
      out += trec_ending_;
    }
  }

  [[nodiscard]] std::string_view id_of(const Answer& answer, std::size_t index) const {
    return answer.hit_labels != nullptr ? answer.hit_labels->ids[index] : rows_.id(answer.hits[index].row);
  }

  ResultFormat format_;
  bool has_ids_;
  bool needs_header_;
  bool has_started_ = false;
  bool has_printed_hits_ = false;
  bool has_unnamed_query_ = false;
  bool has_numeric_query_id_ = false;
  bool lower_is_better_;
  WarningHandler warn_;
  RowPrinter rows_;
  JsonResults json_;
  std::vector<std::string> query_columns_;
  std::string trec_ending_;
  TextFile file_;
  Parallel parallel_;
  std::vector<PrintTask> tasks_{kTasksPerWrite};
};

}  // namespace

std::unique_ptr<Sink<Answer>> make_text_writer(ResultFormat format, const OutputOptions& options,
                                               const OutputContext& context) {
  return std::make_unique<TextWriter>(format, options, context);
}

}  // namespace hrxdb
