// Validates the header and section table of an .hrx or .hrxi file, and verifies its checksums.
#include "formats/hrx/container.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>

#include "base/bytes.h"
#include "base/checksum.h"
#include "base/errors.h"
#include "formats/format.h"
#include "formats/hrx/page_checksum.h"
#include "formats/reader.h"

namespace hrxdb::hrx {
namespace {

std::uint64_t checksum_of(const MappedFile& file, std::span<const std::byte> part) {
  Checksum checksum;
  std::vector<std::byte> buffer(std::min(kChunkBytes, part.size()));
  while (!part.empty()) {
    const std::size_t bytes = std::min(part.size(), buffer.size());
    file.copy_unchecked(part.first(bytes), buffer.data());
    checksum.add(buffer.data(), bytes);
    part = part.subspan(bytes);
  }
  return checksum.value();
}

Error mismatch(const MappedFile& file, const Section& section, const FileKind& kind) {
  return damaged(file.path(), fmt::format("section '{}' does not match its checksum", section.name.view()),
                 kind);
}

// Verifies pages against the file's table of page checksums. An old file has no such table, so there the
// first read from a section verifies that whole section.
class SectionChecks final : public PageChecks {
 public:
  SectionChecks(const MappedFile& file, const FileKind& kind, std::vector<Section> sections,
                std::uint64_t first_page, std::span<const std::uint64_t> table)
      : PageChecks{file.bytes().size()},
        file_{file},
        kind_{kind},
        sections_{std::move(sections)},
        first_page_{first_page},
        table_{table} {
    pass(0, first_page);  // The header has been checked.
  }

  void check(std::uint64_t first, std::uint64_t count, const std::byte* bytes) override {
    for (std::uint64_t page = first; page < first + count; ++page, bytes += kPageBytes) {
      // The table itself is not verified: if it is damaged, the worst result is that a good page fails.
      if (table_.empty()) {
        check_section(page);
      } else if (page - first_page_ < table_.size() && page_checksum(bytes) != table_[page - first_page_]) {
        throw mismatch(file_, section_at(page), kind_);
      }
    }
    pass(first, count);
  }

 private:
  [[nodiscard]] const Section& section_at(std::uint64_t page) const {
    const auto next = std::ranges::upper_bound(sections_, page * kPageBytes, {}, &Section::offset);
    return next == sections_.begin() ? *next : *std::prev(next);
  }

  void check_section(std::uint64_t page) {
    const std::scoped_lock lock{mutex_};
    if (has_passed(page)) return;
    const Section& section = section_at(page);
    if (checksum_of(file_, file_.bytes().subspan(section.offset, section.bytes)) != section.checksum) {
      throw mismatch(file_, section, kind_);
    }
    pass(section.offset / kPageBytes, (section.bytes + kPageBytes - 1) / kPageBytes);
  }

