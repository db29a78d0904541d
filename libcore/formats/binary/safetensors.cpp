// .safetensors: the length of a JSON header, that header, then the tensors back to back.
#include <fmt/core.h>
#include <simdjson.h>

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "formats/binary/array_reader.h"
#include "formats/binary/formats.h"
#include "formats/binary/named_arrays.h"

namespace hrxdb {
namespace {

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kMaxHeaderBytes = std::uint64_t{16} << 20;

struct Tensor {
  std::string dtype;
  std::uint64_t begin = 0;  // From the end of the header.
  std::uint64_t end = 0;
};

struct Contents {
  std::vector<NamedArray> arrays;
  std::vector<Tensor> tensors;  // In the same order.
  std::uint64_t data_bytes = 0;
};

std::optional<ValueType> parse_type(std::string_view dtype) {
  using Kind = ValueType::Kind;
  if (dtype == "BF16") return ValueType{Kind::kBFloat, 2};
  for (const std::size_t bytes : {1, 2, 4, 8}) {
    const std::string bits = std::to_string(bytes * 8);
    if (dtype == "F" + bits && bytes > 1) return ValueType{Kind::kFloat, bytes};
    if (dtype == "I" + bits) return ValueType{Kind::kSigned, bytes};
    if (dtype == "U" + bits) return ValueType{Kind::kUnsigned, bytes};
  }
  return std::nullopt;
}

void add_tensor(std::string_view name, simdjson::dom::element entry, const std::string& file,
                Contents& contents) {
  const Tensor tensor{std::string{entry["dtype"].get_string().value()},
                      entry["data_offsets"].at(0).get_uint64(), entry["data_offsets"].at(1).get_uint64()};
  NamedArray array{.name = std::string{name}, .type = parse_type(tensor.dtype)};
  const simdjson::dom::array shape = entry["shape"];
  for (const simdjson::dom::element length : shape) array.shape.push_back(length.get_uint64());

  const std::uint64_t values =
      std::accumulate(array.shape.begin(), array.shape.end(), std::uint64_t{1}, saturating_multiply);
  if (tensor.begin > tensor.end ||
      (array.type && tensor.end - tensor.begin != saturating_multiply(values, array.type->bytes))) {
    throw data_error(fmt::format("{}: tensor '{}' spans bytes {} to {}, which does not suit {} {} values",
                                 file, name, tensor.begin, tensor.end, values, tensor.dtype));
  }
  contents.data_bytes = std::max(contents.data_bytes, tensor.end);
  contents.arrays.push_back(std::move(array));
  contents.tensors.push_back(tensor);
}

Contents read_header(Input& input) {
  const std::string_view start = input.peek(kLengthBytes + 1);
  if (start.size() <= kLengthBytes || start.back() != '{') {
    throw not_this_format(input, "a .safetensors file");
  }
  const auto bytes = load<std::uint64_t>(start.data());
  if (bytes > kMaxHeaderBytes) {
    throw data_error(fmt::format("{}: the header has {} bytes, but the limit is {}", input.name(), bytes,
                                 kMaxHeaderBytes));
  }
  input.consume(kLengthBytes);
  const std::string_view json = input.peek(bytes);
  if (json.size() < bytes) {
    throw data_error(fmt::format("{}: found {} bytes, but expected at least {} for the header", input.name(),
                                 kLengthBytes + json.size(), kLengthBytes + bytes));
  }
  input.consume(bytes);

  Contents contents;
  try {
    simdjson::dom::parser parser;
    const simdjson::dom::object entries = parser.parse(json.data(), json.size());
    for (const auto [name, entry] : entries) {
      if (name != "__metadata__") add_tensor(name, entry, input.name(), contents);
    }
  } catch (const simdjson::simdjson_error& error) {
    throw data_error(fmt::format("{}: the .safetensors header is damaged: {}", input.name(), error.what()));
  }
  return contents;
}

// The high half of the length is zero, and the JSON opens an object.
Evidence probe_safetensors(Input& input) {
  using namespace std::string_view_literals;
  const std::string_view head = input.buffered();
  if (head.size() < kLengthBytes + 2) return Evidence::kNone;
  return head.substr(4, 6) == "\0\0\0\0{\""sv ? Evidence::kCertain : Evidence::kNone;
}

std::unique_ptr<Reader> open_safetensors(std::unique_ptr<Input> input, const ReadRequest& request) {
  const std::string name = input->name();
  const Contents contents = read_header(*input);
  Payload data = Payload::rest_of(std::move(input));
  const auto bytes_of = [&](std::size_t array) {
    data.map_stream();
    if (data.part.size() != contents.data_bytes) {
      throw data_error(fmt::format("{}: found {} bytes, but expected {} for the header's tensors", name,
                                   data.header_bytes + data.part.size(),
                                   saturating_add(data.header_bytes, contents.data_bytes)));
    }
    const Tensor& tensor = contents.tensors[array];
    return data.part.subspan(tensor.begin, tensor.end - tensor.begin);
  };

  ArrayFile file{name, contents.arrays};
  file.open_items = [&](std::size_t array) {
    const std::span<const std::byte> bytes = bytes_of(array);
    return numbers_in(bytes, contents.arrays[array].type.value_or(ValueType{}), data.file);
  };
  file.open_rows = [&](std::size_t vectors, SharedIds ids) {
    const NamedArray& array = contents.arrays[vectors];
    const Tensor& tensor = contents.tensors[vectors];
    if (!array.type) {
      throw data_error(fmt::format("{}: tensor '{}' is {}, but F16, BF16, F32, F64 or integers are expected",
                                   name, array.name, tensor.dtype));
    }
    ArrayLayout layout = ArrayLayout::from_shape(*array.type, array.shape, false, name, request);
    // A stream can be read as it comes if the vectors are all that is needed, and end it.
    if (data.stream && tensor.end == contents.data_bytes) {
      data.stream->skip(tensor.begin);
      return read_array(Payload::rest_of(std::move(data.stream)), std::move(layout));
    }
    const std::span<const std::byte> bytes = bytes_of(vectors);
    return read_array(Payload::part_of(data.file, bytes), std::move(layout), std::move(ids));
  };
  return read_named_arrays(file, request);
}

}  // namespace

const Format kSafetensorsFormat{"safetensors", ".safetensors", probe_safetensors, open_safetensors};

}  // namespace hrxdb
