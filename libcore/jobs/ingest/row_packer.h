// Turns the rows that ingest reads into the rows that it stores, and refuses those that would suffer.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "formats/reader.h"

namespace hrxdb {

class RowPacker {
 public:
  // `stored` is FP16, FP32, or another type that holds the values of every chunk exactly.
  RowPacker(DType stored, std::uint32_t dims, bool normalize);

  // The rows are valid as long as the chunk, and until the next call. Skipped ones are all NaN.
  RowBlock pack(const Chunk& chunk, const std::string& name, bool skip_bad);

  [[nodiscard]] DType stored() const { return stored_; }
  // The furthest that rounding has moved a row, as a share of its length.
  [[nodiscard]] double max_error() const { return max_error_; }

 private:
  enum class Fault : std::uint8_t { kNone, kNotFinite, kOverflow, kUnderflow };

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
