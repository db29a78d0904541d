// The internals of a Corpus, a list of segments, for use by the rest of the library.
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
#include "io/file_stamp.h"
#include "kernels/cpu/codes.h"

namespace hrxdb {

class DecodedRows;
class IdFile;
class IdLookup;
class TableFile;
struct FileColumns;
struct InputFormat;
struct StoredIdIndex;

// The rows of one file, or of one piece of the caller's memory.
struct Segment {
  RowBlock values;              // At least one row; never FP64.
  std::uint64_t first_row = 0;  // In the corpus.
  std::string name;
  std::shared_ptr<const void> owner;  // Keeps `values` and `ids` alive.
  IdView ids;                         // The ids stored in the file itself.
  // If set, the ids come from this separate file instead, from line first_id on.
  std::shared_ptr<const IdFile> id_file;
  std::uint64_t first_id = 0;
  kernels::cpu::SketchViews sketches;             // Stored in the file, and kept alive with `values`.
  std::shared_ptr<const StoredIdIndex> id_index;  // The index of `ids`, if the file stores one.
  std::shared_ptr<const FileColumns> columns;     // Never null.
  // True if the segment may have bad rows (NaN or infinity), or is known to have none.
  bool are_bad_rows_settled = false;
  std::optional<std::uint64_t> stored_checksum;  // Of the values, if the file has one.
  const InputFormat* format = nullptr;           // Null for rows in memory.
  // For a Parquet or Arrow file: the file, the place that `values` point to, and its first group there.
  std::shared_ptr<const TableFile> table;
  std::shared_ptr<DecodedRows> decoded;
  std::size_t first_group = 0;
  // If the rows are documents, they are here, and `values` is only their shape. `owner` keeps them alive.
  // Those of a table are decoded when it is opened.
  DocumentBlock documents;

  [[nodiscard]] RowRange rows() const { return {first_row, first_row + values.rows}; }
  // The one vector of a plain row, or those of a document.
  [[nodiscard]] RowBlock vectors_of(std::uint64_t index) const {
    return documents.empty() ? values.slice(index, 1) : documents[index];
  }
  [[nodiscard]] bool has_ids() const { return id_file || !ids.empty() || table_id_field(); }
  // The field of `table` that has the ids, if they come from there.
  [[nodiscard]] std::optional<std::size_t> table_id_field() const;
  // The ids in the file itself. The first call for a table reads them all.
  [[nodiscard]] IdView own_ids() const;
  // The id of a row of this segment, or "" if it has none.
  [[nodiscard]] std::string_view id(std::uint64_t index) const;
};

// A file's path and its FileStamp from just before it was opened. A pipe has no stamp.
struct StampedFile {
  explicit StampedFile(const std::string& name) : path{name}, stamp{FileStamp::of(name)} {}

  std::string path;
  std::optional<FileStamp> stamp;
};

// What one call of Corpus::open read, so that a checkpoint can tell whether a later run has the same corpus.
struct CorpusOrigin {
  std::vector<StampedFile> files;  // Empty for rows in memory.
  std::vector<StampedFile> ids;
  ReadOptions options;
  std::vector<std::string> paths;  // As they were given, so some may be directories.
  std::uint64_t copied_rows = 0;   // If the corpus is a copy of some of the rows, a hash of their numbers.
  std::vector<StampedFile> lengths;
};

// Opening reads no mapped rows, so those may hold NaN or infinity whatever skip_bad says: the first scan
// finds them. The bad rows of a parsed file are either refused while it is opened or kept as NaN, and those
// of a table when they are decoded.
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
  std::vector<CorpusOrigin> origins;
  bool has_tables = false;
  bool has_documents = false;
  // If it was opened with a prefix, which is then `dims`: the width of its first file. Otherwise 0.
  std::uint32_t whole_dims = 0;
  Lazy<IdLookup> id_lookup;

  static Corpus share(std::shared_ptr<const Impl> impl) { return Corpus{std::move(impl)}; }

  // Numbers the segment's rows after those so far. One without rows is dropped.
  void append(Segment segment);

  // A search applies one skip_bad setting to all rows. So if only some of the files allow bad rows, this
  // reads the other files and throws if they have any.
  void refuse_unsettled_bad_rows() const;

  // Throws if the rows are documents. `work` completes "... takes only rows of one vector".
  void refuse_documents(std::string_view work = "this job") const;

  // The segments as back ends take them, after decoding any tables. A copy of the Corpus keeps them alive.
  [[nodiscard]] std::vector<RowBlock> blocks() const;
  // The size of the ids, not counting their index.
  [[nodiscard]] std::uint64_t id_bytes() const;
  // Throws if there is no such row.
  [[nodiscard]] const Segment& segment_of(std::uint64_t row) const;
  // For messages: "docs.npy: row 7", or "b.npy: row 7 (row 1007 of the corpus)".
  [[nodiscard]] std::string place(std::uint64_t row) const;
  // The error for a row with NaN or infinity. `work` completes the hint "leaves such rows out of ...".
  [[nodiscard]] Error bad_row_error(std::uint64_t row, std::string_view work = "the search") const;
  [[nodiscard]] std::string skipped_rows_warning(std::uint64_t count, std::uint64_t first_row) const;
};

}  // namespace hrxdb
