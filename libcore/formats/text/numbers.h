// Parses a vector that is written as text. NaN and infinity are accepted here, and refused by later checks.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/decimal.h"
#include "hrxdb/types.h"

namespace hrxdb {

// Appends the values of a vector in any of the ways that programs print one:
//
//   [1, 2]   {1,2}   (1, 2)   [1. 2.]   [[1 2]]   1,2   1 2   1,5; 2,5   1|2
//   [np.float32(1), np.float32(2)]   array([1., 2.], dtype=float32)   tensor([1., 2.])
//
// Returns what is wrong with it, worded to follow "row 7 ", or "".
[[nodiscard]] std::string parse_vector(std::string_view text, std::vector<float>& values);

// Like parse_vector(), for raw little-endian values. They are FP32 unless `dtype` is set.
[[nodiscard]] std::string parse_packed_vector(std::string_view bytes, std::optional<DType> dtype,
                                              std::vector<float>& values);

// Like parse_vector(), but the text may also be base64 of raw values.
[[nodiscard]] std::string parse_vector_text(std::string_view text, std::optional<DType> dtype,
                                            std::vector<float>& values);

// Whether the text is a valid vector in square brackets, which ordinary text is unlikely to be.
bool is_printed_vector(std::string_view text);
// Whether the text is a sparse vector as pgvector or Spark prints it: "{1:0.5,3:2}/5" or "(5,[0,2],[0.5,2])".
bool is_sparse_text(std::string_view text);
inline constexpr const char* kSparseProblem = "is a sparse vector, but only dense ones can be searched";

// Words a problem such as `has "abc" where value 3 should be`. `position` counts from 0.
std::string not_a_number(std::string_view found, std::size_t position);

}  // namespace hrxdb
