#include "records/output/graph_writer.h"

#include <algorithm>
#include <string_view>
#include <utility>

#include "base/printing.h"
#include "jobs/resume/checkpoint.h"
#include "records/output/json_results.h"
#include "records/output/line_formats.h"

namespace hrxdb {
namespace {

constexpr std::size_t kLinesPerTask = 4096;
constexpr std::size_t kTasksPerWrite = 64;

}  // namespace

// What comes before each part of a row in a JSON line.
struct GraphWriter::Keys {
  std::string_view row;
  std::string_view id;
  std::string_view fields;
};

void check_graph_options(const ResultOptions& options) { chooses_tsv(options); }

GraphWriter::GraphWriter(const ResultOptions& options, Corpus corpus, GraphLines lines)
    : corpus_{std::move(corpus)},
      lines_{lines},
      is_tsv_{chooses_tsv(options)},
      row_offset_{options.row_offset},
      file_{open_output(options.checkpoint, options.path, OutputFile::Content::kText)},
      parallel_{options.threads},
      texts_(kTasksPerWrite) {
  fields_ = columns_named(corpus_, options.shown_columns);
}

void GraphWriter::write(std::span<const RowPair> pairs) {
  while (!pairs.empty()) {
    const std::size_t count = std::min(pairs.size(), kLinesPerTask * kTasksPerWrite);
    const std::size_t tasks = (count + kLinesPerTask - 1) / kLinesPerTask;
    parallel_.for_each(tasks, [&](std::size_t task, unsigned /*thread*/) {
      // Neighbouring strings share cache lines, so the text is built out of place.
      std::string text = std::move(texts_[task]);
      text.clear();
      for (std::size_t i = task * kLinesPerTask; i < std::min(count, (task + 1) * kLinesPerTask); ++i) {
        is_tsv_ ? print_tsv(text, pairs[i]) : print_jsonl(text, pairs[i]);
      }
      texts_[task] = std::move(text);
    });
    for (const std::string& text : std::span{texts_}.first(tasks)) file_->write(text);
    pairs = pairs.subspan(count);
  }
  file_->flush();
}

void GraphWriter::print_jsonl(std::string& out, const RowPair& pair) const {
  static constexpr Keys kA{R"({"a":)", R"(,"a_id":)", R"(,"a_fields":)"};
  static constexpr Keys kB{R"(,"b":)", R"(,"b_id":)", R"(,"b_fields":)"};
  static constexpr Keys kRow{R"({"row":)", R"(,"id":)", R"(,"fields":)"};
  static constexpr Keys kTwin{R"(,"keep":false,"twin":)", R"(,"twin_id":)", R"(,"twin_fields":)"};
  static constexpr Keys kComponent{R"(,"component":)", R"(,"component_id":)", R"(,"component_fields":)"};

  print_json_row(out, lines_ == GraphLines::kPairs ? kA : kRow, pair.a);
  if (lines_ == GraphLines::kComponents) {
    print_json_row(out, kComponent, pair.b);
  } else if (pair.b == kNoTwin) {
    out += R"(,"keep":true)";
  } else {
    print_json_row(out, lines_ == GraphLines::kPairs ? kB : kTwin, pair.b);
    append_decimal(out += R"(,"score":)", pair.score);
  }
  out += "}\n";
}

void GraphWriter::print_tsv(std::string& out, const RowPair& pair) const {
  append_tsv_row(out, corpus_, pair.a, row_offset_);
  if (pair.b == kNoTwin) {
    out += "\ttrue\t\t\t";
  } else {
    out += lines_ == GraphLines::kDuplicates ? "\tfalse\t" : "\t";
    append_tsv_row(out, corpus_, pair.b, row_offset_);
    if (lines_ != GraphLines::kComponents) append_decimal(out += '\t', pair.score);
  }
  out += '\n';
}

void GraphWriter::print_json_row(std::string& out, const Keys& keys, std::uint64_t row) const {
  append_integer(out += keys.row, row + row_offset_);
  if (const auto id = corpus_.id(row)) append_json_string(out += keys.id, *id);
  if (!fields_.empty()) append_json_fields(out += keys.fields, fields_, row);
}

}  // namespace hrxdb
