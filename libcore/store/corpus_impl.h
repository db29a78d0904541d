// What a Corpus is made of, for the layers above.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/id_list.h"
#include "base/lazy.h"
#include "base/row_block.h"
#include "formats/reader.h"
#include "hrxdb/corpus.h"
#include "kernels/cpu/codes.h"

namespace hrxdb {

class IdFile;
class IdLookup;
struct StoredColumn;
struct StoredIdIndex;

// The rows of one file, or of one piece of the caller's memory.
struct Segment {
  RowBlock values;              // At least one row; never FP64.
  std::uint64_t first_row = 0;  // In the corpus.
  std::string name;
  std::shared_ptr<const void> owner;  // Keeps `values` and `ids` alive.
  IdView ids;                         // The file's own.
  // If set, it names the rows instead, from line first_id onwards.
  std::shared_ptr<const IdFile> id_file;
  std::uint64_t first_id = 0;
  kernels::cpu::SketchViews sketches;  // The file's own, kept alive with `values`.
  // The file's own too, and null if it has none. The index is of `ids`.
  std::shared_ptr<const StoredIdIndex> id_index;
  std::shared_ptr<const std::vector<StoredColumn>> columns;
  // Whether bad rows are allowed in it, or are known not to be there.
  bool are_bad_rows_settled = false;
  std::optional<std::uint64_t> stored_checksum;  // Of the values, if the file has one.

  // Empty if the row has none.
  [[nodiscard]] std::string_view id(std::uint64_t index) const;
  // Null if the file has no such column.
  [[nodiscard]] const StoredColumn* column(std::string_view column_name) const;
};

// Opening reads no mapped rows, so those may hold NaN or infinity whatever skip_bad says: the first scan
// finds them. The bad rows of a parsed file are either refused while it is opened or kept as NaN.
struct Corpus::Impl {
  std::vector<Segment> segments;
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;  // 0 only if there are no rows and no file stated a dimension.
  DType dtype = DType::kF16;
  std::string name;
  bool has_ids = false;
  bool skip_bad = false;
  WarningHandler warn;  // The handler that the corpus was opened with.
  FileFacts facts;
  Lazy<IdLookup> id_lookup;

  // Numbers the segment's rows after those so far. One without rows is dropped.
  void append(Segment segment);

  // A search knows one skip_bad for all rows. So where only some files allow bad rows, this refuses any in
  // the others.
  void refuse_unsettled_bad_rows() const;

  // The segments as back ends take them. A copy of the Corpus keeps them alive.
  [[nodiscard]] std::vector<RowBlock> blocks() const;
  // Of the ids as they are held, without their index.
  [[nodiscard]] std::uint64_t id_bytes() const;
  // Throws if there is no such row.
  [[nodiscard]] const Segment& segment_of(std::uint64_t row) const;
  // For messages: "docs.npy: row 7", or "b.npy: row 7 (row 1007 of the corpus)".
  [[nodiscard]] std::string place(std::uint64_t row) const;
  // For a row with NaN or infinity. `work` is what skipping would leave it out of.
  [[nodiscard]] Error bad_row_error(std::uint64_t row, std::string_view work = "the search") const;
  [[nodiscard]] std::string skipped_rows_warning(std::uint64_t count, std::uint64_t first_row) const;
};

}  // namespace hrxdb
