// The sections of an ivf-pq or ivf-flat index, as hrxdb(5) specifies them.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>

#include "backend/list_scanner.h"
#include "index/index_file.h"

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

struct Shape {
  std::uint32_t lists = 0;
  std::uint32_t code_bytes = 0;  // 0 in a flat index.
};

// Valid as long as the file.
struct Sections {
  // Verifies all but the codes and their terms, which are most of the file. Whatever those hold, a search is
  // safe and its scores are exact.
  explicit Sections(const File& file);

  // Throws unless the lists' rows are distinct rows of the corpus, which a GPU's selection relies on.
  void check_rows(const File& file) const;

  Shape shape;
  std::span<const float> centroids;
  std::span<const std::uint32_t> starts;  // Of each list, and then the end of the last.
  backend::InvertedLists lists;
};

}  // namespace hrxdb::index::ivf
