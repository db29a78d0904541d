// Reads .safetensors files: an 8-byte length, a JSON header of that length, and then the tensors
// back to back.
#include <simdjson.h>

#include <algorithm>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "formats/binary/array_reader.h"
#include "formats/binary/formats.h"
#include "formats/binary/named_arrays.h"

namespace hrxdb {
namespace {

constexpr std::size_t kLengthBytes = 8;
constexpr std::uint64_t kMaxDescriptionBytes = std::uint64_t{16} << 20;

struct TensorEntry {
  std::string dtype;
  std::uint64_t begin = 0;  // Offsets count from the end of the header.
  std::uint64_t end = 0;
};

struct SafetensorsHeader {
  std::vector<NamedArray> arrays;
  std::vector<TensorEntry> tensors;  // One for each of `arrays`.
  std::uint64_t data_bytes = 0;
};

std::optional<ValueType> parse_type(std::string_view dtype) {
  if (dtype == "BF16") return ValueType{NumberKind::kBFloat, 2};
  for (const std::size_t bytes : {1, 2, 4, 8}) {
    const std::string bits = std::to_string(bytes * 8);
    if (dtype == "F" + bits && bytes > 1) return ValueType{NumberKind::kFloat, bytes};
    if (dtype == "I" + bits) return ValueType{NumberKind::kSigned, bytes};
    if (dtype == "U" + bits) return ValueType{NumberKind::kUnsigned, bytes};
  }
  return std::nullopt;
}

void add_tensor(std::string_view name, simdjson::dom::element entry, const std::string& file,
                SafetensorsHeader& header) {
  const TensorEntry tensor{std::string{entry["dtype"].get_string().value()},
                           entry["data_offsets"].at(0).get_uint64(),
                           entry["data_offsets"].at(1).get_uint64()};
  NamedArray array{.name = std::string{name}, .type = parse_type(tensor.dtype)};
  const simdjson::dom::array shape = entry["shape"];
  for (const simdjson::dom::element length : shape) array.shape.push_back(length.get_uint64());

  const std::uint64_t values = count_values(array.shape);
  if (tensor.begin > tensor.end ||
      (array.type && tensor.end - tensor.begin != saturating_multiply(values, array.type->bytes))) {
    throw file_error(file, "tensor '{}' spans bytes {} to {}, which does not suit {} {} values", name,
                     tensor.begin, tensor.end, values, tensor.dtype);
  }
  header.data_bytes = std::max(header.data_bytes, tensor.end);
  header.arrays.push_back(std::move(array));
  header.tensors.push_back(tensor);
}

SafetensorsHeader read_header(Input& input) {
  const std::string_view start = input.peek(kLengthBytes + 1);
  if (start.size() <= kLengthBytes || start.back() != '{') {
    throw not_this_format(input, "a .safetensors file");
  }
  const auto bytes = load<std::uint64_t>(input.take(kLengthBytes).data());
  const std::string_view json = take_header(input, bytes, kMaxDescriptionBytes, "header");

  SafetensorsHeader header;
  try {
    simdjson::dom::parser parser;
    const simdjson::dom::object entries = parser.parse(json.data(), json.size());
    for (const auto [name, entry] : entries) {
      if (name != "__metadata__") add_tensor(name, entry, input.name(), header);
    }
  } catch (const simdjson::simdjson_error& error) {
    throw file_error(input.name(), "the .safetensors header is damaged: {}", error.what());
  }
  return header;
}

// There is no magic number, but the high half of the length is zero and the JSON starts with {".
Evidence probe_safetensors(Input& input) {
  using namespace std::string_view_literals;
  const std::string_view head = input.buffered();
  if (head.size() < kLengthBytes + 2) return Evidence::kNone;
  return head.substr(4, 6) == "\0\0\0\0{\""sv ? Evidence::kCertain : Evidence::kNone;
}

std::unique_ptr<Reader> open_safetensors(std::unique_ptr<Input> input, const ReadRequest& request) {
  const std::string name = input->name();
  const SafetensorsHeader header = read_header(*input);
  Payload data = Payload::rest_of(std::move(input));
  const auto bytes_of = [&](std::size_t array) {
    data.map_stream();
    if (data.part.size() != header.data_bytes) {
      throw file_error(name, "found {} bytes, but expected {} for the header's tensors",
                       data.header_bytes + data.part.size(),
                       saturating_add(data.header_bytes, header.data_bytes));
    }
    const TensorEntry& tensor = header.tensors[array];
    return data.part.subspan(tensor.begin, tensor.end - tensor.begin);
  };

  ArrayFile file{name, header.arrays};
  file.open_items = [&](std::size_t array) -> NextItem {
    const ValueType type = header.arrays[array].type.value_or(ValueType{});
    const std::span<const std::byte> bytes = bytes_of(array);  // This may set data.file.
    return [rest = bytes, type, owner = data.file, text = std::string{}]() mutable -> Datum {
      if (rest.size() < type.bytes) return {};
      text = type.print(std::exchange(rest, rest.subspan(type.bytes)).data());
      return {DatumKind::kNumber, text};
    };
  };
  file.open_rows = [&](std::size_t vectors, SharedIds ids, std::vector<NextItem> fields) {
    const NamedArray& array = header.arrays[vectors];
    const TensorEntry& tensor = header.tensors[vectors];
    if (!array.type) {
      throw file_error(name, "tensor '{}' is {}, but F16, BF16, F32, F64 or integers are expected",
                       array.name, tensor.dtype);
    }
    ArrayLayout layout = ArrayLayout::from_shape(*array.type, array.shape, false, name, request);
    // A pipe needs no temporary copy if the vectors are the last tensor and no other has been read.
    if (data.stream && tensor.end == header.data_bytes) {
      data.stream->skip(tensor.begin);
      return read_array(Payload::rest_of(std::move(data.stream)), std::move(layout));
    }
    const std::span<const std::byte> bytes = bytes_of(vectors);
    return read_array(Payload::part_of(data.file, bytes), std::move(layout), std::move(ids),
                      std::move(fields));
  };
  return read_named_arrays(file, request);
}

}  // namespace

const InputFormat kSafetensorsFormat{"safetensors", ".safetensors", probe_safetensors, open_safetensors};

}  // namespace hrxdb
