// Writes sections while computing their checksums and those of each page, and fills in the header last.
#include "formats/hrx/container_writer.h"

#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "base/errors.h"
#include "base/names.h"
#include "formats/hrx/page_checksum.h"
#include "formats/reader.h"

namespace hrxdb::hrx {
namespace {

// The header has room for the most sections possible, because their number is not known when the first is
// written. Readers take the header's size from the file.
struct FullHeader {
  Header header;
  std::array<Section, 255> sections;
};
static_assert(sizeof(FullHeader) % kPageBytes == 0);

}  // namespace

ContainerWriter::ContainerWriter(const std::string& path, const FileKind& kind)
    : kind_{kind}, file_{path, OutputFile::Content::kPatched} {
  file_.write(std::string(sizeof(FullHeader), '\0'));
}

void ContainerWriter::read_first_section(std::uint64_t offset, std::span<std::byte> bytes) {
  file_.read_at(sections_.front().offset + offset, bytes);
}

void ContainerWriter::rewind_first_section() {
  file_.rewind(sections_.front().offset);
  page_.clear();
  page_checksums_ = SpillBuffer{};
  checksum_ = Checksum{};
}

void ContainerWriter::begin_section(std::string_view name, Need need) {
  Section section{.name = PaddedText<32>::of(name), .flags = static_cast<std::uint64_t>(need)};
  if (section.name.view() != name || sections_.size() == std::tuple_size_v<decltype(FullHeader::sections)>) {
    throw usage_error(fmt::format("{}: the header has no room for section '{}'", file_.name(), name));
  }
  if (!sections_.empty()) end_section();
  section.offset = (file_.size() + kPageBytes - 1) / kPageBytes * kPageBytes;
  put(std::string(section.offset - file_.size(), '\0'));
  sections_.push_back(section);
  checksum_ = Checksum{};
}

void ContainerWriter::write(const void* data, std::size_t bytes) {
  checksum_.add(data, bytes);
  put({static_cast<const char*>(data), bytes});
}

void ContainerWriter::put(std::string_view bytes) {
  file_.write(bytes);
  while (!bytes.empty()) {
    std::string_view piece = bytes.substr(0, kPageBytes - page_.size());
    bytes.remove_prefix(piece.size());
    if (piece.size() < kPageBytes) piece = page_ += piece;
    if (piece.size() < kPageBytes) return;
    const std::uint64_t checksum = page_checksum(reinterpret_cast<const std::byte*>(piece.data()));
    page_checksums_.write(&checksum, sizeof checksum);
    page_.clear();
  }
}

void ContainerWriter::end_section() {
  sections_.back().bytes = file_.size() - sections_.back().offset;
  sections_.back().checksum = checksum_.value();
}

SpillBuffer& ContainerWriter::add_section(std::string_view name, Need need) {
  return pending_.emplace_back(PendingSection{std::string{name}, need, SpillBuffer{}}).bytes;
}

Header ContainerWriter::finish(std::uint64_t rows, std::uint32_t dims, DType dtype, std::uint64_t bad_rows) {
  for (PendingSection& pending : pending_) {
    pending.bytes.finish();
    copy_section(pending.name, pending.need, pending.bytes);
  }
  begin_section(kPages, Need::kSkippable);  // Its padding completes the last page.
  SpillBuffer checksums = std::exchange(page_checksums_, SpillBuffer{});
  const std::span table = checksums.finish();
  write(table.data(), table.size());
  end_section();
  FullHeader full{};
  std::ranges::copy(sections_, full.sections.begin());
  full.header = {.magic = PaddedText<8>::of(kind_.magic),
                 .version = kind_.version,
                 .header_bytes = sizeof full,
                 .file_bytes = file_.size(),
                 .rows = rows,
                 .bad_rows = bad_rows,
                 .dims = dims,
                 .section_count = static_cast<std::uint32_t>(sections_.size()),
                 .dtype = PaddedText<8>::of(name_of(dtype))};
  const auto covered = std::as_bytes(std::span{&full, 1}).subspan(kChecksumStart);
  full.header.checksum = Checksum{}.add(covered.data(), covered.size()).value();
  file_.write_at(0, &full, sizeof full);
  file_.sync();
  return full.header;
}

void ContainerWriter::copy_section(std::string_view name, Need need, const SpillBuffer& bytes) {
  begin_section(name, need);
  std::vector<char> buffer(kChunkBytes);
  for (std::uint64_t done = 0; done < bytes.size(); done += buffer.size()) {
    const std::size_t count = std::min<std::uint64_t>(buffer.size(), bytes.size() - done);
    bytes.copy(done, count, buffer.data());
    write(buffer.data(), count);
  }
}

}  // namespace hrxdb::hrx
