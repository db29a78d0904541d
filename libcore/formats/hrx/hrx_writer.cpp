// Appends rows to an .hrx file's vectors, counts the bad ones, and rewrites that section when
// rows are removed.
#include "formats/hrx/hrx_writer.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "formats/reader.h"

namespace hrxdb::hrx {

Writer::Writer(const std::string& path) : ContainerWriter{path, kCorpusFile} {
  begin_section(kVectors, Need::kRequired);
}

void Writer::append(const RowBlock& rows) {
  rows.for_each_run([&](const std::byte* data, std::size_t bytes) { write(data, bytes); });
  rows_ += rows.rows;
  RowBlock first_values = rows;
  first_values.dims = 1;
  for (std::size_t i = 0; i < rows.rows; ++i) {
    float value = 0;
    read_row(first_values, i, &value);
    if (std::isnan(value)) ++bad_rows_;
  }
}

SpillBuffer Writer::take_rows(std::size_t row_bytes) {
  SpillBuffer rows;
  std::vector<std::byte> buffer(kChunkBytes);
  while (rows.size() < rows_ * row_bytes) {
    const std::span part =
        std::span{buffer}.first(std::min<std::uint64_t>(buffer.size(), rows_ * row_bytes - rows.size()));
    read_vectors(rows.size(), part);
    rows.write(part.data(), part.size());
  }
  rows.finish();
  rewind_first_section();
  rows_ = bad_rows_ = 0;
  return rows;
}

void Writer::drop(const std::vector<bool>& dropped, std::uint32_t dims, DType dtype) {
  if (!has_documents()) return drop_vectors(dropped, dims, dtype);
  std::vector<bool> dropped_vectors;
  std::uint64_t kept = 0;
  for (std::size_t row = 0; const std::uint64_t end : std::exchange(document_ends_, {})) {
    if (!dropped[row]) document_ends_.push_back(kept += end - dropped_vectors.size());
    dropped_vectors.resize(end, dropped[row++]);
  }
  drop_vectors(dropped_vectors, dims, dtype);
}

Header Writer::finish(std::uint32_t dims, DType dtype) {
  if (has_documents()) write_section(kDocumentEnds, document_ends_);
  for (std::uint64_t begin = 0; const std::uint64_t end : document_ends_) {
    if (std::exchange(begin, end) == end) ++bad_rows_;
  }
  return ContainerWriter::finish(rows(), dims, dtype, bad_rows_);
}

// This works in place, because the write position never passes the read position.
void Writer::drop_vectors(const std::vector<bool>& dropped, std::uint32_t dims, DType dtype) {
  rewind_first_section();
  rows_ = bad_rows_ = 0;
  const std::size_t row_bytes = dims * value_bytes(dtype);
  std::vector<std::byte> buffer(kChunkBytes);
  for (std::uint64_t first = 0; first < dropped.size();) {
    const std::uint64_t count = std::min<std::uint64_t>(buffer.size() / row_bytes, dropped.size() - first);
    read_vectors(first * row_bytes, std::span{buffer}.first(count * row_bytes));
    for (std::uint64_t i = 0; i < count; ++i, ++first) {
      if (!dropped[first]) append({&buffer[i * row_bytes], 1, dims, dtype, row_bytes});
    }
  }
}

}  // namespace hrxdb::hrx
