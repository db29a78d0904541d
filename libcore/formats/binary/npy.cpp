// Reads NumPy's .npy files: as a matrix of vectors, or item by item for ids and columns.
#include "formats/binary/npy.h"

#include <fmt/core.h>

#include <algorithm>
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
class NpyHeaderParser {
 public:
  NpyHeaderParser(std::string_view text, std::string name) : rest_{text}, name_{std::move(name)} {}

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
    return file_error(name_, "the .npy header is damaged: expected {}", expected);
  }

  bool accept(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return skip_prefix(rest_, token);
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

// An invalid code point becomes U+FFFD.
void append_utf8(std::string& out, char32_t code) {
  if ((code >= 0xD800 && code < 0xE000) || code > 0x10FFFF) code = 0xFFFD;
  const int tail = int{code >= 0x80} + int{code >= 0x800} + int{code >= 0x10000};
  out += static_cast<char>("\x00\xC0\xE0\xF0"[tail] | code >> 6 * tail);
  for (int i = tail - 1; i >= 0; --i) out += static_cast<char>(0x80 | (code >> 6 * i & 0x3F));
}

std::string decode_string(std::string_view item, std::string_view descr) {
  std::string text{descr[1] == 'S' ? item : ""};
  for (std::size_t at = 0; descr[1] == 'U' && at < item.size(); at += 4) {
    const auto code = load<std::uint32_t>(&item[at]);
    append_utf8(text, descr[0] == '>' ? __builtin_bswap32(code) : code);
  }
  text.erase(text.find_last_not_of('\0') + 1);
  return text;
}

std::unique_ptr<Reader> open_npy(std::unique_ptr<Input> input, const ReadRequest& request) {
  if (!input->starts_with(kNpyMagic) && !input->peek(1).empty() && !starts_as_text(*input)) {
    const Error error = not_this_format(*input, "a NumPy .npy file");
    if (!error.hint().empty()) throw Error{error};
    throw data_error(error.what(),
                     "numpy.memmap and tofile write no header; describe such a file with `dims` and `dtype`");
  }
  ArrayLayout layout = NpyHeader::read(*input).layout(input->name(), request);
  layout.surplus_hint = "if several arrays were saved to one file, join them with numpy.concatenate";
  return read_array(Payload::rest_of(std::move(input)), std::move(layout));
}

}  // namespace

std::size_t NpyHeader::string_bytes() const {
  if (descr.size() < 3 || (descr[1] != 'S' && descr[1] != 'U')) return 0;
  const std::uint64_t characters = parse_count(descr.substr(2)).value_or(0);
  return characters > kMaxStringCharacters ? 0 : characters * (descr[1] == 'U' ? 4 : 1);
}

NpyHeader NpyHeader::read(Input& input) {
  if (!input.starts_with(kNpyMagic)) throw not_this_format(input, "a NumPy .npy file");
  const auto take = [&](std::size_t bytes) {
    return take_header(input, bytes, kMaxHeaderBytes, ".npy header");
  };
  const unsigned version = static_cast<unsigned char>(take(kNpyMagic.size() + 2)[kNpyMagic.size()]);
  if (version < 1 || version > 3) {
    throw file_error(input.name(), "found .npy version {}, but expected 1 to 3", version);
  }
  const std::size_t bytes =
      version == 1 ? load<std::uint16_t>(take(2).data()) : load<std::uint32_t>(take(4).data());
  return NpyHeaderParser{take(bytes), input.name()}.parse();
}

std::optional<ValueType> NpyHeader::value_type(std::optional<DType> dtype) const {
  if (descr.ends_with("V2") && dtype == DType::kBF16) return ValueType::of(DType::kBF16);
  std::string_view code = descr;
  const bool big_endian = code.starts_with('>');
  if (code.find_first_of("<>|=") == 0) code.remove_prefix(1);
  if (code.size() != 2 || code.find_first_of("1248") != 1) return std::nullopt;
  const std::size_t bytes = code[1] - '0';
  if (code[0] == 'f' && bytes > 1) return ValueType{NumberKind::kFloat, bytes, big_endian};
  if (code[0] == 'i') return ValueType{NumberKind::kSigned, bytes, big_endian};
  if (code[0] == 'u' || code == "b1") return ValueType{NumberKind::kUnsigned, bytes, big_endian};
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

NextItem read_npy_items(std::shared_ptr<Input> input, bool must_be_column) {
  const NpyHeader header = NpyHeader::read(*input);
  const std::string& name = input->name();
  const std::optional<ValueType> type = header.value_type();
  const std::size_t item_bytes = type ? type->bytes : header.string_bytes();
  if (item_bytes == 0) {
    throw data_error(fmt::format("{}: the array holds {}, but numbers, booleans or strings are expected",
                                 name, header.is_pickle() ? "pickles" : header.descr),
                     "convert it with astype(str)");
  }
  const std::uint64_t count = count_values(header.shape);
  const bool is_column = !header.shape.empty() && count == header.shape.front();
  if (!is_column && must_be_column) {
    throw data_error(name + ": the array does not have one value for each row");
  }
  if (!is_column && header.fortran_order) {
    throw data_error(name + ": the array is in Fortran order", "save numpy.ascontiguousarray of it");
  }
  return [=, input = std::move(input), done = std::uint64_t{0}, text = std::string{}]() mutable -> Datum {
    if (done == count) {
      input->skip(UINT64_MAX);  // A compressed stream verifies its checksum at its end.
      return {};
    }
    const std::string_view item = input->take(item_bytes);
    if (item.size() < item_bytes) {
      throw file_error(input->name(), "found {} values, but expected {}", done, count);
    }
    ++done;
    if (header.descr.ends_with("b1")) return {DatumKind::kBoolean, item.front() != 0 ? "true" : "false"};
    text = type ? type->print(std::as_bytes(std::span{item}).data()) : decode_string(item, header.descr);
    return {type ? DatumKind::kNumber : DatumKind::kString, text};
  };
}

const InputFormat kNpyFormat{"npy", ".npy", probe_magic<kNpyMagic>, open_npy};

}  // namespace hrxdb
