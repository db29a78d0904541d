// Rows or queries as plain numbers, and seeded ways to make them.
#pragma once

#include <cstddef>
#include <cstdint>
#include <random>
#include <span>
#include <vector>

#include "hrxdb/types.h"

namespace fixture {

struct Matrix {
  std::uint32_t dims = 0;
  std::vector<float> values;

  [[nodiscard]] std::size_t rows() const { return values.size() / dims; }
  [[nodiscard]] std::span<float> row(std::size_t index) { return {&values[index * dims], dims}; }
  [[nodiscard]] std::span<const float> row(std::size_t index) const { return {&values[index * dims], dims}; }
  [[nodiscard]] std::span<const float> first(std::size_t count) const {
    return {values.data(), count * dims};
  }

  void set_row(std::size_t index, std::span<const float> from);
  void fill_row(std::size_t index, float value);
  void append(const Matrix& other);
};

// The same numbers with every standard library, which the standard's distributions do not promise.
class Random {
 public:
  explicit Random(std::uint64_t seed) : engine_{seed} {}

  std::uint64_t below(std::uint64_t limit) { return engine_() % limit; }
  // Bell-shaped around 0, with a deviation of about 1.
  float normal();

  template <typename T>
  T pick(const std::vector<T>& choices) {
    return choices[below(choices.size())];
  }

 private:
  std::mt19937_64 engine_;
};

// A value that the type holds exactly, close to the given one. Too large a value becomes the largest.
float representable(float value, hrxdb::DType dtype);

Matrix constant(std::size_t rows, std::uint32_t dims, float value);
// Values that the type holds exactly; for the 8-bit types, spread over their whole range.
Matrix random_rows(std::size_t rows, std::uint32_t dims, std::uint64_t seed,
                   hrxdb::DType dtype = hrxdb::DType::kF16);
// FP16 rows that lie, as real embeddings do, near a space of few dimensions. That space is the same for every
// seed.
Matrix structured_rows(std::size_t rows, std::uint32_t dims, std::uint64_t seed);

// Copies of one random FP16 row, each with a value or two moved by about a unit in its last place.
Matrix near_duplicates(std::size_t rows, std::uint32_t dims, std::uint64_t seed);
// Rows that strain an error bound, one kind after another: a single huge value, tiny and huge norms,
// a large common offset, subnormals, terms that cancel, and values of every size at once.
Matrix hostile_rows(std::size_t rows, std::uint32_t dims, std::uint64_t seed, hrxdb::DType dtype);

}  // namespace fixture
