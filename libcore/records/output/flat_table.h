// Writes a job's records as a table with named, typed columns, in Parquet, Arrow or CSV.
//
// A record becomes lines of a few cells, such as a row number and a score. The ids and columns of the rows
// are fetched later, for many lines at once. A Parquet or Arrow file cannot be continued by a later run, and
// its columns must be known before its first line. So if the job can resume, or the columns depend on the
// lines, the lines wait in a scratch file, and the table is written at the end.
#pragma once

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <memory>
#include <string>
#include <vector>

#include "formats/type_inference.h"
#include "io/compression.h"
#include "records/output/headings.h"

namespace hrxdb {

struct JsonNode;

class FlatTable {
 public:
  FlatTable(TableFormat format, const std::string& path, Headings headings, const OutputContext& context);

  // A line has one value for each cell that the headings describe. A row is an integer; see row_cell().
  void add(std::initializer_list<Value> line);
  // Call this after the lines of some whole records.
  void flush();
  // The caller commits the file that is returned.
  OutputFile& finish();

 private:
  // What the lines have held in one cell.
  struct CellUse {
    bool is_used = false;
    std::vector<std::pair<std::string, TypeInference>> members;

    void add_members(const JsonNode& object);
  };

  void end_block();
  void for_each_staged(const std::function<void(std::span<const Value> cells)>& visit);
  void survey(std::span<const Value> cells);
  [[nodiscard]] std::vector<Heading> settled_headings() const;
  [[nodiscard]] std::unique_ptr<TableWriter> open_writer(std::span<const Heading> headings,
                                                         const WriteBytes& write) const;
  void start();
  void convert(std::span<const Value> cells);
  void send();

  TableFormat format_;
  Compression compression_;
  std::vector<Heading> headings_;
  std::size_t width_;  // The cells in a line.
  RowNumbers numbers_;
  Parallel parallel_;
  std::function<void()> check_cancelled_;
  std::vector<CellUse> uses_;

  OutputFile file_;
  std::shared_ptr<OutputFile> staged_;  // Null if lines go straight to the table.
  std::string block_;                   // The latest lines, packed.
  std::size_t block_lines_ = 0;
  std::size_t batch_lines_;  // How many lines to convert at once. It follows their size.
  std::string uncompressed_;
  std::unique_ptr<TableWriter> writer_;
};

inline Value row_cell(std::uint64_t row) { return static_cast<std::int64_t>(row); }
// NaN is null.
Value score_cell(float score);
// An empty text is null.
inline Value text_cell(std::string_view text) { return text.empty() ? Value{} : text; }
inline Value vector_cell(std::span<const float> values) {
  return std::string_view{reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

// A sink that writes a FlatTable.
template <typename Record>
class TableSink final : public Sink<Record> {
 public:
  using AddLines = std::function<void(FlatTable& table, const Record& record)>;

  TableSink(TableFormat format, const std::string& path, Headings headings, const OutputContext& context,
            AddLines add_lines)
      : table_{format, path, std::move(headings), context}, add_lines_{std::move(add_lines)} {}

  void write(std::span<const Record> records) override {
    for (const Record& record : records) add_lines_(table_, record);
    table_.flush();
  }
  void finish() override { table_.finish().commit(); }

 private:
  FlatTable table_;
  AddLines add_lines_;
};

}  // namespace hrxdb
