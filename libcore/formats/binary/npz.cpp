// Reads NumPy's .npz, a ZIP archive of .npy files. Only as much of ZIP is implemented as NumPy writes: stored
// and deflated members, and ZIP64. No ZIP library is used, because a stored member is searched in place.
#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/thread_pool.h"
#include "formats/binary/formats.h"
#include "formats/binary/named_arrays.h"
#include "formats/binary/npy.h"

namespace hrxdb {
namespace {

using namespace std::string_view_literals;

// The field offsets below are those of PKWARE's APPNOTE.TXT, section 4.3.
constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEndRecord = "PK\5\6";
constexpr std::string_view kEndRecord64 = "PK\6\6";
constexpr std::string_view kLocator64 = "PK\6\7";
constexpr std::size_t kLocator64Bytes = 20;
constexpr std::size_t kMaxEndRecordBytes = 22 + 65535;  // Including the longest possible comment.
constexpr std::uint16_t kStored = 0;
constexpr std::uint16_t kDeflated = 8;

struct ZipMember {
  std::string name;
  std::span<const std::byte> data;  // The bytes in the archive, which may be deflated.
  bool deflated = false;
  std::uint32_t crc = 0;
  std::uint64_t inflated_bytes = 0;
};

// A record at some offset of the archive. Every read from it is checked against the archive's end.
class ZipRecord {
 public:
  ZipRecord(const MappedFile& archive, std::uint64_t offset, std::string_view signature)
      : archive_{archive}, offset_{offset} {
    if (as_chars(bytes(0, signature.size())) != signature) throw damaged(archive);
  }

  [[nodiscard]] std::span<const std::byte> bytes(std::uint64_t at, std::uint64_t count) const {
    if (saturating_add(saturating_add(offset_, at), count) > archive_.bytes().size()) throw damaged(archive_);
    return archive_.bytes().subspan(offset_ + at, count);
  }
  [[nodiscard]] std::uint16_t u16(std::uint64_t at) const { return load<std::uint16_t>(bytes(at, 2).data()); }
  [[nodiscard]] std::uint32_t u32(std::uint64_t at) const { return load<std::uint32_t>(bytes(at, 4).data()); }
  [[nodiscard]] std::uint64_t u64(std::uint64_t at) const { return load<std::uint64_t>(bytes(at, 8).data()); }

  static Error damaged(const MappedFile& archive) {
    return data_error(archive.path() + ": the ZIP archive's directory is missing or damaged",
                      "the file may have been cut short; copy it again");
  }

