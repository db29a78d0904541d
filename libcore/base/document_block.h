// A view of documents in host memory. A document is a row of one or more vectors, as Metric::kMaxSim scores.
#pragma once

#include <cstdint>
#include <span>

#include "base/row_block.h"

namespace hrxdb {

struct DocumentBlock {
  RowBlock vectors;
  // For each document, its rows of `vectors`, in rising order. There may be padding between them. A document
  // with no vectors is a bad row.
  std::span<const RowRange> ranges;

  [[nodiscard]] bool empty() const { return ranges.empty(); }
  [[nodiscard]] RowBlock operator[](std::uint64_t index) const {
    return vectors.slice(ranges[index].begin, ranges[index].size());
  }
  [[nodiscard]] DocumentBlock slice(std::uint64_t first, std::uint64_t count) const {
    return {vectors, ranges.subspan(first, count)};
  }
  // Stands for the documents wherever rows are only counted. It has no data, so that code for plain rows can
  // never take a vector for a row.
  [[nodiscard]] RowBlock shape() const {
    return {nullptr, ranges.size(), vectors.dims, vectors.dtype, 0, vectors.file};
  }
  // From the first document's first vector to the last one's last.
  [[nodiscard]] RowBlock extent() const {
    return empty() ? RowBlock{}
                   : vectors.slice(ranges.front().begin, ranges.back().end - ranges.front().begin);
  }
  [[nodiscard]] std::uint64_t count_vectors() const {
    std::uint64_t count = 0;
    for (const RowRange& range : ranges) count += range.size();
    return count;
  }
};

// Whether a document has vectors, and none of them holds NaN or infinity.
inline bool is_good_document(const RowBlock& vectors) { return vectors.rows != 0 && all_finite(vectors); }

}  // namespace hrxdb
