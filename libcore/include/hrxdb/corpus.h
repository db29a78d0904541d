// The rows that are searched.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "hrxdb/error.h"
#include "hrxdb/export.h"
#include "hrxdb/types.h"

namespace hrxdb {

// How to read a file of vectors. The defaults suit any file that describes itself.
struct ReadOptions {
  std::string format;          // Overrides detection.
  std::uint32_t dims = 0;      // For headerless files.
  std::optional<DType> dtype;  // For headerless files.
  std::string vector_field;    // A key, column, tensor or data set; a number is a 1-based column.
  std::string id_field;
  std::string ids_path;             // One id a line, for all rows.
  bool skip_bad = false;            // Bad rows never match, instead of being an error.
  std::vector<std::string> ignore;  // Files that a directory does not stand for, such as the output.
  WarningHandler warn;
};

// The rows that have any of a list of ids.
struct IdMatches {
  std::vector<std::uint64_t> rows;   // Id by id.
  std::vector<std::size_t> unknown;  // The places in the list of the ids that no row has.
};

// One or more files of vectors, numbered as one table. Immutable; a copy shares the rows, on any thread.
class HRXDB_API Corpus {
 public:
  // Maps the files in place where their layout allows. A directory stands for the vector files in it.
  static Corpus open(const std::vector<std::string>& paths, const ReadOptions& options = {});

  // Searches the caller's row-major values without copying them. They must stay valid and unchanged
  // until the last copy of the corpus is gone, at which point `owner` is released. FP64 alone is copied, as
  // FP32.
  static Corpus from_memory(const void* values, DType dtype, std::uint64_t rows, std::uint32_t dims,
                            std::shared_ptr<const void> owner = {});

  // The rows of all parts, in order, without copying them.
  static Corpus concatenate(std::span<const Corpus> parts);

  [[nodiscard]] std::uint64_t rows() const;
  [[nodiscard]] std::uint32_t dims() const;
  // The narrowest type that holds every row exactly.
  [[nodiscard]] DType dtype() const;
  // What messages call it: the first file's name.
  [[nodiscard]] const std::string& name() const;

  [[nodiscard]] bool has_ids() const;
  // The row's id, if it has one. Valid while any copy of the corpus lives.
  [[nodiscard]] std::optional<std::string_view> id(std::uint64_t row) const;

  // An .hrx file holds an index of its ids. For other files the first of these calls builds one.
  // The earliest row with this id.
  [[nodiscard]] std::optional<std::uint64_t> row_of(std::string_view id) const;
  // Every row with this id, in order.
  [[nodiscard]] std::vector<std::uint64_t> rows_of(std::string_view id) const;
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
