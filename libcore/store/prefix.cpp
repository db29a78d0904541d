// Narrows blocks of rows, and the rows that come out of a table.
#include "store/prefix.h"

#include <fmt/core.h>

#include <algorithm>
#include <vector>

#include "base/errors.h"
#include "base/text.h"
#include "formats/tables/table_file.h"

namespace hrxdb {
namespace {

class PrefixCursor final : public VectorCursor {
 public:
  PrefixCursor(std::unique_ptr<VectorCursor> whole, const RowBlock& shape, std::uint32_t dims)
      : whole_{std::move(whole)},
        whole_bytes_{shape.row_bytes()},
        kept_bytes_{dims * value_bytes(shape.dtype)},
        chunk_(kChunkBytes) {}

  void read(std::uint64_t rows, std::byte* out) override {
    while (rows > 0) {
      const std::uint64_t count = std::min(rows, chunk_.size() / whole_bytes_);
      whole_->read(count, chunk_.data());
      for (std::uint64_t i = 0; i < count; ++i)
        out = std::copy_n(&chunk_[i * whole_bytes_], kept_bytes_, out);
      rows -= count;
    }
  }

 private:
  std::unique_ptr<VectorCursor> whole_;
  std::size_t whole_bytes_;
  std::size_t kept_bytes_;
  std::vector<std::byte> chunk_;
};

}  // namespace

RowBlock first_values(RowBlock rows, std::uint32_t prefix, const std::string& name) {
  if (prefix == 0 || rows.dims == 0) return rows;
  if (rows.dims < prefix) {
    throw data_error(
        fmt::format("{}: rows have {}, but `prefix` is {}", name, counted(rows.dims, "value"), prefix),
        "a prefix cannot be longer than the rows");
  }
  rows.dims = prefix;
  return rows;
}

std::unique_ptr<VectorCursor> read_first_values(const TableFile& table, std::size_t group,
                                                std::uint32_t dims) {
  if (dims == table.shape.dims) return table.read_vectors(group);
  return std::make_unique<PrefixCursor>(table.read_vectors(group), table.shape, dims);
}

}  // namespace hrxdb
