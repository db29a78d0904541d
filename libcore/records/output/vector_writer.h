// Writes rows of a corpus: what hrxdb-gather prints.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "hrxdb/column.h"
#include "hrxdb/corpus.h"

namespace hrxdb {

struct VectorOptions {
  std::string path = "-";  // "-" is stdout.
  std::string format;      // One of vector_formats(). If empty, the path's suffix decides, or else jsonl.
  // The narrowest type that holds the values exactly, which npy and raw keep. If absent, the corpus's.
  std::optional<DType> dtype;
  std::vector<Column> shown;     // Only jsonl has room for them.
  std::uint64_t row_offset = 0;  // Added to every row number.
};

std::vector<std::string> vector_formats();

// A file appears only in finish(). Text on stdout or a pipe is flushed after each write().
class VectorWriter {
 public:
  VectorWriter(const VectorOptions& options, const Corpus& corpus);
  VectorWriter(const VectorWriter&) = delete;
  VectorWriter& operator=(const VectorWriter&) = delete;
  ~VectorWriter();

  // `values` holds corpus.dims() values for each of `rows`, as Corpus::gather writes them.
  void write(std::span<const std::uint64_t> rows, std::span<const float> values);
  void finish();

 private:
  class Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace hrxdb