 private:
  const MappedFile& archive_;
  std::uint64_t offset_;
};

struct ZipDirectory {
  std::uint64_t entries = 0;
  std::uint64_t offset = 0;
  std::uint64_t end = 0;
};

ZipDirectory find_directory(const MappedFile& archive) {
  const std::string_view all = as_chars(archive.bytes());
  const std::size_t tail = all.size() - std::min(all.size(), kMaxEndRecordBytes);
  const std::size_t found = all.substr(tail).rfind(kEndRecord);
  if (found == std::string_view::npos) throw ZipRecord::damaged(archive);
  const std::size_t end = tail + found;
  if (end >= kLocator64Bytes && all.substr(end - kLocator64Bytes).starts_with(kLocator64)) {
    const std::uint64_t end64 = ZipRecord{archive, end - kLocator64Bytes, kLocator64}.u64(8);
    const ZipRecord record{archive, end64, kEndRecord64};
    if (end64 + 12 + record.u64(4) != end - kLocator64Bytes) throw ZipRecord::damaged(archive);
    return {record.u64(32), record.u64(48), end64};
  }
  const ZipRecord record{archive, end, kEndRecord};
  return {record.u16(10), record.u32(16), end};
}

// Returns the inflated size, the stored size and the local header's offset. ZIP64 moves those that do not fit
// in 32 bits to an extra field, in this order.
std::array<std::uint64_t, 3> sizes_of(const ZipRecord& entry) {
  std::array<std::uint64_t, 3> sizes{entry.u32(24), entry.u32(20), entry.u32(42)};
  const std::uint64_t extras = 46 + entry.u16(28);
  for (std::uint64_t at = extras; at + 4 <= extras + entry.u16(30); at += 4 + entry.u16(at + 2)) {
    if (entry.u16(at) != 1) continue;
    std::uint64_t next = at + 4;
    for (std::uint64_t& size : sizes) {
      if (size == UINT32_MAX) size = entry.u64(std::exchange(next, next + 8));
    }
  }
  return sizes;
}

ZipMember read_entry(const MappedFile& archive, const ZipRecord& entry) {
  const std::string name{as_chars(entry.bytes(46, entry.u16(28)))};
  const std::uint16_t method = entry.u16(10);
  if ((entry.u16(8) & 1U) != 0 || (method != kStored && method != kDeflated)) {
    throw file_error(archive.path(), "member '{}' is encrypted, or neither stored nor deflated", name);
  }
  // NumPy's local headers have no usable sizes, and their extra fields differ from the directory's.
  const auto [inflated_bytes, stored_bytes, offset] = sizes_of(entry);
  const ZipRecord local{archive, offset, kLocalHeader};
  return {name, local.bytes(30 + local.u16(26) + local.u16(28), stored_bytes), method == kDeflated,
          entry.u32(16), inflated_bytes};
}

std::vector<ZipMember> list_zip(const MappedFile& archive) {
  std::vector<ZipMember> members;
  auto [entries, offset, end] = find_directory(archive);
  for (; entries > 0; --entries) {
    const ZipRecord entry{archive, offset, kDirectoryEntry};
    members.push_back(read_entry(archive, entry));
    offset += 46 + entry.u16(28) + entry.u16(30) + entry.u16(32);
  }
  // This catches concatenated archives, where the last one's offsets would point into the first.
  if (offset != end) throw ZipRecord::damaged(archive);
  return members;
}

// Checks the CRC of an uncompressed member, in parallel.
void verify_stored(const MappedFile& archive, const ZipMember& member) {
  constexpr std::size_t kPieceBytes = 4 << 20;
  const auto* data = reinterpret_cast<const Bytef*>(member.data.data());
  std::vector<std::pair<uLong, std::size_t>> pieces(member.data.size() / kPieceBytes + 1);
  Parallel{}.for_each_slice(member.data.size(), kPieceBytes, [&](Slice piece, unsigned) {
    pieces[piece.begin / kPieceBytes] = {crc32_z(0, data + piece.begin, piece.size()), piece.size()};
  });
  uLong crc = 0;
  for (const auto& [part, bytes] : pieces) crc = crc32_combine(crc, part, static_cast<z_off_t>(bytes));
  if (crc == member.crc) return;
  throw data_error(
      fmt::format("{}: the file is damaged: '{}' does not match its checksum", archive.path(), member.name),
      "copy it again");
}

// Opens a member as an input named "ARCHIVE[NAME]", whose CRC is checked when its end is read. A deflated
// member is wrapped in a gzip header and trailer, so that the gzip decoder inflates and checks it.
std::unique_ptr<Input> open_zip_member(const std::shared_ptr<const MappedFile>& archive,
                                       const ZipMember& member) {
  const std::array sums{member.crc, static_cast<std::uint32_t>(member.inflated_bytes)};
  std::string header{member.deflated ? "\x1F\x8B\x08\0\0\0\0\0\0\xFF"sv : ""};
  std::string trailer{member.deflated ? as_chars(std::as_bytes(std::span{sums})) : ""};
  auto next_piece = [=, rest = member.data, piece = std::string{}]() mutable -> std::string_view {
    if (!header.empty()) return piece = std::exchange(header, {});
    if (rest.empty()) return piece = std::exchange(trailer, {});
    piece.resize(std::min<std::size_t>(rest.size(), 128 << 10));
    archive->copy(rest.first(piece.size()), piece.data());
    rest = rest.subspan(piece.size());
    if (rest.empty() && !member.deflated) verify_stored(*archive, member);
    return piece;
  };
  Input input =
      Input::from_pieces(fmt::format("{}[{}]", archive->path(), member.name), std::move(next_piece));
  if (member.deflated) input.decode_gzip();
  return std::make_unique<Input>(std::move(input));
}

constexpr std::string_view kMemberSuffix = ".npy";

std::vector<ZipMember> list_arrays(const MappedFile& archive) {
  std::vector<ZipMember> members = list_zip(archive);
  if (std::ranges::any_of(members, [](const ZipMember& member) { return member.name.ends_with(".pkl"); })) {
    throw data_error(archive.path() + ": this is a PyTorch file, a pickle, which is never loaded",
                     "save the vectors with numpy.save or safetensors");
  }
  std::erase_if(members, [](const ZipMember& member) { return !member.name.ends_with(kMemberSuffix); });
  if (members.empty()) {
    throw data_error(archive.path() + ": the ZIP archive holds no .npy files", "unzip it first");
  }
  return members;
}

// NOLINTNEXTLINE(performance-unnecessary-value-param): the table sets the signature.
std::unique_ptr<Reader> open_npz(std::unique_ptr<Input> input, const ReadRequest& request) {
  if (!input->starts_with("PK")) throw not_this_format(*input, "a NumPy .npz file");
  const auto archive = input->map_rest();
  const std::vector<ZipMember> members = list_arrays(*archive);
  ArrayFile file{input->name()};
  for (const ZipMember& member : members) {
    const NpyHeader header = NpyHeader::read(*open_zip_member(archive, member));
    file.arrays.push_back({member.name.substr(0, member.name.size() - kMemberSuffix.size()), header.shape,
                           header.value_type(request.options.dtype), header.string_bytes() != 0,
                           header.is_pickle()});
  }
  file.open_items = [&](std::size_t array) {
    return read_npy_items(open_zip_member(archive, members[array]), /*must_be_column=*/false);
  };
  file.open_rows = [&](std::size_t array, SharedIds ids, std::vector<NextItem> fields) {
    const ZipMember& member = members[array];
    auto content = open_zip_member(archive, member);
    ArrayLayout layout = NpyHeader::read(*content).layout(content->name(), request);
    Payload payload = Payload::rest_of(std::move(content));
    if (!member.deflated) {
      verify_stored(*archive, member);
      payload = Payload::part_of(archive, member.data.subspan(payload.header_bytes));
    }
    return read_array(std::move(payload), std::move(layout), std::move(ids), std::move(fields));
  };
  return read_named_arrays(file, request);
}

}  // namespace

const InputFormat kNpzFormat{"npz", ".npz", probe_magic<kLocalHeader>, open_npz};

}  // namespace hrxdb
