// The rules for combining several input files into one table: a common type, dimension and metadata. Opening
// a corpus and ingesting both use them.
#pragma once

#include <fmt/core.h>

#include <cstdint>
#include <string>
#include <utility>

#include "base/errors.h"
#include "formats/reader.h"
#include "store/prefix.h"

namespace hrxdb {

// The narrowest type that holds the values of both. FP16 and BF16 each hold every 8-bit integer, but not each
// other.
inline DType common_type(DType a, DType b) {
  if (a == b) return a;
  if (value_bytes(a) > value_bytes(b)) std::swap(a, b);
  if (value_bytes(a) > 1) return DType::kF32;
  return value_bytes(b) > 1 ? b : DType::kF16;
}

// Merges one file's metadata into `all`. The first file that states a fact wins, except that different
// metrics are joined as "a and b", which Corpus::metric() later refuses.
inline void merge_facts(FileFacts& all, const FileFacts& file) {
  if (all.value_names.empty()) all.value_names = file.value_names;
  if (!all.id_field) all.id_field = file.id_field;
  if (all.metric.find(file.metric) == std::string::npos)
    all.metric += (all.metric.empty() ? "" : " and ") + file.metric;
}

// Checks that all files have the same dimension. The first file that has one sets it. With a prefix, that is
// the dimension, and the files need only be as wide.
class CommonDims {
 public:
  explicit CommonDims(const ReadOptions& options = {}) : given_{options.dims}, prefix_{options.prefix} {}

  // Checks a file's rows and returns the part of them that counts. If they are all bad, they have no
  // dimension, and get() has that of the earlier files.
  RowBlock admit(RowBlock values, const std::string& name) {
    if (given_ != 0 && values.dims != 0 && values.dims != given_) {
      throw data_error(fmt::format("{}: rows have {} values, but `dims` is {}", name, values.dims, given_),
                       "`dims` describes headerless files; `prefix` shortens rows");
    }
    if (prefix_ != 0 && whole_dims_ == 0) whole_dims_ = values.dims;
    return admit_narrowed(first_values(values, prefix_, name), name);
  }

  // The same for rows that come from a corpus, and so have been cut to the prefix already.
  RowBlock admit_narrowed(const RowBlock& values, const std::string& name) {
    if (dims_ == 0) {
      dims_ = values.dims;
      source_ = name;
    }
    if (values.dims != 0 && values.dims != dims_) {
      throw data_error(
          fmt::format("{}: rows have {} values, but those of {} have {}", name, values.dims, source_, dims_),
          "the files of one corpus must come from one model");
    }
    if (values.rows != 0 && dims_ == 0) throw data_error(name + ": every row is bad");
    return values;
  }

  // The request for reading the next file. With skip_bad it states the dimension, so that a row of the wrong
  // length is skipped even if it is the file's first. With a prefix, each file has a width of its own.
  [[nodiscard]] ReadRequest request(ReadOptions options, const FileFacts& earlier) const {
    if (options.skip_bad && options.dims == 0 && prefix_ == 0) options.dims = dims_;
    return {.options = std::move(options), .earlier = earlier};
  }

  [[nodiscard]] std::uint32_t get() const { return dims_; }
  // See Corpus::Impl::whole_dims.
  [[nodiscard]] std::uint32_t whole_dims() const { return whole_dims_; }

 private:
  std::uint32_t given_;
  std::uint32_t prefix_;
  std::uint32_t whole_dims_ = 0;
  std::uint32_t dims_ = 0;
  std::string source_;
};

// The hint for when the numbers of ids and rows differ. The usual cause is a headerless file that was read
// with the wrong shape.
inline std::string id_count_hint(const ReadOptions& options) {
  return options.dims != 0 ? "check `dims` and `dtype`: for a headerless file they set the number of rows"
                           : "";
}

}  // namespace hrxdb
