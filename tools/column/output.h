// Where the results of an operation go: one column, or a column of keys and one of results.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "io/output_file.h"
#include "kernels/contract/array.h"
#include "records/output/matrix_file.h"

namespace hrxdb::column {

// Lines of tab-separated numbers, or an .npy file. It is opened by the first write.
class NumberFile {
 public:
  // Throws if neither the format nor the path's suffix is one of the two.
  NumberFile(std::string path, const std::string& format);

  [[nodiscard]] bool is_text() const { return is_text_; }

  // All arrays are on the host. Only text takes keys, which go before the values.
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

class Output {
 public:
  // With a `keys_path`, keys go there. Without, they go beside the results in text, and nowhere otherwise.
  Output(const std::string& path, const std::string& keys_path, const std::string& format);

  NumberFile& results() { return results_; }
  void write(const kernels::Array& keys, const kernels::Array& results);
  void finish();

 private:
  NumberFile results_;
  std::optional<NumberFile> keys_;
};

}  // namespace hrxdb::column
