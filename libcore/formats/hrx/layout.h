// The on-disk layout of .hrx and .hrxi files, as hrxdb(5) specifies it. These structs must never change.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace hrxdb::hrx {

// The two kinds of file differ in their magic number and in the sections that they hold.
struct FileKind {
  std::string_view magic;  // As in PNG, it has bytes that a text-mode transfer would change.
  std::uint32_t version = 0;
  std::string_view suffix;
  std::string_view verb;  // "ingest" or "build", for hints such as "build it again".
};
inline constexpr FileKind kCorpusFile{"\x89HRX\r\n\x1A\n", 1, ".hrx", "ingest"};
inline constexpr FileKind kIndexFile{"\x89HRI\r\n\x1A\n", 1, ".hrxi", "build"};

inline constexpr std::uint64_t kPageBytes = 4096;

// Text padded with zero bytes.
template <std::size_t kBytes>
struct PaddedText {
  std::array<char, kBytes> characters{};

  static PaddedText of(std::string_view text) {
    PaddedText name;
    text.copy(name.characters.data(), kBytes);
    return name;
  }
  [[nodiscard]] std::string_view view() const {
    const std::string_view all{characters.data(), kBytes};
    return all.substr(0, all.find('\0'));
  }
};

struct Header {
  PaddedText<8> magic;
  std::uint32_t version = 0;
  std::uint32_t header_bytes = 0;  // Includes the section table and the padding after it.
  std::uint64_t checksum = 0;      // Covers the rest of the header, from kChecksumStart.
  std::uint64_t file_bytes = 0;
  std::uint64_t rows = 0;
  std::uint64_t bad_rows = 0;  // The number of bad rows that `skip_bad` let through.
  std::uint32_t dims = 0;
  std::uint32_t section_count = 0;
  PaddedText<8> dtype;
};
inline constexpr std::size_t kChecksumStart = offsetof(Header, file_bytes);

// Whether a reader that does not know a section may ignore it. It is bit 0 of Section::flags.
enum class Need : std::uint8_t { kSkippable = 0, kRequired = 1 };

// An entry of the section table, which follows the header.
struct Section {
  PaddedText<32> name;
  std::uint64_t flags = 0;
  std::uint64_t offset = 0;  // A multiple of kPageBytes.
  std::uint64_t bytes = 0;
  std::uint64_t checksum = 0;

  [[nodiscard]] bool required() const { return (flags & 1U) != 0; }
};

static_assert(sizeof(Header) == 64 && sizeof(Section) == 64);

// The last section, with a checksum for each page between the header and itself. Files from 1.0.0 lack it.
inline constexpr std::string_view kPages = "pages";

inline constexpr std::string_view kVectors = "vectors";                // rows x dims values, row by row.
inline constexpr std::string_view kRowsChecksum = "vectors.checksum";  // See store/rows_checksum.h.
inline constexpr std::string_view kMetric = "vectors.metric";          // FileFacts::metric.
inline constexpr std::string_view kValueNames = "vectors.names";       // FileFacts::value_names, one a line.
// Only in a file of documents. For each row, 64 bits: how many vectors it and the rows before it have.
inline constexpr std::string_view kDocumentEnds = "documents.ends";
inline constexpr std::string_view kIdEnds = "ids.ends";    // For each row, 64 bits: where its id ends.
inline constexpr std::string_view kIdBytes = "ids.bytes";  // The ids, end to end.

}  // namespace hrxdb::hrx
