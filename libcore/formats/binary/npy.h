// NumPy's .npy header, which the members of an .npz have too.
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

// Strings of one length, padded with zeros: "|S12" is bytes, and "<U12" is UTF-32.
struct NpyStringType {
  std::size_t characters = 0;
  ValueType character;

  static std::optional<NpyStringType> parse(std::string_view descr);

  [[nodiscard]] std::size_t item_bytes() const { return characters * character.bytes; }
  [[nodiscard]] std::string decode(std::string_view item) const;
};

struct NpyHeader {
  std::string descr;  // Such as "<f4"; "structured" for an array of records.
  bool fortran_order = false;
  std::vector<std::uint64_t> shape;

  // Consumes the header, and leaves the input at the first value.
  static NpyHeader read(Input& input);

  [[nodiscard]] bool is_pickle() const { return descr.find('O') != std::string::npos; }
  // Nothing unless the values are real numbers. NumPy has no BF16, and saves it as pairs of opaque bytes:
  // those count if `dtype` says so.
  [[nodiscard]] std::optional<ValueType> value_type(std::optional<DType> dtype = {}) const;
  // Throws unless they are.
  [[nodiscard]] ArrayLayout layout(const std::string& name, const ReadRequest& request) const;
};

}  // namespace hrxdb
