// Formats without a magic number: raw values, the .fvecs family and the .fbin family.
// All that vouches for such a file is its size, so the messages about sizes do the explaining.
#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/names.h"
#include "formats/binary/array_reader.h"
#include "formats/binary/formats.h"

namespace hrxdb {
namespace {

constexpr ValueType kF16{ValueType::Kind::kFloat, 2};
constexpr ValueType kF32{ValueType::Kind::kFloat, 4};
constexpr ValueType kU8{ValueType::Kind::kUnsigned, 1};
constexpr ValueType kI8{ValueType::Kind::kSigned, 1};
constexpr ValueType kI32{ValueType::Kind::kSigned, 4};

Evidence no_marks(Input& /*input*/) { return Evidence::kNone; }

std::unique_ptr<Reader> open_raw(std::unique_ptr<Input> input, const ReadRequest& request) {
  const ReadOptions& options = request.options;
  const std::string suffix = input->suffix();
  const auto dtype = options.dtype || suffix.empty() ? options.dtype : parse_dtype(suffix.substr(1));
  if (options.dims == 0) {
    throw usage_error(input->name() + ": the file has no header, so the length of its rows is unknown",
                      dtype ? "give `dims` N" : "give `dims` N and " + request.dtype_option() + " TYPE");
  }
  if (!dtype) {
    throw usage_error(input->name() + ": the file has no header, so the type of its values is unknown",
                      "give " + request.dtype_option() + " f16, bf16, f32, f64, u8 or i8");
  }
  const std::string needed = (request.role == Role::kCorpus ? "`dims` and " : "") + request.dtype_option();
  return read_array(Payload::rest_of(std::move(input)),
                    {.type = ValueType::of(*dtype),
                     .dims = options.dims,
                     .size_hint = "check " + needed + ", and that the file is whole"});
}

// Nameless input passes for .fvecs if what has arrived looks like one row of floats and then another.
// Small integers, as in .ivecs or an .fbin header, would be subnormal as floats.
Evidence probe_fvecs(Input& input) {
  if (input.buffered().size() < sizeof(std::uint32_t)) return Evidence::kNone;
  const auto dims = load<std::uint32_t>(input.buffered().data());
  if (dims == 0 || dims > kMaxDims) return Evidence::kNone;
  const std::size_t row_bytes = (dims + std::size_t{1}) * sizeof(float);
  if (input.peek(row_bytes).size() < row_bytes) return Evidence::kNone;
  const std::string_view head = input.buffered();
  for (std::size_t at = sizeof dims; at < row_bytes; at += sizeof(float)) {
    if (std::fpclassify(load<float>(&head[at])) == FP_SUBNORMAL) return Evidence::kNone;
  }
  const bool repeats = head.size() == row_bytes || head.substr(row_bytes).starts_with(head.substr(0, 4));
  return repeats ? Evidence::kPlausible : Evidence::kNone;
}

template <const ValueType& kType>
std::unique_ptr<Reader> open_xvecs(std::unique_ptr<Input> input, const ReadRequest& /*request*/) {
  ArrayLayout layout{.type = kType, .length_prefix = true};
  const std::string_view prefix = input->peek(sizeof(std::uint32_t));
  if (prefix.size() == sizeof(std::uint32_t)) {
    layout.dims = load<std::uint32_t>(prefix.data());
  } else {
    layout.rows = 0;  // Right for an empty file, and the size check refuses any other.
  }
  layout.size_hint = "the file is cut short, its rows differ in length, or its name gives the wrong type";
  return read_array(Payload::rest_of(std::move(input)), std::move(layout));
}

struct BinHeader {
  std::size_t bytes = 0;
  std::uint64_t rows = 0;
  std::uint64_t dims = 0;

  // Two 32-bit counts, or two 64-bit ones, which the first form would read as rows without values.
  static std::optional<BinHeader> peek(Input& input) {
    const std::string_view narrow = input.peek(8);
    if (narrow.size() < 8) return std::nullopt;
    const BinHeader header{8, load<std::uint32_t>(narrow.data()), load<std::uint32_t>(&narrow[4])};
    const std::string_view wide = header.dims == 0 ? input.peek(16) : narrow;
    if (wide.size() < 16) return header;
    return BinHeader{16, load<std::uint64_t>(wide.data()), load<std::uint64_t>(&wide[8])};
  }

