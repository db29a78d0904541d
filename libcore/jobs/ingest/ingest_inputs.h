// The files that ingest reads, and what it must know of them beforehand: which rows pass its filter, and
// which columns "*" stands for. For that it opens them as a corpus first, so that a filter means what it does
// in a search.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/row_block.h"
#include "formats/id_file.h"
#include "formats/reader.h"
#include "hrxdb/ingest.h"
#include "io/input.h"

namespace hrxdb {

class IngestInputs {
 public:
  IngestInputs(const std::vector<std::string>& paths, const std::string& output,
               const IngestOptions& options);

  // Looks at the rows and columns, if the options need that.
  void survey(const IngestOptions& options);
  [[nodiscard]] std::unique_ptr<Input> open(const std::string& path);

  std::vector<std::string> files;
  std::shared_ptr<const IdFile> ids;

  // These are set by survey().
  bool is_filtered = false;  // If so, `left_out` includes the rows of IngestOptions::excluded_row_paths.
  RowSet left_out;
  std::vector<RowBlock> shapes;  // With a filter, the shape of each file.
  std::vector<std::string> column_names;
  // With a file of lengths, the documents of each file, or nothing for a file without rows.
  std::vector<std::optional<MappedRows>> documents;

 private:
  bool is_read_twice_ = false;
  std::map<std::string, std::shared_ptr<const MappedFile>> saved_pipes_;
};

}  // namespace hrxdb
