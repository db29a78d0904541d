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

namespace hrxdb {

// The rows that have any of a list of ids.
struct IdMatches {
  std::vector<std::uint64_t> rows;   // Those of the first id, then those of the second, and so on.
  std::vector<std::size_t> unknown;  // The places in the list of the ids that no row has.
};

// One or more files of vectors, numbered as one table. Immutable; a copy shares the rows, on any thread.
// One that has been moved from can only be assigned to or destroyed, as with a Searcher or an Index.
class HRXDB_API Corpus {
 public:
  // Maps the files in place where their layout allows. A directory stands for the vector files in it.
  // While the corpus lives they may be removed or replaced by a rename, but not written to or cut short.
  static Corpus open(const std::vector<std::string>& paths, const ReadOptions& options = {});

  // Uses the caller's row-major values where they lie; only FP64 is copied, as FP32. They must stay valid
  // and unchanged until the last copy of the corpus is gone, at which point `owner` is released.
  static Corpus from_memory(const void* values, DType dtype, std::uint64_t rows, std::uint32_t dims,
                            std::shared_ptr<const void> owner = {});

  // The rows of all parts, in order, without copying them.
  static Corpus concatenate(std::span<const Corpus> parts);
  static Corpus concatenate(std::initializer_list<Corpus> parts) { return concatenate(std::span{parts}); }

  [[nodiscard]] std::uint64_t rows() const;
  [[nodiscard]] std::uint32_t dims() const;
  // The narrowest type that holds every row exactly.
  [[nodiscard]] DType dtype() const;
  // What messages call it: the first file's name.
  [[nodiscard]] const std::string& name() const;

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
