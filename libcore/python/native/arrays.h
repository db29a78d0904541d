// Arrays on their way in, by the buffer protocol or DLPack, and on their way out, as NumPy's.
#pragma once

#include <nanobind/ndarray.h>

#include <cstdint>
#include <initializer_list>
#include <memory>
#include <optional>
#include <utility>
#include <vector>

#include "hrxdb/corpus.h"
#include "python/native/errors.h"

namespace hrxdb::python {

using AnyArray = nb::ndarray<nb::ro>;

// Returns nothing for a type that the library lacks.
std::optional<DType> dtype_of(const AnyArray& array);

// The rows of a matrix on the host, which they keep alive. What the library cannot read where it lies, such
// as a list or an array of wide integers, is converted first. `role` names the argument in errors.
MemoryRows rows_of(nb::handle matrix, const char* role);

// Narrows the rows to their first `prefix` values, unless that is 0.
void cut_to_prefix(MemoryRows& rows, std::uint32_t prefix, const char* role);

// The array takes over the values.
template <typename Number, typename Stored>
nb::object to_numpy(std::vector<Stored> values, std::initializer_list<std::size_t> shape) {
  static_assert(sizeof(Number) == sizeof(Stored));
  auto kept = std::make_unique<std::vector<Stored>>(std::move(values));
  kept->reserve(1);  // NumPy takes no null pointer.
  Stored* const data = kept->data();
  const nb::capsule owner{kept.release(),
                          [](void* vector) noexcept { delete static_cast<std::vector<Stored>*>(vector); }};
  const nb::object array =
      nb::ndarray<nb::numpy, Number>{reinterpret_cast<Number*>(data), shape, owner}.cast();
  // It would be NumPy's longlong, which has the size of its int64 but is another type.
  return std::is_same_v<Number, std::int64_t> ? array.attr("view")("l") : array;
}

template <typename Number, typename Stored>
nb::object to_numpy(std::vector<Stored> values) {
  const std::size_t size = values.size();
  return to_numpy<Number>(std::move(values), {size});
}

}  // namespace hrxdb::python
