// The CPU kernels for the IVF-PQ codes of contract/product_code.h. Every instruction set gives the same bits.
#pragma once

#include <cstdint>
#include <string_view>

#include "kernels/contract/product_code.h"

namespace hrxdb::kernels::cpu {

// The kernels for one instruction set. A group is kListGroupRows rows.
struct ProductKernels {
  // The nearest of `count` codewords to each row of a group, and its squared distance, as FP32 sums them.
  // `columns` has a line for each of the `length` dimensions, and `codewords` a row for each codeword.
  void (*encode_group)(const float* columns, std::uint32_t length, const float* codewords,
                       std::uint32_t count, std::uint32_t* codes, float* distances);
  // Writes kCodewords entries for each subspace. `codebook` has a line of levels for each dimension.
  void (*make_table)(const float* query, double factor, const float* codebook, std::uint32_t dims,
                     std::uint32_t subspaces, std::int16_t* table);
  // Writes the estimate of each row of a group, and returns a bit for each that is not under the floor.
  std::uint64_t (*scan_group)(const std::uint8_t* codes, const float* terms, const std::int16_t* table,
                              std::uint32_t subspaces, float weight, float base, float floor,
                              float* estimates);
};

// `isa` is the name of an instruction set, as in Kernels::name.
const ProductKernels& product_kernels(std::string_view isa);

}  // namespace hrxdb::kernels::cpu
