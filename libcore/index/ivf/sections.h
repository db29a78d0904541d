// The sections of an ivf-pq or ivf-flat index, as hrxdb(5) specifies them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "backend/list_scanner.h"
#include "index/index_type.h"

namespace hrxdb::index::ivf {

inline constexpr std::string_view kShape = "ivf.shape";
inline constexpr std::string_view kCentroids = "ivf.centroids";
inline constexpr std::string_view kStarts = "ivf.starts";
inline constexpr std::string_view kRows = "ivf.rows";
inline constexpr std::string_view kCodebook = "pq.codebook";
inline constexpr std::string_view kCodes = "pq.codes";
inline constexpr std::string_view kTerms = "pq.terms";

// Rows are numbered in 32 bits, with room for a scan to step past the last.
inline constexpr std::uint64_t kMaxRows = 4'000'000'000;

struct IvfShape {
  std::uint32_t lists = 0;
  std::uint32_t code_bytes = 0;  // 0 in a flat index.
};

// Views of the sections, valid as long as the file.
struct IvfSections {
  // Verifies the checksums of all sections but the codes and their terms, which are most of the file. Even if
  // those are damaged, a search is safe and its scores are exact.
  explicit IvfSections(const File& file);

  // Throws unless the lists' rows are distinct rows of the corpus, which a GPU's selection relies on.
  void check_rows(const File& file) const;

  IvfShape shape;
  backend::InvertedLists lists;
};

// The lists that a query scans unless its Effort says otherwise.
std::uint32_t default_probes(std::uint32_t lists);

// These are Type::build and Type::make_engine for both types.
std::string build(const Corpus& corpus, const IndexOptions& options, const DeviceOptions& device,
                  hrx::ContainerWriter& writer);
std::unique_ptr<IndexEngine> make_engine(const File& file, const Corpus& corpus,
                                         const DeviceOptions& options);

extern const Type kPqType;
extern const Type kFlatType;

}  // namespace hrxdb::index::ivf
