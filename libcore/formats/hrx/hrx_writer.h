// Writes an .hrx file in one pass, in bounded memory.
//
//   hrx::Writer writer{path};
//   SpillBuffer& norms = writer.add_section("norms", hrx::Need::kSkippable);
//   for (each block of rows) {
//     writer.append(block);
//     norms.write(...);
//   }
//   writer.finish(dims, dtype);
//   writer.commit();
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <vector>

#include "base/row_block.h"
#include "formats/hrx/container_writer.h"

namespace hrxdb::hrx {

class Writer : public ContainerWriter {
 public:
  explicit Writer(const std::string& path);

  // The vectors go straight to the file, so no other section may be begun before the last of these calls.
  // All blocks have one type and dimension. A bad row is all NaN.
  void append(const RowBlock& rows);
  // Makes one row, a document, of the vectors appended since the last call. A bad one has none.
  void end_document() { document_ends_.push_back(rows_); }
  [[nodiscard]] bool has_documents() const { return !document_ends_.empty(); }
  // Removes each row whose flag in `dropped` is set, and closes the gaps.
  void drop(const std::vector<bool>& dropped, std::uint32_t dims, DType dtype);
  // Removes all rows and returns them, so that they can be appended again in another type.
  SpillBuffer take_rows(std::size_t row_bytes);

  [[nodiscard]] std::uint64_t rows() const { return has_documents() ? document_ends_.size() : rows_; }
  // Reads back vectors that have been appended. `offset` counts bytes from the first row.
  void read_vectors(std::uint64_t offset, std::span<std::byte> bytes) { read_first_section(offset, bytes); }

  // `dims` and `dtype` are passed here because the file may have no rows to take them from.
  Header finish(std::uint32_t dims, DType dtype);

 private:
  void drop_vectors(const std::vector<bool>& dropped, std::uint32_t dims, DType dtype);

  std::vector<std::uint64_t> document_ends_;
  std::uint64_t rows_ = 0;  // Those of the section of vectors.
  std::uint64_t bad_rows_ = 0;
};

}  // namespace hrxdb::hrx
