// Reads the formats that have no magic number: raw values, .fvecs and its relatives, and .fbin and its
// relatives. Only its size can show that such a file is being misread, so the size errors
// carry detailed hints.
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

constexpr ValueType kF16{NumberKind::kFloat, 2};
constexpr ValueType kF32{NumberKind::kFloat, 4};
constexpr ValueType kU8{NumberKind::kUnsigned, 1};
constexpr ValueType kI8{NumberKind::kSigned, 1};
constexpr ValueType kI32{NumberKind::kSigned, 4};

Evidence probe_nothing(Input& /*input*/) { return Evidence::kNone; }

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

// Input with no suffix is taken for .fvecs if it starts with a length, that many floats, and the same length
// again. This rules out .ivecs and .fbin, whose small integers would be subnormal as floats.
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
    layout.rows = 0;  // This suits an empty file, and the size check refuses any other.
  }
  layout.size_hint = "the file is cut short, its rows differ in length, or its name gives the wrong type";
  return read_array(Payload::rest_of(std::move(input)), std::move(layout));
}

struct BinHeader {
  std::size_t bytes = 0;
  std::uint64_t rows = 0;
  std::uint64_t dims = 0;

  // The header is two 32-bit counts or two 64-bit ones. Read as the first form, the second has dims == 0.
  static std::optional<BinHeader> peek(Input& input) {
    const std::string_view narrow = input.peek(8);
    if (narrow.size() < 8) return std::nullopt;
    const BinHeader header{8, load<std::uint32_t>(narrow.data()), load<std::uint32_t>(&narrow[4])};
    const std::string_view wide = header.dims == 0 ? input.peek(16) : narrow;
    if (wide.size() < 16) return header;
    return BinHeader{16, load<std::uint64_t>(wide.data()), load<std::uint64_t>(&wide[8])};
  }

  // Returns the value size in bytes that explains the file's size, or 0 if none does.
  [[nodiscard]] std::size_t width_in(const Input& input) const {
    for (const std::size_t width : {1, 2, 4, 8}) {
      const std::uint64_t size =
          saturating_add(bytes, saturating_multiply(saturating_multiply(rows, dims), width));
      if (input.mapping() && input.mapping()->bytes().size() == size) return width;
    }
    return 0;
  }
};

// `type` is unset for a .bin file with no `dtype`. That is an error, but the file's size narrows
// down the hint.
std::unique_ptr<Reader> read_bin(std::unique_ptr<Input> input, std::optional<ValueType> type,
                                 const ReadRequest& request) {
  const auto header = BinHeader::peek(*input);
  if (!header) {
    throw file_error(input->name(), "found {} bytes, but expected a header of 8", input->buffered().size());
  }
  input->consume(header->bytes);
  const std::size_t width = header->width_in(*input);
  if (!type) {
    if (width == 0) throw unknown_format(*input, request);
    const char* types = width == 1 ? "u8 or i8" : (width == 2 ? "f16 or bf16" : (width == 4 ? "f32" : "f64"));
    throw usage_error(
        fmt::format("{}: the file holds {} x {} values of {} bits, but does not give their type",
                    input->name(), header->rows, header->dims, width * 8),
        fmt::format("give {} {}", request.dtype_option(), types));
  }
  ArrayLayout layout{.type = *type, .rows = header->rows, .dims = header->dims};
  if (width == 8 && type->bytes == 4 && type->is_integer()) {
    layout.size_hint = "this is a big-ann ground truth file: neighbours and their distances, not vectors";
  } else if (width != 0) {
    layout.size_hint = fmt::format("the size would suit {}-bit values", width * 8);
  } else {
    layout.size_hint = "if the file was cut to fewer rows on purpose, its header must say so too";
  }
  return read_array(Payload::rest_of(std::move(input)), std::move(layout));
}

template <const ValueType& kType>
std::unique_ptr<Reader> open_typed_bin(std::unique_ptr<Input> input, const ReadRequest& request) {
  return read_bin(std::move(input), kType, request);
}

Evidence probe_bin(Input& input) {
  if (!input.mapping()) return Evidence::kNone;
  const auto header = BinHeader::peek(input);
  return header && header->rows != 0 && header->width_in(input) != 0 ? Evidence::kPlausible
                                                                     : Evidence::kAgainst;
}

std::unique_ptr<Reader> open_bin(std::unique_ptr<Input> input, const ReadRequest& request) {
  const std::optional<DType> dtype = request.options.dtype;
  return read_bin(std::move(input), dtype ? std::optional{ValueType::of(*dtype)} : std::nullopt, request);
}

}  // namespace

const InputFormat kRawFormat{"raw", ".f16 .bf16 .f32 .f64 .u8 .i8 .raw .bytes", probe_nothing, open_raw};

const InputFormat kFvecsFormat{"fvecs", ".fvecs", probe_fvecs, open_xvecs<kF32>};
const InputFormat kBvecsFormat{"bvecs", ".bvecs", probe_nothing, open_xvecs<kU8>};
const InputFormat kIvecsFormat{"ivecs", ".ivecs", probe_nothing, open_xvecs<kI32>};

const InputFormat kFbinFormat{"fbin", ".fbin .f32bin", probe_nothing, open_typed_bin<kF32>};
const InputFormat kF16binFormat{"f16bin", ".f16bin .hbin", probe_nothing, open_typed_bin<kF16>};
const InputFormat kU8binFormat{"u8bin", ".u8bin", probe_nothing, open_typed_bin<kU8>};
const InputFormat kI8binFormat{"i8bin", ".i8bin", probe_nothing, open_typed_bin<kI8>};
const InputFormat kIbinFormat{"ibin", ".ibin .i32bin", probe_nothing, open_typed_bin<kI32>};
const InputFormat kBinFormat{"bin", ".bin", probe_bin, open_bin};

}  // namespace hrxdb
