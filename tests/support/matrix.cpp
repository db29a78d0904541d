#include "support/matrix.h"

#include <algorithm>
#include <cmath>

namespace fixture {
namespace {

using hrxdb::DType;

// Of a floating-point type: finite values are under 2^max_exponent and multiples of 2^min_exponent.
struct Format {
  int precision;
  int min_exponent;
  int max_exponent;
};

Format format_of(DType dtype) {
  if (dtype == DType::kF16) return {11, -24, 16};
  if (dtype == DType::kBF16) return {8, -133, 128};
  return {24, -149, 128};
}

bool is_integer(DType dtype) { return dtype == DType::kU8 || dtype == DType::kI8; }

}  // namespace

void Matrix::set_row(std::size_t index, std::span<const float> from) {
  std::copy(from.begin(), from.end(), row(index).begin());
}

void Matrix::fill_row(std::size_t index, float value) { std::fill_n(row(index).begin(), dims, value); }

void Matrix::append(const Matrix& other) {
  values.insert(values.end(), other.values.begin(), other.values.end());
}

float Random::normal() {
  const std::uint64_t bits = engine_();
  const std::uint64_t sum = (bits & 0x1FFFFF) + (bits >> 21 & 0x1FFFFF) + (bits >> 42 & 0x1FFFFF);
  return static_cast<float>(static_cast<double>(sum) * 0x1p-20 - 3);
}

float representable(float value, DType dtype) {
  if (dtype == DType::kU8) return std::clamp(std::round(value), 0.0F, 255.0F) + 0.0F;  // Never -0.
  if (dtype == DType::kI8) return std::clamp(std::round(value), -128.0F, 127.0F) + 0.0F;
  const Format format = format_of(dtype);
  const double largest = std::ldexp(1 - std::ldexp(1.0, -format.precision), format.max_exponent);
  const double clamped = std::clamp<double>(value, -largest, largest);
  int exponent = 0;
  std::frexp(clamped, &exponent);
  const double step = std::ldexp(1.0, std::max(exponent - format.precision, format.min_exponent));
  return static_cast<float>(std::trunc(clamped / step) * step);
}

Matrix constant(std::size_t rows, std::uint32_t dims, float value) {
  return {dims, std::vector<float>(rows * dims, value)};
}

Matrix random_rows(std::size_t rows, std::uint32_t dims, std::uint64_t seed, DType dtype) {
  Random random{seed};
  Matrix matrix = constant(rows, dims, 0);
  const float spread = is_integer(dtype) ? 60 : 1;
  const float centre = dtype == DType::kU8 ? 128 : 0;
  for (float& value : matrix.values) value = representable(centre + spread * random.normal(), dtype);
  return matrix;
}

Matrix structured_rows(std::size_t rows, std::uint32_t dims, std::uint64_t seed) {
  constexpr std::uint32_t kFactors = 12;
  const Matrix directions = random_rows(kFactors + 1, dims, 0);
  const Matrix factors = random_rows(rows, kFactors, seed);
  Matrix matrix = random_rows(rows, dims, ~seed);
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::uint32_t i = 0; i < dims; ++i) {
      float value = 2 * directions.row(kFactors)[i] + 0.7F * matrix.row(row)[i];
      for (std::uint32_t f = 0; f < kFactors; ++f) value += factors.row(row)[f] * directions.row(f)[i];
      matrix.row(row)[i] = representable(value, DType::kF16);
    }
  }
  return matrix;
}

Matrix near_duplicates(std::size_t rows, std::uint32_t dims, std::uint64_t seed) {
  const Matrix original = random_rows(1, dims, seed);
  Random random{seed + 1};
  Matrix matrix{dims};
  for (std::size_t row = 0; row < rows; ++row) {
    matrix.append(original);
    for (int change = 0; change < 2; ++change) {
      float& value = matrix.row(row)[random.below(dims)];
      value = representable(value * (1 + 0x1p-10F * random.normal()), DType::kF16);
    }
  }
  return matrix;
}

Matrix hostile_rows(std::size_t rows, std::uint32_t dims, std::uint64_t seed, DType dtype) {
  const Format format = format_of(dtype);
  Random random{seed};
  const auto any_exponent = [&] {
    return format.min_exponent + static_cast<int>(random.below(format.max_exponent - format.min_exponent));
  };

  Matrix matrix = constant(rows, dims, 0);
  for (std::size_t row = 0; row < rows; ++row) {
    const int exponent = any_exponent();
    const std::size_t spike = random.below(dims);
    const auto value_at = [&](std::size_t dim) {
      const float noise = random.normal();
      switch (row % 8) {
        case 0: return dim == spike ? std::ldexp(noise, std::min(format.max_exponent, 60)) : noise;
        case 1: return std::ldexp(noise, exponent);
        case 2: return std::ldexp(noise, exponent / 3);
        case 3: return 1000 + noise;
        case 4: return std::ldexp(noise, format.min_exponent + 3);
        case 5: return dim % 2 == 0 ? 2000 + noise : noise - 2000;
        case 6: return std::ldexp(noise, any_exponent());
        default: return noise;
      }
    };
    for (std::size_t dim = 0; dim < dims; ++dim) matrix.row(row)[dim] = representable(value_at(dim), dtype);
  }
  return matrix;
}

}  // namespace fixture
