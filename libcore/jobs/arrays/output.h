// Writes the results of an array operation: one column, or a column of keys and one of results.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "io/output_file.h"
#include "kernels/contract/array.h"
#include "records/output/matrix_file.h"

namespace hrxdb::arrays {

// Lines of tab-separated numbers, or an .npy file. It is opened by the first write.
class NumberFile {
 public:
  // Throws unless `format`, or else the path's suffix, means tsv or npy.
  NumberFile(std::string path, const std::string& format);

  [[nodiscard]] bool is_text() const { return is_text_; }

  // The arrays must be on the host. Only text output takes `keys`, which it prints before the values.
  void write_column(const kernels::Array& values, const std::optional<kernels::Array>& keys = {});
  void write_flags(const kernels::Array& mask, std::uint64_t size);
  void write_rows(const kernels::Array& matrix, std::uint32_t width);

  // Sync all files of a job before committing any.
  void sync() { file().sync(); }
  void commit() { file().commit(); }

 private:
  OutputFile& text();
  OutputFile& file() { return npy_ ? npy_->finish() : text(); }

  std::string path_;
  bool is_text_;
  std::optional<OutputFile> text_;
  std::optional<MatrixFile> npy_;
};

class ArrayOutput {
 public:
  // Keys go to `keys_path` if it is given. Otherwise text output prints them beside the results, and .npy
  // output drops them.
  ArrayOutput(const std::string& path, const std::string& keys_path, const std::string& format);

  NumberFile& results() { return results_; }
  void write(const kernels::Array& keys, const kernels::Array& results);
  void finish();

 private:
  NumberFile results_;
  std::optional<NumberFile> keys_;
};

}  // namespace hrxdb::arrays