  // The bytes for each value that make the file's size come out right, or 0.
  [[nodiscard]] std::size_t width_in(const Input& input) const {
    for (const std::size_t width : {1, 2, 4, 8}) {
      const std::uint64_t size =
          saturating_add(bytes, saturating_multiply(saturating_multiply(rows, dims), width));
      if (input.mapping() && input.mapping()->bytes().size() == size) return width;
    }
    return 0;
  }
};

BinHeader read_bin_header(Input& input) {
  const auto header = BinHeader::peek(input);
  if (!header) {
    throw data_error(
        fmt::format("{}: found {} bytes, but expected a header of 8", input.name(), input.buffered().size()));
  }
  input.consume(header->bytes);
  return *header;
}

std::unique_ptr<Reader> read_bin(std::unique_ptr<Input> input, const BinHeader& header, ValueType type) {
  ArrayLayout layout{.type = type, .rows = header.rows, .dims = header.dims};
  if (const std::size_t width = header.width_in(*input); width == 8 && type.bytes == 4 && type.is_integer()) {
    layout.size_hint = "this is a big-ann ground truth file: neighbours and their distances, not vectors";
  } else if (width != 0) {
    layout.size_hint = fmt::format("the size would suit {}-bit values", width * 8);
  } else {
    layout.size_hint = "if the file was cut to fewer rows on purpose, its header must say so too";
  }
  return read_array(Payload::rest_of(std::move(input)), std::move(layout));
}

template <const ValueType& kType>
std::unique_ptr<Reader> open_typed_bin(std::unique_ptr<Input> input, const ReadRequest& /*request*/) {
  const BinHeader header = read_bin_header(*input);
  return read_bin(std::move(input), header, kType);
}

Evidence probe_bin(Input& input) {
  if (!input.mapping()) return Evidence::kNone;
  const auto header = BinHeader::peek(input);
  return header && header->rows != 0 && header->width_in(input) != 0 ? Evidence::kPlausible
                                                                     : Evidence::kAgainst;
}

std::unique_ptr<Reader> open_bin(std::unique_ptr<Input> input, const ReadRequest& request) {
  const BinHeader header = read_bin_header(*input);
  if (request.options.dtype) return read_bin(std::move(input), header, ValueType::of(*request.options.dtype));
  const std::size_t width = header.width_in(*input);
  if (width == 0) throw unknown_format(*input, request);
  const char* types = width == 1 ? "u8 or i8" : (width == 2 ? "f16 or bf16" : (width == 4 ? "f32" : "f64"));
  throw usage_error(fmt::format("{}: the file holds {} x {} values of {} bits, but does not give their type",
                                input->name(), header.rows, header.dims, width * 8),
                    fmt::format("give {} {}", request.dtype_option(), types));
}

}  // namespace

const Format kRawFormat{"raw", ".f16 .bf16 .f32 .f64 .u8 .i8 .raw .bytes", no_marks, open_raw};

const Format kFvecsFormat{"fvecs", ".fvecs", probe_fvecs, open_xvecs<kF32>};
const Format kBvecsFormat{"bvecs", ".bvecs", no_marks, open_xvecs<kU8>};
const Format kIvecsFormat{"ivecs", ".ivecs", no_marks, open_xvecs<kI32>};

const Format kFbinFormat{"fbin", ".fbin .f32bin", no_marks, open_typed_bin<kF32>};
const Format kF16binFormat{"f16bin", ".f16bin .hbin", no_marks, open_typed_bin<kF16>};
const Format kU8binFormat{"u8bin", ".u8bin", no_marks, open_typed_bin<kU8>};
const Format kI8binFormat{"i8bin", ".i8bin", no_marks, open_typed_bin<kI8>};
const Format kIbinFormat{"ibin", ".ibin .i32bin", no_marks, open_typed_bin<kI32>};
const Format kBinFormat{"bin", ".bin", probe_bin, open_bin};

}  // namespace hrxdb
