// An output of text, which is compressed if its name ends in ".gz" or ".zst".
#pragma once

#include <memory>
#include <string>
#include <string_view>

#include "io/compression.h"
#include "records/output/matrix_file.h"

namespace hrxdb {

class TextFile {
 public:
  TextFile(const std::string& path, const OutputOpener& opener)
      : compression_{compression_of(path)}, file_{opener.open(path, OutputFile::Content::kText, 0)} {}

  // Every text goes through encode(), which any thread may call, and then through write().
  void encode(std::string& text) const {
    if (!text.empty()) compress(compression_, text);
  }
  void write(std::string_view encoded) { file_->write(encoded); }
  // Does nothing if the file has content, as it has when a job resumes.
  void start_with(std::string text) {
    if (file_->size() > 0) return;
    compress(compression_, text);
    write(text);
  }
  void flush() { file_->flush(); }

  // The caller commits the file that is returned.
  OutputFile& finish() {
    start_with({});  // To gzip and zstd, a file without a frame is a damaged one.
    return *file_;
  }

 private:
  Compression compression_;
  std::shared_ptr<OutputFile> file_;
};

}  // namespace hrxdb
