// Parses a column of numbers from text or .npy, and picks the type that holds them.
#include "jobs/arrays/numbers.h"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstdlib>
#include <cstring>
#include <map>
#include <numeric>
#include <utility>
#include <vector>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/half.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/binary/npy.h"
#include "io/line_reader.h"
#include "jobs/arrays/array_job.h"

namespace hrxdb::arrays {
namespace {

using kernels::Number;
using kernels::Scalar;

template <typename T>
std::optional<T> parse_all(std::string_view text) {
  T value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  return error == std::errc{} && end == text.end() ? std::optional{value} : std::nullopt;
}

// Holds numbers in the first of int64, uint64 and FP64 that suits all of them so far.
class TextColumn {
 public:
  bool add(std::string_view word) {
    const auto integer = parse_integer(word);
    if (integer && *integer >> 63 != 0) (word.starts_with('-') ? has_negative_ : has_huge_) = true;
    if (type_ != Scalar::kF64 && integer && !(has_negative_ && has_huge_)) {
      type_ = has_huge_ ? Scalar::kU64 : Scalar::kI64;
      words_.push_back(*integer);
      return true;
    }
    const auto number = parse_array_number(word);
    if (!number) return false;
    for (std::size_t i = 0; type_ != Scalar::kF64 && i < words_.size(); ++i) {
      words_[i] = double_bits(number_at({words_.data(), type_, words_.size()}, i));
    }
    type_ = Scalar::kF64;
    words_.push_back(double_bits(*number));
    return true;
  }

  Numbers finish(const std::string& name) { return Numbers::holding(name, std::move(words_), type_); }

 private:
  static std::uint64_t double_bits(Number number) {
    return std::bit_cast<std::uint64_t>(static_cast<double>(number));
  }

