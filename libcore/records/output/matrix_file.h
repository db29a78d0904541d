// Writes a binary matrix, such as an .npy or .fvecs file, whose height is not known until the end.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "io/output_file.h"

namespace hrxdb {

// How a job opens its output files. A job with checkpoints replaces `open` with one that keeps unfinished
// files for a later run.
struct OutputOpener {
  // `header_bytes` is the size of a header that is rewritten when the file is finished.
  std::function<std::shared_ptr<OutputFile>(const std::string& path, OutputFile::Content content,
                                            std::uint64_t header_bytes)>
      open = [](const std::string& path, OutputFile::Content content, std::uint64_t /*header_bytes*/) {
        return std::make_shared<OutputFile>(path, content);
      };
  std::uint64_t done = 0;     // When resuming, how many queries or rows the files already hold.
  bool is_resumable = false;  // Whether a later run may continue the files.
};

enum class MatrixLayout : std::uint8_t {
  kNpy,
  kNpyColumn,  // An array of one dimension, with a value for each row.
  kVecs,       // Each row opens with its length, as in .fvecs and .ivecs.
  kBin,        // The file opens with its height and width, as in .fbin and .ibin.
  kRaw,
};

template <typename Value>
void write_fillers(OutputFile& file, std::uint64_t count, Value filler) {
  for (std::uint64_t i = 0; i < count; ++i) file.write(&filler, sizeof filler);
}

class MatrixFile {
 public:
  // `descr` is NumPy's name for the values' type, such as "<f4".
  MatrixFile(const std::string& path, MatrixLayout layout, std::string_view descr, std::uint64_t columns,
             const OutputOpener& opener = {});

  // Adds a row that starts with `values` and is filled up with `filler`.
  template <typename Value>
  void add_row(std::span<const Value> values, Value filler = {}) {
    add_piece(values, 0);
    add_fillers(columns_ - values.size(), filler);
  }
  // Adds a row in steps: add_piece() for each part of it, of which only the last may be empty, and then
  // add_fillers().
  template <typename Value>
  void add_piece(std::span<const Value> values, std::uint64_t first_column) {
    if (first_column == 0) start_row();
    file_->write(values.data(), values.size_bytes());
  }
  template <typename Value>
  void add_fillers(std::uint64_t count, Value filler) {
    write_fillers(*file_, count, filler);
  }

  // Adds whole rows at once, to an .npy or raw file.
  void add_rows(const void* values, std::uint64_t rows, std::size_t value_bytes) {
    rows_ += rows;
    file_->write(values, rows * columns_ * value_bytes);
  }

  // Completes the header. The caller commits the file that is returned.
  OutputFile& finish();

 private:
  void start_row();
  [[nodiscard]] std::string header() const;

  MatrixLayout layout_;
  std::string descr_;
  std::uint64_t columns_;
  std::uint64_t rows_ = 0;
  std::shared_ptr<OutputFile> file_;
};

}  // namespace hrxdb
