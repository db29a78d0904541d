// Writes records that are about rows of a corpus, such as pairs or votes, as one line of JSON or TSV each.
#pragma once

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/thread_pool.h"
#include "hrxdb/column.h"
#include "records/output/file_output.h"

namespace hrxdb {

// The JSON text that comes before a row's number, before its id and before its columns.
struct RowKeys {
  std::string_view row = R"({"row":)";
  std::string_view id = R"(,"id":)";
  std::string_view fields = R"(,"fields":)";
};

// Prints what a line says about one row.
class RowPrinter {
 public:
  // Throws if the corpus lacks a column that the options show.
  RowPrinter(const OutputOptions& options, const OutputContext& context);

  // Prints the row's number and, if it has one, its id.
  void print_name(std::string& out, std::uint64_t row, const RowKeys& keys = {}) const;
  // Prints the columns that `show` names, if any, as a JSON object.
  void print_fields(std::string& out, std::uint64_t row, const RowKeys& keys = {}) const;
  // Prints two cells: the row's number and its id. The number replaces the id only if the corpus has no ids
  // at all; otherwise it could be mistaken for another row's id.
  void print_tsv(std::string& out, std::uint64_t row) const;

 private:
  Corpus corpus_;
  std::uint64_t row_offset_;
  std::vector<Column> fields_;
};

// Printing a record can cost more than finding it on a GPU, so threads share the work.
template <typename Record>
class LineWriter final : public Sink<Record> {
 public:
  // Appends the line for one record, without its line ending.
  using Print = void (*)(std::string& out, const RowPrinter& rows, const Record& record);

  LineWriter(const OutputOptions& options, const OutputContext& context, Print print,
             std::size_t lines_per_task = 4096)
      : rows_{options, context},
        print_{print},
        lines_per_task_{lines_per_task},
        file_{context.opener.open(options.path, OutputFile::Content::kText, 0)},
        parallel_{context.threads} {}

  void write(std::span<const Record> records) override {
    while (!records.empty()) {
      const std::size_t count = std::min(records.size(), lines_per_task_ * texts_.size());
      parallel_.for_each_slice(count, lines_per_task_, [&](Slice slice, unsigned /*thread*/) {
        // Build the text in a local, because neighbouring strings share cache lines.
        std::string text = std::move(texts_[slice.begin / lines_per_task_]);
        for (const Record& record : records.subspan(slice.begin, slice.size())) {
          print_(text, rows_, record);
          text += '\n';
        }
        texts_[slice.begin / lines_per_task_] = std::move(text);
      });
      for (std::string& text : texts_) {
        file_->write(text);
        text.clear();
      }
      records = records.subspan(count);
    }
    file_->flush();
  }

  void finish() override { file_->commit(); }

 private:
  RowPrinter rows_;
  Print print_;
  std::size_t lines_per_task_;
  std::shared_ptr<OutputFile> file_;
  Parallel parallel_;
  std::vector<std::string> texts_{64};  // One for each task of a round.
};

}  // namespace hrxdb
