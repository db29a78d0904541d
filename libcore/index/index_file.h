// An open .hrxi file: the container of an .hrx file, a manifest, and the sections of one type of index.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>

#include "backend/engine.h"
#include "base/bytes.h"
#include "formats/hrx/container.h"
#include "hrxdb/corpus.h"
#include "hrxdb/index.h"

namespace hrxdb::index {

struct Type;

inline constexpr std::string_view kManifestSection = "index";

// The section that every index has; hrxdb(5) specifies it. The corpus's shape and its number of bad rows are
// in the file's header.
struct Manifest {
  hrx::PaddedText<16> type;
  hrx::PaddedText<16> metric;
  std::uint64_t seed = 0;
  std::uint64_t fingerprint = 0;
  std::uint64_t first_bad_row = 0;
  std::uint64_t zero_rows = 0;
  std::uint64_t rows_checksum = 0;
};
static_assert(sizeof(Manifest) == 72);

// Recognises an index by its magic number or else by its suffix, so that one with a damaged header is not
// mistaken for another format.
bool is_index(Input& input);

// A checksum of the values of a small corpus, and of runs of rows spread over a large one, so that it takes
// milliseconds at any size. The files' formats, and where one ends and the next begins, do not matter.
std::uint64_t fingerprint_of(const Corpus& corpus);

// A checksum of every row as FP32. An index built by version 1.0.0 has only this one, which is several times
// slower to compute than rows_checksum().
std::uint64_t checksum_of(const Corpus& corpus, unsigned threads);

class File : public hrx::Container {
 public:
  // Checks the header and the manifest.
  explicit File(Input& input);

  [[nodiscard]] const std::string& name() const { return mapping()->path(); }
  [[nodiscard]] const Manifest& manifest() const { return manifest_; }
  [[nodiscard]] const Type& type() const { return *type_; }
  [[nodiscard]] Metric metric() const { return metric_; }
  // These three describe the corpus that was indexed.
  [[nodiscard]] std::uint64_t rows() const { return header().rows; }
  [[nodiscard]] std::uint32_t dims() const { return header().dims; }
  [[nodiscard]] backend::RowStats row_stats() const {
    return {header().bad_rows, manifest_.first_bad_row, manifest_.zero_rows};
  }

  // A section that must be there, and hold exactly `count` values.
  template <typename Value>
  [[nodiscard]] std::span<const Value> array(std::string_view section, std::uint64_t count) const {
    return {reinterpret_cast<const Value*>(sized(section, saturating_multiply(count, sizeof(Value)))), count};
  }

  // Throws unless the index was built from exactly these values.
  void expect_corpus(const Corpus& corpus, unsigned threads) const;

 private:
  [[nodiscard]] const std::byte* sized(std::string_view section, std::uint64_t bytes) const;

  Manifest manifest_;
  const Type* type_ = nullptr;
  Metric metric_ = Metric::kCosine;
};

}  // namespace hrxdb::index

struct hrxdb::Index::Impl {
  index::File file;
};
