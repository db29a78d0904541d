// Prints the columns of a query that QueryInput::show names, as a JSON object.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "formats/partition_keys.h"
#include "formats/reader.h"
#include "formats/text/json_layout.h"
#include "records/output/row_printer.h"

namespace hrxdb {

// One serves all the files of a job's queries. Each method gives "" if nothing is to be shown.
class QueryFields {
 public:
  explicit QueryFields(const std::vector<std::string>& show);

  // Call this before a file is opened. It asks for the columns.
  void begin_file(const std::string& path, ReadRequest& request);
  // Call this instead if the queries are rows of a corpus.
  void begin_rows(const Corpus& corpus);
  [[nodiscard]] bool is_wanted() const { return !show_.empty(); }

  [[nodiscard]] std::string of_record(const JsonPlace& place);
  // One for each row.
  [[nodiscard]] std::vector<std::string> of_chunk(const RowChunk& chunk);
  [[nodiscard]] std::string of_row(std::uint64_t row);

  // Throws if there have been queries, but none of them has had one of the columns. `name` is for the
  // message.
  void expect_all_seen(const std::string& name) const;

 private:
  using Fields = std::vector<std::pair<std::string, Datum>>;

  [[nodiscard]] std::string print(Fields fields);

  std::vector<std::string> show_;
  std::vector<std::string> names_;  // Those of show_ besides "*".
  bool shows_all_;
  std::vector<PartitionKey> keys_;
  std::size_t first_kept_ = 0;  // Where names_ start among the kept fields.
  std::optional<RowPrinter> rows_;
  std::map<std::string, ColumnType> text_types_;  // For CSV and folder names, going by the first values.

  std::optional<std::vector<std::string>> unseen_;  // Unset until there has been a query.
  std::vector<std::string> first_keys_;             // Those of the first JSON record, for a hint.
};

}  // namespace hrxdb
