// Writes answers as a table with a line for each hit.
#include <fmt/core.h>

#include "records/output/answer_output.h"
#include "records/output/flat_table.h"
#include "records/results/labelled_hits.h"

namespace hrxdb {
namespace {

// Merged hits have no corpus, so their ids and columns come in cells of their own.
Headings describe(const OutputOptions& options, const OutputContext& context) {
  Headings headings{options.show, context};
  headings.add({"query", CellType::kInteger});
  headings.add({"query_id"}, Presence::kIfUsed);
  headings.add({"rank", CellType::kInteger});

  const std::size_t hit = headings.add_row("row", "id");
  headings.add({"id"}, Presence::kIfUsed);
  headings.add({"score", CellType::kScore});
  if (!context.group_by.empty()) headings.add_column(hit, "group", context.group_by);
  headings.add_members("");
  headings.add_shown(hit);
  headings.add_members("");

  const std::size_t scored = headings.add_row("scored_row", "scored_id", Presence::kIfUsed);
  headings.add({"scored_id"}, Presence::kIfUsed);
  headings.add({"scored_score", CellType::kScore}, Presence::kIfUsed);
  headings.add_shown(scored, "scored_", Presence::kIfUsed);
  headings.add_members("scored_");

  headings.add_members("query_");
  return headings;
}

void add_lines(FlatTable& table, const Answer& answer) {
  static const LabelledHits no_labels;
  const LabelledHits& labels = answer.hit_labels != nullptr ? *answer.hit_labels : no_labels;
  const LabelledHits& scored_labels = answer.scored_labels != nullptr ? *answer.scored_labels : no_labels;
  const Value scored_row = answer.scored.empty() ? Value{} : row_cell(answer.scored[0].row);
  const Value scored_score = answer.scored.empty() ? Value{} : score_cell(answer.scored[0].score);
  for (std::size_t i = 0; i < answer.hits.size(); ++i) {
    const std::string group =
        labels.groups[i].empty() ? "" : fmt::format(R"({{"group":{}}})", labels.groups[i]);
    table.add({row_cell(answer.query), text_cell(answer.query_id.value_or("")),
               row_cell(answer.earlier_hits + i + 1), row_cell(answer.hits[i].row), text_cell(labels.ids[i]),
               score_cell(answer.hits[i].score), text_cell(group), text_cell(labels.fields[i]), scored_row,
               text_cell(scored_labels.ids[0]), scored_score, text_cell(scored_labels.fields[0]),
               text_cell(answer.query_fields)});
  }
}

}  // namespace

std::unique_ptr<Sink<Answer>> make_table_writer(TableFormat format, const OutputOptions& options,
                                                const OutputContext& context) {
  const auto add = [warn = context.warn](FlatTable& table, const Answer& answer) mutable {
    if (answer.scored.size() > 1 && warn) {
      std::exchange(warn, {})(
          fmt::format("query {} has {} rows to score, but a table shows only the first; jsonl shows them all",
                      answer.query, answer.scored.size()));
    }
    add_lines(table, answer);
  };
  return std::make_unique<TableSink<Answer>>(format, options.path, describe(options, context), context, add);
}

}  // namespace hrxdb
