// Makes the sketch codes of rows and queries. Those of rows are the same on every CPU and with any number of
// threads.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "base/aligned_buffer.h"
#include "base/row_block.h"
#include "base/thread_pool.h"
#include "kernels/cpu/kernels.h"

namespace hrxdb::kernels::cpu {

// Where the sketch of some rows goes: a SketchRow for each, and codes_bytes() for their codes.
struct SketchOutput {
  Encoding encoding{};
  SketchRow* rows = nullptr;
  std::byte* codes = nullptr;
};

// Holds scratch memory, so each thread needs its own.
class SketchEncoder {
 public:
  // The axis is a unit vector. For a head it has the head's length, and there are as many directions.
  SketchEncoder(const Kernels& kernels, std::span<const float> axis, std::span<const float> directions = {});

  // Encodes rows [first, end) of the block, where `first` starts a group and `end` ends one, or the block.
  void encode_rows(const RowBlock& block, std::uint64_t first, std::uint64_t end, const SketchOutput& output);
  // Encodes one row in 8 bits, as sketch_dims() consecutive signed bytes.
  SketchRow encode_alone(const RowBlock& block, std::uint64_t index, std::int8_t* code);
  // Takes a padded query and its Σq², and writes Kernels::query_bytes() for its code.
  CodedQuery encode_query(Encoding sketch, Metric metric, const double* query, double squares,
                          std::int8_t* code);

 private:
  struct AxisSplit {
    double along;
    Rotated rest;
  };

  double read_row(const RowBlock& block, std::uint64_t index);
  void set_unit(std::size_t index, const double* values, double norm);
  void project_units(std::size_t count);
  AxisSplit split(const double* values, double norm);
  AxisSplit split_head(std::size_t index);
  SketchRow write_row_code(Encoding encoding, double norm, const AxisSplit& parts);
  void store_code(unsigned bits, std::byte* column) const;

  const Kernels& kernels_;
  std::span<const float> directions_;
  std::uint32_t dims_;    // Of a row.
  std::uint32_t length_;  // Of its code.
  AlignedBuffer<double> axis_;
  AlignedBuffer<double> signs_;
  AlignedBuffer<double> row_;
  AlignedBuffer<float> scratch_;
  AlignedBuffer<std::int8_t> code_;
  // For heads: some normalised vectors, and their products with the directions.
  AlignedBuffer<float> units_;
  AlignedBuffer<float> heads_;
};

// The whole block, on all threads.
void encode_rows(Parallel& parallel, const Kernels& kernels, const RowBlock& block,
                 std::span<const float> axis, const SketchOutput& output,
                 std::span<const float> directions = {});

}  // namespace hrxdb::kernels::cpu
