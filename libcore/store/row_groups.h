// The row groups of a corpus, which are the units in which Parquet and Arrow files are decoded, and a cursor
// that reads them without keeping them. Any other file counts as one group that is decoded already.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <vector>

#include "formats/tables/table_file.h"
#include "hrxdb/row_set.h"
#include "store/corpus_impl.h"

namespace hrxdb {

struct RowGroup {
  const Segment* segment = nullptr;
  std::size_t number = 0;  // In its file.
  RowRange rows;           // In the corpus.

  // Whether its rows can be read in place.
  [[nodiscard]] bool is_decoded() const;
  // About how much memory it takes to decode them.
  [[nodiscard]] std::uint64_t cursor_bytes() const;
};

// Throws if there is no such row.
RowGroup group_of(const Corpus::Impl& corpus, std::uint64_t row);
// The groups that have any of these rows, apart from those in `excluded`.
std::vector<RowGroup> row_groups(const Corpus::Impl& corpus, RowRange rows = {}, const RowSet& excluded = {});

// Whether every row of the range is in the set, as is true of an empty range.
bool contains_all(const RowSet& set, RowRange rows);

// How many threads may decode at once, if each takes `bytes_each` of memory. `threads` and `memory_bytes` are
// as in DeviceOptions.
unsigned decoding_threads(std::uint64_t bytes_each, unsigned threads, std::uint64_t memory_bytes);

// These decode groups in parallel and keep them, so that their rows can be read in place.
void decode(std::vector<RowGroup> groups, unsigned threads = 0, std::uint64_t memory_bytes = 0);
void decode_groups_of(const Corpus::Impl& corpus, std::span<const std::uint64_t> rows);

// Reads rows in rising order. It decodes only the groups that have any of them, and keeps none.
class RowCursor {
 public:
  explicit RowCursor(const Corpus::Impl& corpus) : corpus_{corpus} {}

  // Returns a block for each group that the range touches. The rows lie in place or in `buffer`, which must
  // have room for all of them in the type of the corpus.
  std::vector<RowBlock> read(RowRange rows, std::byte* buffer);
  // Like Corpus::gather.
  void gather(std::span<const std::uint64_t> rows, std::span<float> values);

 private:
  void seek(const RowGroup& group, std::uint64_t row);

  const Corpus::Impl& corpus_;
  std::unique_ptr<VectorCursor> cursor_;
  RowRange left_{0, 0};  // The rows that cursor_ has yet to read.
  std::vector<std::byte> buffer_;
};

}  // namespace hrxdb