  std::vector<std::uint64_t> words_;
  Scalar type_ = Scalar::kI64;
  bool has_negative_ = false;
  bool has_huge_ = false;  // Whether a value is too large for int64.
};

// Reads one number from each line, or all of them from a single line.
Numbers read_text(std::unique_ptr<Input> input) {
  constexpr std::string_view kSeparators = " \t,";
  LineReader lines{std::move(input)};
  TextColumn column;
  std::uint64_t words = 0;
  std::uint64_t filled_lines = 0;
  std::string first_gap;
  while (const auto line = lines.next()) {
    std::size_t at = line->find_first_not_of(kSeparators);
    if (at == std::string_view::npos) {
      if (first_gap.empty()) first_gap = lines.place();
      continue;
    }
    if (!first_gap.empty()) {
      throw data_error(
          first_gap + ": found an empty line, but expected a number",
          "to pass over it would shift every later position; fill it in, or remove it with grep .");
    }
    ++filled_lines;
    for (; at != std::string_view::npos; at = line->find_first_not_of(kSeparators, at), ++words) {
      const std::string_view word = line->substr(at, line->find_first_of(kSeparators, at) - at);
      if (!column.add(word)) {
        throw data_error(fmt::format("{}: found {}, but expected a number", lines.place(), excerpt(word)));
      }
      at += word.size();
    }
    if (filled_lines > 1 && words > filled_lines) {
      throw data_error(lines.place() + ": found a table, but expected one column of numbers",
                       "pick one with cut -f N");
    }
  }
  return column.finish(lines.name());
}

Scalar scalar_for(const ValueType& type) {
  const bool is_wide = type.bytes == 8;
  if (type.kind == NumberKind::kSigned) return is_wide ? Scalar::kI64 : Scalar::kI32;
  if (type.kind == NumberKind::kUnsigned) return is_wide ? Scalar::kU64 : Scalar::kU32;
  return is_wide ? Scalar::kF64 : Scalar::kF32;
}

// Converts one stored value to the type scalar_for(type), and returns its bits.
std::uint64_t widened(const ValueType& type, const std::byte* source) {
  const std::size_t unused_bits = 64 - 8 * type.bytes;
  std::uint64_t bits = 0;
  std::memcpy(&bits, source, type.bytes);
  if (type.big_endian) bits = __builtin_bswap64(bits) >> unused_bits;
  if (type.kind == NumberKind::kSigned) {
    return static_cast<std::int64_t>(bits << unused_bits) >> unused_bits;
  }
  if (type.is_integer() || type.bytes != 2) return bits;
  return std::bit_cast<std::uint32_t>(half_to_float(static_cast<std::uint16_t>(bits)));
}

Numbers read_npy(std::unique_ptr<Input> input) {
  const NpyHeader header = NpyHeader::read(*input);
  Payload payload = Payload::rest_of(std::move(input));
  const auto type = header.value_type();
  if (!type) {
    throw data_error(
        fmt::format("{}: the array's type is {}, but numbers are expected", payload.name, header.descr));
  }
  if (std::ranges::count_if(header.shape, [](std::uint64_t length) { return length > 1; }) > 1) {
    throw data_error(payload.name + ": found a matrix, but expected one column",
                     "save array.ravel(), or array[:, n]");
  }
  const std::uint64_t size =
      std::accumulate(header.shape.begin(), header.shape.end(), std::uint64_t{1}, saturating_multiply);
  payload.map_stream();
  if (const std::uint64_t bytes = saturating_multiply(size, type->bytes); bytes != payload.part.size()) {
    throw data_error(fmt::format("{}: found {} bytes, but expected {}", payload.name,
                                 payload.header_bytes + payload.part.size(),
                                 saturating_add(payload.header_bytes, bytes)));
  }

  const Array in_place{payload.part.data(), scalar_for(*type), size};
  if (type->bytes >= 4 && !type->big_endian &&
      reinterpret_cast<std::uintptr_t>(in_place.values) % type->bytes == 0) {
    return {payload.name, in_place, payload.file};
  }
  return with_word(in_place.type, [&]<typename Word>(Word) {
    std::vector<Word> words(size);
    for (std::size_t i = 0; i < size; ++i) {
      words[i] = static_cast<Word>(widened(*type, &payload.part[i * type->bytes]));
    }
    return Numbers::holding(payload.name, std::move(words), in_place.type);
  });
}

}  // namespace

void Numbers::expect_integers(std::string_view operation) const {
  if (is_float(array.type)) {
    throw data_error(fmt::format("{}: found floats, but {} takes integers", name, operation));
  }
}

void Numbers::expect_sums_fit(bool is_running, const Numbers* keys) const {
  const bool is_signed = sum_type(array.type) == Scalar::kI64;
  const auto value_at = [&](std::uint64_t i) -> __int128_t {
    return is_signed ? __int128_t{static_cast<std::int64_t>(array.integer(i))} : array.integer(i);
  };
  const auto fits = [&](__int128_t sum) {
    return is_signed ? sum >= INT64_MIN && sum <= INT64_MAX : sum <= UINT64_MAX;
  };
  __int128_t magnitude = 0;
  for (std::uint64_t i = 0; i < array.size; ++i) magnitude += std::max(value_at(i), -value_at(i));
  if (fits(magnitude)) return;

  std::map<std::uint64_t, __int128_t> sums;
  bool is_sound = true;
  for (std::uint64_t i = 0; i < array.size; ++i) {
    const std::uint64_t key =
        keys == nullptr ? 0 : with_word(keys->array.type, [&]<typename Word>(Word) -> std::uint64_t {
          return kernels::rank_at<Word>(keys->array, i);
        });
    is_sound = (fits(sums[key] += value_at(i)) || !is_running) && is_sound;
  }
  if (is_sound && std::ranges::all_of(sums, [&](const auto& sum) { return fits(sum.second); })) return;
  throw data_error(name + ": a sum is too large for 64 bits");
}

void Numbers::expect_one_for_each(const std::string& other_name, std::uint64_t other_size) const {
  if (array.size == other_size) return;
  throw data_error(
      fmt::format("{}: found {} values, but {} has {}", name, array.size, other_name, other_size));
}

Numbers read_numbers(std::unique_ptr<Input> input) {
  return input->starts_with(kNpyMagic) ? read_npy(std::move(input)) : read_text(std::move(input));
}

Numbers read_numbers(const std::string& path) { return read_numbers(std::make_unique<Input>(path)); }

std::optional<std::uint64_t> parse_integer(std::string_view text) {
  if (text.starts_with('+')) return parse_all<std::uint64_t>(text.substr(1));
  if (const auto value = parse_all<std::int64_t>(text)) return static_cast<std::uint64_t>(*value);
  return parse_all<std::uint64_t>(text);
}

Number number_at(const Array& array, std::uint64_t i) {
  return with_word(array.type, [&]<typename Word>(Word) {
    return kernels::number_of_rank(kernels::rank_at<Word>(array, i), array.type);
  });
}

}  // namespace hrxdb::arrays

std::optional<long double> hrxdb::parse_array_number(std::string_view text) {
  if (const auto value = arrays::parse_all<std::int64_t>(text)) return *value;
  if (const auto value = arrays::parse_all<std::uint64_t>(text)) return *value;
  if (const auto value = arrays::parse_all<double>(text)) return *value;
  // from_chars refused it: it is out of range, has a plus sign, or is not a number.
  const std::string terminated{text};
  char* end = nullptr;
  const double value = std::strtod(terminated.c_str(), &end);
  return !text.empty() && end == terminated.c_str() + text.size() ? std::optional<long double>{value}
                                                                  : std::nullopt;
}
