#include "formats/binary/npy.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/text.h"
#include "formats/binary/formats.h"
#include "formats/text/sniff.h"

namespace hrxdb {
namespace {

constexpr std::size_t kMaxHeaderBytes = std::size_t{1} << 20;
constexpr std::size_t kMaxAxes = 64;
constexpr std::size_t kMaxStringCharacters = std::size_t{1} << 20;

// The header is a Python literal: {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }
class HeaderParser {
 public:
  HeaderParser(std::string_view text, std::string name) : rest_{text}, name_{std::move(name)} {}

  NpyHeader parse() {
    NpyHeader header;
    bool has_shape = false;
    expect("{");
    while (!accept("}")) {
      const std::string_view key = string();
      expect(":");
      if (key == "descr") {
        if (accept("[")) return {.descr = "structured"};
        header.descr = string();
      } else if (key == "fortran_order") {
        header.fortran_order = accept("True");
        if (!header.fortran_order) expect("False");
      } else if (key == "shape") {
        header.shape = tuple();
        has_shape = true;
      } else {
        throw damaged("descr, fortran_order or shape");
      }
      accept(",");
    }
    if (header.descr.empty() || !has_shape) throw damaged("both descr and shape");
    return header;
  }

 private:
  [[nodiscard]] Error damaged(std::string_view expected) const {
    return data_error(fmt::format("{}: the .npy header is damaged: expected {}", name_, expected));
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    if (!rest_.starts_with(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) throw damaged(token);
  }

  std::string_view string() {
    for (const std::string_view quote : {"'", "\""}) {
      if (!accept(quote)) continue;
      const std::string_view text = rest_.substr(0, rest_.find(quote));
      rest_.remove_prefix(text.size());
      expect(quote);
      return text;
    }
    throw damaged("a string");
  }

  std::vector<std::uint64_t> tuple() {
    std::vector<std::uint64_t> lengths;
    expect("(");
    while (!accept(")")) {
      const auto [end, error] = std::from_chars(rest_.begin(), rest_.end(), lengths.emplace_back());
      if (error != std::errc{} || lengths.size() > kMaxAxes) throw damaged("the length of an axis");
      rest_ = {end, rest_.end()};
      accept("L");  // Python 2's long.
      accept(",");
    }
    return lengths;
  }

  std::string_view rest_;
  std::string name_;
};

std::string_view take(Input& input, std::size_t bytes) {
  const std::string_view text = input.peek(bytes);
  if (text.size() < bytes) {
    throw data_error(fmt::format("{}: found {} bytes, but expected at least {} for the .npy header",
                                 input.name(), input.offset() + text.size(), input.offset() + bytes));
  }
  input.consume(bytes);
  return text;
}

Evidence probe_npy(Input& input) {
  return input.starts_with(kNpyMagic) ? Evidence::kCertain : Evidence::kAgainst;
}

std::unique_ptr<Reader> open_npy(std::unique_ptr<Input> input, const ReadRequest& request) {
  if (!input->starts_with(kNpyMagic) && !input->peek(1).empty() && !starts_as_text(*input)) {
    const Error error = not_this_format(*input, "a NumPy .npy file");
    throw data_error(
        error.what(),
        !error.hint().empty()
            ? error.hint()
            : "numpy.memmap and tofile write no header; describe such a file with `dims` and `dtype`");
  }
  ArrayLayout layout = NpyHeader::read(*input).layout(input->name(), request);
  layout.surplus_hint = "if several arrays were saved to one file, join them with numpy.concatenate";
  return read_array(Payload::rest_of(std::move(input)), std::move(layout));
}

}  // namespace

std::optional<NpyStringType> NpyStringType::parse(std::string_view descr) {
  if (descr.size() < 3 || (descr[1] != 'S' && descr[1] != 'U')) return std::nullopt;
  NpyStringType type{.character = {ValueType::Kind::kUnsigned, descr[1] == 'U' ? 4U : 1U, descr[0] == '>'}};
  if (std::from_chars(descr.begin() + 2, descr.end(), type.characters).ptr != descr.end()) {
    return std::nullopt;
  }
  return type.characters >= 1 && type.characters <= kMaxStringCharacters ? std::optional{type} : std::nullopt;
}

std::string NpyStringType::decode(std::string_view item) const {
  std::string text{character.bytes == 1 ? item : ""};
  for (std::size_t at = 0; character.bytes == 4 && at < item.size(); at += 4) {
    const auto code = load<std::uint32_t>(&item[at]);
    std::array<char, 4> bytes{};
    text.append(bytes.data(), put_utf8(character.big_endian ? __builtin_bswap32(code) : code, bytes.data()));
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

NpyHeader NpyHeader::read(Input& input) {
  if (!input.starts_with(kNpyMagic)) throw not_this_format(input, "a NumPy .npy file");
  const unsigned version = static_cast<unsigned char>(take(input, kNpyMagic.size() + 2)[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    throw data_error(fmt::format("{}: found .npy version {}, but expected 1 to 3", input.name(), version));
  }
  const std::size_t bytes =
      version == 1 ? load<std::uint16_t>(take(input, 2).data()) : load<std::uint32_t>(take(input, 4).data());
  if (bytes > kMaxHeaderBytes) {
    throw data_error(fmt::format("{}: the .npy header has {} bytes, but the limit is {}", input.name(), bytes,
                                 kMaxHeaderBytes));
  }
  return HeaderParser{take(input, bytes), input.name()}.parse();
}

std::optional<ValueType> NpyHeader::value_type(std::optional<DType> dtype) const {
  if (descr.ends_with("V2") && dtype == DType::kBF16) return ValueType::of(DType::kBF16);
  using Kind = ValueType::Kind;
  std::string_view code = descr;
  const bool big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.size() != 2 || code.find_first_of("1248") != 1) return std::nullopt;
  const std::size_t bytes = code[1] - '0';
  if (code[0] == 'f' && bytes > 1) return ValueType{Kind::kFloat, bytes, big_endian};
  if (code[0] == 'i') return ValueType{Kind::kSigned, bytes, big_endian};
  if (code[0] == 'u' || code == "b1") return ValueType{Kind::kUnsigned, bytes, big_endian};
  return std::nullopt;
}

ArrayLayout NpyHeader::layout(const std::string& name, const ReadRequest& request) const {
  const std::optional<ValueType> type = value_type(request.options.dtype);
  if (type) return ArrayLayout::from_shape(*type, shape, fortran_order, name, request);

  if (is_pickle()) {
    throw data_error(name + ": the array holds pickled Python objects, which are never loaded",
                     "save a plain matrix: numpy.save(path, numpy.stack(vectors))");
  }
  throw data_error(
      fmt::format("{}: the array's type is {}, but floats or integers are expected", name, descr),
      descr.ends_with("V2") ? "if the values are bfloat16, give " + request.dtype_option() + " bf16" : "");
}

const Format kNpyFormat{"npy", ".npy", probe_npy, open_npy};

}  // namespace hrxdb
