// Parses the header of NumPy's .npy format, which the members of an .npz have too.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/binary/array_reader.h"
#include "io/input.h"

namespace hrxdb {

inline constexpr std::string_view kNpyMagic = "\x93NUMPY";

struct NpyHeader {
  std::string descr;  // Such as "<f4"; "structured" for an array of records.
  bool fortran_order = false;
  std::vector<std::uint64_t> shape;

  // Consumes the header, and leaves the input at the first value.
  static NpyHeader read(Input& input);

  [[nodiscard]] bool is_pickle() const { return descr.find('O') != std::string::npos; }
  // The size of one string, or 0 if the array does not hold strings. "|S12" is 12 bytes, and "<U12" is 12
  // characters of UTF-32. Both are padded with zeros.
  [[nodiscard]] std::size_t string_bytes() const;
  // Returns nothing unless the values are real numbers. NumPy saves BF16 as opaque pairs of bytes, which are
  // accepted if `dtype` is BF16.
  [[nodiscard]] std::optional<ValueType> value_type(std::optional<DType> dtype = {}) const;
  // Throws unless the array is a matrix of numbers.
  [[nodiscard]] ArrayLayout layout(const std::string& name, const ReadRequest& request) const;
};

// Reads the numbers, booleans or strings of an .npy file one at a time, in row-major order. With
// `must_be_column`, an array with several items per row is refused.
NextItem read_npy_items(std::shared_ptr<Input> input, bool must_be_column);

}  // namespace hrxdb