  const MappedFile& file_;
  FileKind kind_;
  std::vector<Section> sections_;
  std::uint64_t first_page_;
  std::span<const std::uint64_t> table_;
  std::mutex mutex_;
};

}  // namespace

Container::Container(Input& input, const FileKind& kind) : kind_{kind} {
  if (!input.starts_with(kind.magic)) throw not_this_format(input, fmt::format("an {} file", kind.suffix));
  file_ = input.map_rest();
  read_header();
  read_sections();

  static_assert(kPageBytes == kCheckedPageBytes);
  const std::uint64_t first_page = header_.header_bytes / kPageBytes;
  const std::span table = items_in<std::uint64_t>(find(kPages).value_or(std::span<const std::byte>{}));
  has_page_table_ = !table.empty();
  if (has_page_table_ && (sections_.back().name.view() != kPages ||
                          sections_.back().offset / kPageBytes != first_page + table.size())) {
    throw damaged("there is not one checksum for each page");
  }
  if (!sections_.empty()) {
    file_->set_checks(std::make_unique<SectionChecks>(*file_, kind, sections_, first_page, table));
  }
}

void Container::read_header() {
  const auto bytes = file_->bytes();
  if (bytes.size() < sizeof header_) throw wrong_size("at least ", kPageBytes);
  header_ = load<Header>(bytes.data());
  // The version is checked first, because a later one may change the meaning of the other fields.
  if (header_.version > kind_.version) {
    throw too_new(
        fmt::format("{} version {} (the newest known is {})", kind_.suffix, header_.version, kind_.version));
  }
  if (header_.version == 0 || header_.header_bytes == 0 || header_.header_bytes % kPageBytes != 0) {
    throw damaged("the header has an impossible version or size");
  }
  if (bytes.size() < header_.header_bytes) throw wrong_size("at least ", header_.header_bytes);
  if (Checksum{}.add(&bytes[kChecksumStart], header_.header_bytes - kChecksumStart).value() !=
      header_.checksum) {
    throw damaged("the header does not match its checksum");
  }
  if (bytes.size() != header_.file_bytes) throw wrong_size("", header_.file_bytes);
}

void Container::read_sections() {
  if (header_.section_count > (header_.header_bytes - sizeof(Header)) / sizeof(Section)) {
    throw damaged("the section table does not fit the header");
  }
  std::uint64_t end = header_.header_bytes;
  for (std::size_t i = 0; i < header_.section_count; ++i) {
    const auto section = load<Section>(&file_->bytes()[sizeof(Header) + i * sizeof(Section)]);
    const std::string_view name = section.name.view();
    if (section.offset < end || section.offset % kPageBytes != 0 ||
        saturating_add(section.offset, section.bytes) > header_.file_bytes) {
      throw damaged(fmt::format("section '{}' is out of place", name));
    }
    end = section.offset + section.bytes;
    sections_.push_back(section);
  }
  if (end != header_.file_bytes) throw damaged("the last section does not end the file");
}

std::optional<std::span<const std::byte>> Container::find(std::string_view section) const {
  const auto found = std::ranges::find(sections_, section, [](const Section& s) { return s.name.view(); });
  if (found == sections_.end()) return std::nullopt;
  return file_->bytes().subspan(found->offset, found->bytes);
}

void Container::verify() const {
  std::uint64_t end = header_.header_bytes;
  for (const Section& section : sections_) {
    if (as_chars(file_->bytes().subspan(end, section.offset - end)).find_first_not_of('\0') !=
        std::string_view::npos) {
      throw damaged(fmt::format("the padding before section '{}' is not zero", section.name.view()));
    }
    verify(section);
    end = section.offset + section.bytes;
  }
}

void Container::verify(std::string_view name) const {
  for (const Section& section : sections_) {
    if (section.name.view() == name) verify(section);
  }
}

void Container::verify(const Section& section) const {
  const std::span part = file_->bytes().subspan(section.offset, section.bytes);
  if (!has_page_table_) {
    file_->check(part.data(), part.size());
  } else if (checksum_of(*file_, part) != section.checksum) {
    throw mismatch(*file_, section, kind_);
  }
}

void Container::expect_known(const std::function<bool(std::string_view section)>& is_known) const {
  for (const Section& section : sections_) {
    const std::string_view name = section.name.view();
    if (section.required() && !is_known(name)) throw too_new(fmt::format("section '{}'", name));
  }
}

Error damaged(std::string_view name, std::string_view what, const FileKind& kind) {
  return data_error(fmt::format("{}: the file is damaged: {}", name, what),
                    fmt::format("copy or {} it again", kind.verb));
}

Error Container::damaged(std::string_view what) const { return hrx::damaged(file_->path(), what, kind_); }

Error Container::too_new(std::string_view what) const {
  return data_error(fmt::format("{}: the file needs a newer hrxdb, for {}", file_->path(), what),
                    fmt::format("upgrade hrxdb, or {} the file again with this one", kind_.verb));
}

Error Container::wrong_size(std::string_view bound, std::uint64_t expected) const {
  const std::size_t found = file_->bytes().size();
  return data_error(
      fmt::format("{}: found {} bytes, but expected {}{}", file_->path(), found, bound, expected),
      found < expected ? fmt::format("the file was cut short; copy or {} it again", kind_.verb)
                       : fmt::format("keep {} files apart instead of joining them", kind_.suffix));
}

}  // namespace hrxdb::hrx
