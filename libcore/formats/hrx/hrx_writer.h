// Writes an .hrx file in one pass, in bounded memory.
//
//   hrx::Writer writer{path};
//   Spool& norms = writer.add_section("norms", hrx::Need::kSkippable);
//   for (each block of rows) {
//     writer.append(block, ids);
//     norms.write(...);
//   }
//   writer.commit(dims, dtype, bad_rows);
#pragma once

#include <cstdint>
#include <span>
#include <string>

#include "base/id_list.h"
#include "base/row_block.h"
#include "base/spool.h"
#include "formats/hrx/container_writer.h"

namespace hrxdb::hrx {

class Writer : public ContainerWriter {
 public:
  explicit Writer(const std::string& path);

  // The vectors go straight to the file, so no other section may be begun before the last of these calls.
  // All blocks have one type and dimension.
  void append(const RowBlock& rows, IdView ids = {});

  [[nodiscard]] std::uint64_t rows() const { return rows_; }
  // Reads some of them back, from this many bytes after their start.
  void read_vectors(std::uint64_t offset, std::span<std::byte> bytes) { read_first_section(offset, bytes); }

  // The shape is given here as there may be no rows.
  Header commit(std::uint32_t dims, DType dtype, std::uint64_t bad_rows) {
    return ContainerWriter::commit(rows_, dims, dtype, bad_rows);
  }

 private:
  void append_ids(IdView ids, std::uint64_t count);

  std::uint64_t rows_ = 0;
  Spool* id_ends_ = nullptr;  // Null until a row has an id.
  Spool* id_bytes_ = nullptr;
};

}  // namespace hrxdb::hrx
