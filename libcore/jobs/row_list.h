// Lists of row numbers.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/list_file.h"
#include "hrxdb/corpus.h"

namespace hrxdb::jobs {

class RowListReader {
 public:
  // "-" is stdin. `row_offset` is what the list calls the corpus's row 0.
  RowListReader(const std::string& path, const Corpus& corpus, std::uint64_t row_offset);

  // The next row, in the corpus's own numbers. An earlier shard's wraps around, and so lies past the last
  // too. Returns nothing at the end and, with Wait::kNo, if none has arrived. Comments are skipped.
  std::optional<std::uint64_t> next(Wait wait = Wait::kYes);
  // Throws unless the corpus has the row that next() has just given.
  void expect_own(std::uint64_t row) const;

 private:
  ListReader lines_;
  std::uint64_t rows_;
  std::uint64_t row_offset_;
};

}  // namespace hrxdb::jobs
