// Files of row numbers, one a line.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/line_reader.h"
#include "hrxdb/corpus.h"

namespace hrxdb::jobs {

class RowListReader {
 public:
  // "-" is stdin. An offset makes the corpus a shard that starts there; other shards' rows are passed over.
  RowListReader(const std::string& path, Corpus corpus, std::optional<std::uint64_t> row_offset = {});

  // The next row. Returns nothing at the end and, with Wait::kNo, if none has arrived.
  // Blank lines are skipped; any other line that is not a row of the corpus is an error.
  std::optional<std::uint64_t> next(Wait wait = Wait::kYes);

 private:
  [[nodiscard]] std::uint64_t parse(std::string_view text) const;

  LineReader lines_;
  Corpus corpus_;
  std::optional<std::uint64_t> row_offset_;
};

}  // namespace hrxdb::jobs
