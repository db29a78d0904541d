// Faiss's flat indexes, as faiss.write_index saves them: IndexFlat and IndexBinaryFlat, alone or in an
// IndexIDMap. These hold the vectors as they were added. The layout is that of faiss/impl/index_write.cpp.
#include <fmt/core.h>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/printing.h"
#include "base/text.h"
#include "formats/binary/array_reader.h"
#include "formats/binary/formats.h"

namespace hrxdb {
namespace {

constexpr std::string_view kFlatTags = "IxFI IxF2 IxFl IBxF";
constexpr std::string_view kIdMapTags = "IxMp IxM2 IBMp IBM2";

struct FaissHeader {
  std::string_view tag;
  std::uint64_t dims = 0;  // In bytes, for a binary index.
  std::uint64_t rows = 0;
  std::uint32_t metric = 0;

  [[nodiscard]] bool is_binary() const { return tag.starts_with("IB"); }
};

class FaissParser {
 public:
  explicit FaissParser(const MappedFile& file) : file_{file}, rest_{file.bytes()} {}

  FaissHeader header() {
    FaissHeader header{as_chars(take(4))};
    if (!has_word(kFlatTags, header.tag) && !has_word(kIdMapTags, header.tag)) {
      throw data_error(fmt::format("{}: this is a Faiss index of the kind {}, but only flat ones are read",
                                   file_.path(), excerpt(header.tag)),
                       "save its vectors with numpy.save(path, index.reconstruct_n())");
    }
    header.dims = number<std::uint32_t>();
    if (header.is_binary()) header.dims = number<std::uint32_t>();
    header.rows = number<std::uint64_t>();
    take(header.is_binary() ? 1 : 17);  // Two unused numbers, and whether it is trained.
    header.metric = number<std::uint32_t>();
    if (!header.is_binary() && header.metric > 1) take(sizeof(float));  // The metric's argument.
    return header;
  }

  // Reads a 64-bit count and then that many items.
  std::span<const std::byte> array(std::size_t item_bytes) {
    return take(saturating_multiply(number<std::uint64_t>(), item_bytes));
  }

  [[nodiscard]] bool ended() const { return rest_.empty(); }

 private:
  std::span<const std::byte> take(std::uint64_t bytes) {
    if (bytes > rest_.size()) {
      throw data_error(file_.path() + ": the Faiss index is cut short", "copy it again");
    }
    return std::exchange(rest_, rest_.subspan(bytes)).first(bytes);
  }

  template <typename Number>
  Number number() {
    return load<Number>(take(sizeof(Number)).data());
  }

  const MappedFile& file_;
  std::span<const std::byte> rest_;
};

// Faiss's L2 metric is the squared distance.
std::string metric_of(const FaissHeader& header) {
  if (header.is_binary()) return "hamming";
  if (header.metric > 1) return fmt::format("Faiss's number {}", header.metric);
  return header.metric == 0 ? "ip" : "l2sq";
}

// Every index starts with a four-letter tag, and nearly all continue with a common header whose two unused
// numbers are 2^20. Kinds that are not flat are recognised too, so that the error can name them.
Evidence probe_faiss(Input& input) {
  using namespace std::string_view_literals;
  if (!input.starts_with("I")) return Evidence::kAgainst;
  const std::string_view head = input.buffered();
  const bool has_header =
      head.size() >= 32 && head.substr(16, 16) == "\0\0\x10\0\0\0\0\0\0\0\x10\0\0\0\0\0"sv;
  const bool is_binary = head.size() >= 8 && head.starts_with("IB") && head[7] == '\0' &&
                         (has_word(kFlatTags, head.substr(0, 4)) || has_word(kIdMapTags, head.substr(0, 4)));
  return has_header || is_binary ? Evidence::kCertain : Evidence::kAgainst;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table sets the signature.
std::unique_ptr<Reader> open_faiss(std::unique_ptr<Input> input, const ReadRequest& /*request*/) {
  if (!input->starts_with("I")) throw not_this_format(*input, "a Faiss index");
  const auto file = input->map_rest();
  FaissParser parser{*file};
  FaissHeader header = parser.header();
  const bool has_ids = has_word(kIdMapTags, header.tag);
  if (has_ids) header = parser.header();
  const ValueType type = ValueType::of(header.is_binary() ? DType::kU8 : DType::kF32);
  const std::span<const std::byte> values = parser.array(type.bytes);

  IdList ids;
  for (auto rest = has_ids ? parser.array(8) : values.first(0); !rest.empty(); rest = rest.subspan(8)) {
    ids.push_back(std::to_string(load<std::int64_t>(rest.data())));
  }
  if (!parser.ended() || (has_ids && ids.size() != header.rows)) {
    throw data_error(file->path() + ": the Faiss index is damaged, or other data follows it");
  }
  auto reader =
      read_array(Payload::part_of(file, values), {.type = type, .rows = header.rows, .dims = header.dims},
                 SharedIds::of(std::move(ids)));
  reader->facts.metric = metric_of(header);
  return reader;
}

}  // namespace

const InputFormat kFaissFormat{"faiss", ".faiss .index", probe_faiss, open_faiss};

}  // namespace hrxdb
