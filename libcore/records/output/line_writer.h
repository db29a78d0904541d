// Writes records that are about rows of a corpus, such as pairs or votes, as one line of JSON or TSV each.
#pragma once

#include <algorithm>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/thread_pool.h"
#include "records/output/row_printer.h"
#include "records/output/text_file.h"

namespace hrxdb {

template <typename Record>
struct LineStyle {
  // Appends the line for one record, without its line ending.
  void (*print)(std::string& out, const RowPrinter& rows, const Record& record);
  // Appends the rows that the line names.
  void (*list_rows)(std::vector<std::uint64_t>& out, const RowNumbers& numbers, const Record& record);
  std::string (*header)(const RowPrinter& rows) = nullptr;  // Null if there is to be none.
  std::size_t lines_per_task = 4096;
};

// Printing a record can cost more than finding it on a GPU, so threads share the work.
template <typename Record>
class LineWriter final : public Sink<Record> {
 public:
  LineWriter(const OutputOptions& options, const OutputContext& context, const LineStyle<Record>& style)
      : rows_{options.show, context},
        style_{style},
        file_{options.path, context.opener},
        parallel_{context.threads} {
    if (rows_.has_fields())
      style_.lines_per_task = std::min<std::size_t>(style.lines_per_task, 256);  // They may be long.
    if (style.header != nullptr) file_.start_with(style.header(rows_) + '\n');
  }

  void write(std::span<const Record> records) override {
    const std::size_t per_task = style_.lines_per_task;
    while (!records.empty()) {
      const std::size_t count = std::min(records.size(), per_task * texts_.size());
      if (rows_.needs_fetch()) fetch(records.first(count));
      parallel_.for_each_slice(count, per_task, [&](Slice slice, unsigned /*thread*/) {
        // Build the text in a local, because neighbouring strings share cache lines.
        std::string text = std::move(texts_[slice.begin / per_task]);
        for (const Record& record : records.subspan(slice.begin, slice.size())) {
          style_.print(text, rows_, record);
          text += '\n';
        }
        file_.encode(text);
        texts_[slice.begin / per_task] = std::move(text);
      });
      for (std::string& text : texts_) {
        file_.write(text);
        text.clear();
      }
      records = records.subspan(count);
    }
    file_.flush();
  }

  void finish() override { file_.finish().commit(); }

 private:
  void fetch(std::span<const Record> records) {
    std::vector<std::uint64_t> named;
    for (const Record& record : records) style_.list_rows(named, rows_.numbers(), record);
    rows_.fetch(std::move(named));
  }

  RowPrinter rows_;
  LineStyle<Record> style_;
  TextFile file_;
  Parallel parallel_;
  std::vector<std::string> texts_{64};  // One for each task of a round.
};

// One row's part of a Clustering.
struct LabelRecord {
  std::uint64_t row = 0;
  std::optional<std::uint32_t> label;  // A bad row has none.
  float score = 0;
};

std::unique_ptr<Sink<LabelRecord>> open_label_lines(const OutputOptions& options);

}  // namespace hrxdb
