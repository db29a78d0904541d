// A column of numbers, read from an .npy file or from text.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "hrxdb/arrays.h"
#include "io/input.h"
#include "kernels/contract/array.h"
#include "kernels/cpu/predicate.h"

namespace hrxdb::arrays {

using kernels::Array;

struct Numbers {
  std::string name;  // Of the file.
  Array array;       // On the host.
  std::shared_ptr<const void> owner;

  // Takes ownership of `words`, which hold the bit patterns of values of `type`.
  template <typename Word>
  static Numbers holding(std::string name, std::vector<Word> words, kernels::Scalar type) {
    const auto held = std::make_shared<const std::vector<Word>>(std::move(words));
    return {std::move(name), {held->data(), type, held->size()}, held};
  }

  // The expect functions throw a data error that names the operation or the other file.
  //
  // expect_sums_fit() throws unless the sum of these integers fits in 64 bits, and with `is_running` every
  // prefix sum too. With `keys`, it checks the sum for each key.
  void expect_sums_fit(bool is_running, const Numbers* keys = nullptr) const;
  void expect_integers(std::string_view operation) const;
  void expect_one_for_each(const std::string& other_name, std::uint64_t other_size) const;
};

// An .npy file's narrow types are widened to 32 bits. Text gives 64-bit integers if it can, or else FP64.
Numbers read_numbers(std::unique_ptr<Input> input);
Numbers read_numbers(const std::string& path);

// Parses the whole text as an integer, modulo 2^64.
std::optional<std::uint64_t> parse_integer(std::string_view text);

kernels::Number number_at(const Array& array, std::uint64_t i);

}  // namespace hrxdb::arrays
