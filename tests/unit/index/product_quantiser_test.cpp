#include "index/ivf/product_quantiser.h"

#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <vector>

#include "support/matrix.h"

namespace hrxdb::index::ivf {
namespace {

// Where Lloyd's algorithm ends, which so few rows reach well within its rounds.
TEST_CASE("each codeword is the mean of the residuals that it stands for, at any scale") {
  for (const float scale : {1e-3F, 1.0F, 1e3F}) {
    CAPTURE(scale);
    fixture::Matrix residuals = fixture::random_rows(768, 3, 1, DType::kF32);
    for (float& value : residuals.values) value *= scale;
    Parallel parallel{1};
    const ProductQuantiser quantiser{residuals.values, 3, 1, 0, kernels::cpu::product_kernels("portable"),
                                     parallel};

    std::map<std::uint8_t, std::vector<double>> errors;
    for (std::size_t row = 0; row < residuals.rows(); ++row) {
      std::vector<float> rounded{residuals.row(row).begin(), residuals.row(row).end()};
      std::uint8_t code = 0;
      quantiser.quantise(rounded, {&code, 1});
      errors[code].resize(3);
      for (std::size_t i = 0; i < 3; ++i) errors[code][i] += rounded[i] - residuals.row(row)[i];
    }
    double worst = 0;
    for (const auto& [code, sums] : errors) {
      for (const double sum : sums) worst = std::max(worst, std::abs(sum));
    }
    CHECK(errors.size() > 250);
    CHECK(worst < 1e-4 * scale);
  }
}

}  // namespace
}  // namespace hrxdb::index::ivf
