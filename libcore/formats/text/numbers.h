// Vectors in text. NaN and infinity are left for the consumer of a row to refuse.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "formats/text/decimal.h"

namespace hrxdb {

// Appends the values of a vector in any of the ways that programs print one:
//
//   [1, 2]   {1,2}   (1, 2)   [1. 2.]   [[1 2]]   1,2   1 2   1,5; 2,5
//   [np.float32(1), np.float32(2)]   array([1., 2.], dtype=float32)   tensor([1., 2.])
//
// Returns what is wrong with it, worded to follow "row 7 ", or "".
[[nodiscard]] std::string parse_vector(std::string_view text, std::vector<float>& values);

// The same for base64 of little-endian FP32.
[[nodiscard]] std::string parse_base64_vector(std::string_view text, std::vector<float>& values);

// "has "abc" where value 3 should be", for a position that counts from 0.
std::string not_a_number(std::string_view found, std::size_t position);

}  // namespace hrxdb
