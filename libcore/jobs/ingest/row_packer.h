// Converts the rows that ingest reads to the type that it stores, and refuses rows that FP16 would distort.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

class RowPacker {
 public:
  // `stored` is FP16, FP32, or another type that holds the values of every chunk exactly.
  RowPacker(DType stored, std::uint32_t dims, bool normalize);

  // The result is valid until the next call, and no longer than the chunk. Skipped rows are filled with NaN.
  RowBlock pack(const RowChunk& chunk, const std::string& name, bool skip_bad);
  // The same for one of a chunk's documents, of which the first `dims` values count. A skipped one is
  // emptied.
  RowBlock pack_document(const RowChunk& chunk, std::size_t index, const std::string& name, bool skip_bad);

  [[nodiscard]] DType stored() const { return stored_; }
  // The largest rounding error of any row so far, relative to the row's length.
  [[nodiscard]] double max_error() const { return max_error_; }

 private:
  enum class Fault : std::uint8_t { kNone, kNotFinite, kOverflow, kUnderflow };

  RowBlock pack(const RowBlock& source, const std::function<void(std::size_t, Fault)>& on_fault);
  static Error rounding_error(const std::string& place, Fault fault);
  Fault pack_row(const RowBlock& source, std::size_t index, std::byte* destination);
  Fault round(const std::byte* values, std::uint16_t* halves);

  DType stored_;
  std::uint32_t dims_;
  bool normalize_;
  double max_error_ = 0;
  std::vector<float> row_;
  std::vector<std::uint16_t> packed_;
};

}  // namespace hrxdb
