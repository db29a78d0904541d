// The rows that are searched.
#pragma once

#include <cstddef>
#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hrxdb/error.h"
#include "hrxdb/export.h"
#include "hrxdb/read_options.h"
#include "hrxdb/types.h"

struct ArrowArrayStream;  // Of Arrow's C stream interface.

namespace hrxdb {

// The rows that have any of a list of ids.
struct IdMatches {
  std::vector<std::uint64_t> rows;   // Those of the first id, then those of the second, and so on.
  std::vector<std::size_t> unknown;  // The places in the list of the ids that no row has.
};

// A column for rows in memory. Its values must all have one type, apart from nulls.
struct MemoryColumn {
  std::string name;
  std::span<const Value> values;  // One for each row.
};

// Rows in the caller's memory. The ids and the columns are copied. The values are used in place, unless they
// are FP64 or those of a row are not adjacent.
struct MemoryRows {
  const void* values = nullptr;  // The first value of the first row, at any alignment.
  DType dtype = DType::kF32;
  std::uint64_t rows = 0;
  std::uint32_t dims = 0;  // For a prefix of each row, give fewer, and the whole row's `row_stride`.
  // The bytes from one row to the next, and from one value to the next. By default there are no gaps.
  std::optional<std::int64_t> row_stride;
  std::optional<std::int64_t> value_stride;
  std::span<const std::string_view> ids;  // Empty, or one for each row. An empty id is none.
  std::vector<MemoryColumn> columns;
  bool skip_bad = false;              // As in ReadOptions.
  std::shared_ptr<const void> owner;  // Released when the values are no longer needed.
  // Either of these makes documents for Metric::kMaxSim. `rows` then counts their vectors, while `ids` and
  // `columns` have an item for each document.
  std::span<const std::uint32_t> lengths;  // How many vectors each document has. They are copied.
  // For a 3-D array: each has this many, less its trailing vectors of zeros.
  std::uint32_t padded_length = 0;
};

// One or more files of vectors, numbered as one table. Immutable; a copy shares the rows, on any thread.
// One that has been moved from can only be assigned to or destroyed, as with a Searcher or an Index.
class HRXDB_API Corpus {
 public:
  // Maps the files in place where their layout allows. Of a Parquet or Arrow file it reads only the
  // description, and the rest when that is needed. A directory stands for the vector files in it.
  // While the corpus lives they may be removed or replaced by a rename, but not written to or cut short.
  static Corpus open(const std::vector<std::string>& paths, const ReadOptions& options = {});

  // Uses the caller's row-major values where they lie; only FP64 is copied, as FP32. They must stay valid
  // and unchanged until the last copy of the corpus is gone, at which point `owner` is released.
  static Corpus from_memory(const void* values, DType dtype, std::uint64_t rows, std::uint32_t dims,
                            std::shared_ptr<const void> owner = {});
  // The same for rows that have strides, ids or columns.
  static Corpus from_memory(const MemoryRows& rows);

  // Reads a table to its end and releases the stream. The table is copied to a temporary file, and is then
  // treated like any Arrow file.
  static Corpus from_arrow(ArrowArrayStream& stream, const ReadOptions& options = {});

  // The rows of all parts, in order, without copying them.
  static Corpus concatenate(std::span<const Corpus> parts);
  static Corpus concatenate(std::initializer_list<Corpus> parts) { return concatenate(std::span{parts}); }

  [[nodiscard]] std::uint64_t rows() const;
  [[nodiscard]] std::uint32_t dims() const;
  // The narrowest type that holds every row exactly.
  [[nodiscard]] DType dtype() const;
  // What messages call it: the first file's name.
  [[nodiscard]] const std::string& name() const;

  // Whether its rows are documents of one or more vectors. Only search() and score_all() take those, as jobs
  // or through a Searcher.
  [[nodiscard]] bool has_documents() const;
  // The values of a row's vectors, one vector after another. A document that `skip_bad` let pass may have
  // none.
  [[nodiscard]] std::vector<float> vectors_of(std::uint64_t row) const;

  // The metric that its files name, as an HDF5 file or a Faiss index may. Throws if that is not one of ours.
  // For documents it is kMaxSim.
  [[nodiscard]] std::optional<Metric> metric() const;

  [[nodiscard]] bool has_ids() const;
  // The row's id, if it has one. Valid while any copy of the corpus lives.
  [[nodiscard]] std::optional<std::string_view> id(std::uint64_t row) const;

  // These three look ids up in an index. An .hrx file holds one; for other files the first call builds it.
  //
  // The earliest row with this id.
  [[nodiscard]] std::optional<std::uint64_t> row_of(std::string_view id) const;
  // Every row with this id, in order.
  [[nodiscard]] std::vector<std::uint64_t> rows_of(std::string_view id) const;
  // The same for many ids.
  [[nodiscard]] IdMatches match(std::span<const std::string_view> ids) const;

  // Writes the values of the named rows, in order, to `values`, which holds rows.size() * dims().
  void gather(std::span<const std::uint64_t> rows, std::span<float> values) const;

  // For the library's own layers.
  struct Impl;
  [[nodiscard]] const Impl& impl() const { return *impl_; }

 private:
  explicit Corpus(std::shared_ptr<const Impl> impl) : impl_{std::move(impl)} {}

  std::shared_ptr<const Impl> impl_;
};

}  // namespace hrxdb
