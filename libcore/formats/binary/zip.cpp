#include "formats/binary/zip.h"

#include <fmt/core.h>
#include <zlib.h>

#include <algorithm>
#include <array>
#include <utility>

#include "base/bytes.h"
#include "base/errors.h"
#include "base/thread_pool.h"
#include "io/decoders.h"

namespace hrxdb {
namespace {

using namespace std::string_view_literals;

// The offsets in this file are those of PKWARE's APPNOTE.TXT, section 4.3.
constexpr std::string_view kLocalHeader = "PK\3\4";
constexpr std::string_view kDirectoryEntry = "PK\1\2";
constexpr std::string_view kEndRecord = "PK\5\6";
constexpr std::string_view kEndRecord64 = "PK\6\6";
constexpr std::string_view kLocator64 = "PK\6\7";
constexpr std::size_t kLocator64Bytes = 20;
constexpr std::size_t kMaxEndRecordBytes = 22 + 65535;  // With a comment.
constexpr std::uint16_t kStored = 0;
constexpr std::uint16_t kDeflated = 8;

// A place in the archive. Every read from it is checked against the archive's end.
class Record {
 public:
  Record(const MappedFile& archive, std::uint64_t offset, std::string_view signature)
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

struct Directory {
  std::uint64_t entries = 0;
  std::uint64_t offset = 0;
  std::uint64_t end = 0;
};

Directory find_directory(const MappedFile& archive) {
  const std::string_view all = as_chars(archive.bytes());
  const std::size_t tail = all.size() - std::min(all.size(), kMaxEndRecordBytes);
  const std::size_t found = all.substr(tail).rfind(kEndRecord);
  if (found == std::string_view::npos) throw Record::damaged(archive);
  const std::size_t end = tail + found;
  if (end >= kLocator64Bytes && all.substr(end - kLocator64Bytes).starts_with(kLocator64)) {
    const std::uint64_t end64 = Record{archive, end - kLocator64Bytes, kLocator64}.u64(8);
    const Record record{archive, end64, kEndRecord64};
    if (end64 + 12 + record.u64(4) != end - kLocator64Bytes) throw Record::damaged(archive);
    return {record.u64(32), record.u64(48), end64};
  }
  const Record record{archive, end, kEndRecord};
  return {record.u16(10), record.u32(16), end};
}

// The inflated size, the stored size and the local header's offset. Each that did not fit in 32 bits
// is in an extra field, in this order.
std::array<std::uint64_t, 3> sizes_of(const Record& entry) {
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

ZipMember read_entry(const MappedFile& archive, const Record& entry) {
  const std::string name{as_chars(entry.bytes(46, entry.u16(28)))};
  const std::uint16_t method = entry.u16(10);
  if ((entry.u16(8) & 1U) != 0 || (method != kStored && method != kDeflated)) {
    throw data_error(
        fmt::format("{}: member '{}' is encrypted, or neither stored nor deflated", archive.path(), name));
  }
  // NumPy's local headers have no usable sizes, and other extra fields than the directory.
  const auto [inflated_bytes, stored_bytes, offset] = sizes_of(entry);
  const Record local{archive, offset, kLocalHeader};
  return {name, local.bytes(30 + local.u16(26) + local.u16(28), stored_bytes), method == kDeflated,
          entry.u32(16), inflated_bytes};
}

// A deflated member comes between a gzip header and trailer, so the gzip decoder inflates and checks it.
class MemberSource final : public ByteSource {
 public:
  MemberSource(std::shared_ptr<const MappedFile> archive, const ZipMember& member)
      : archive_{std::move(archive)}, member_{member}, data_{member.data} {
    if (!member.deflated) return;
    before_ = "\x1F\x8B\x08\0\0\0\0\0\0\xFF"sv;
    const std::array trailer{member.crc, static_cast<std::uint32_t>(member.inflated_bytes)};
    after_ = as_chars(std::as_bytes(std::span{trailer}));
  }

  std::optional<std::size_t> read(std::span<char> room, Wait /*wait*/) override {
    if (before_.empty() && !data_.empty()) {
      const std::size_t count = std::min(room.size(), data_.size());
      archive_->copy(data_.first(count), room.data());
      data_ = data_.subspan(count);
      if (data_.empty() && !member_.deflated) verify_stored(*archive_, member_);
      return count;
    }
    std::string& frame = before_.empty() ? after_ : before_;
    const std::size_t count = frame.copy(room.data(), room.size());
    frame.erase(0, count);
    return count;
  }

 private:
  std::shared_ptr<const MappedFile> archive_;
  ZipMember member_;
  std::string before_;
  std::span<const std::byte> data_;
  std::string after_;
};

}  // namespace

std::vector<ZipMember> list_zip(const MappedFile& archive) {
  std::vector<ZipMember> members;
  auto [entries, offset, end] = find_directory(archive);
  for (; entries > 0; --entries) {
    const Record entry{archive, offset, kDirectoryEntry};
    members.push_back(read_entry(archive, entry));
    offset += 46 + entry.u16(28) + entry.u16(30) + entry.u16(32);
  }
  // Of archives that were joined, the last one's offsets would lead into the first.
  if (offset != end) throw Record::damaged(archive);
  return members;
}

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

std::unique_ptr<Input> open_zip_member(std::shared_ptr<const MappedFile> archive, const ZipMember& member) {
  const std::string name = fmt::format("{}[{}]", archive->path(), member.name);
  std::unique_ptr<ByteSource> source = std::make_unique<MemberSource>(std::move(archive), member);
  if (member.deflated) source = decode_gzip(Input{name, std::move(source)});
  return std::make_unique<Input>(name, std::move(source));
}

}  // namespace hrxdb
