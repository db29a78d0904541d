#include "index/ivf/sections.h"

#include <algorithm>
#include <vector>

#include "index/index_type.h"

namespace hrxdb::index::ivf {

Sections::Sections(const File& file) : shape{file.array<Shape>(kShape, 1).front()} {
  for (const std::string_view name : {kShape, kCentroids, kStarts, kRows, kCodebook}) file.verify(name);
  const bool flat = file.type().type == IndexType::kIvfFlat;
  if (shape.lists == 0 || (shape.code_bytes == 0) != flat || shape.code_bytes > file.dims() ||
      file.rows() > kMaxRows || file.metric() == Metric::kHamming) {
    throw file.damaged("no index has this shape");
  }
  centroids = file.array<float>(kCentroids, std::uint64_t{shape.lists} * file.dims());
  starts = file.array<std::uint32_t>(kStarts, std::uint64_t{shape.lists} + 1);
  if (starts.front() != 0 || !std::ranges::is_sorted(starts) || starts.back() == 0 ||
      starts.back() > file.rows()) {
    throw file.damaged("the lists are out of order");
  }
  lists.rows = file.array<std::uint32_t>(kRows, starts.back());
  if (flat) return;

  const auto places = kernels::round_up<std::uint64_t>(starts.back(), kernels::kListGroupRows);
  lists.code_bytes = shape.code_bytes;
  lists.codebook = file.array<float>(kCodebook, std::uint64_t{file.dims()} * kernels::kCodewords);
  lists.codes = file.array<std::uint8_t>(kCodes, places * shape.code_bytes);
  lists.terms = file.array<float>(kTerms, places);
}

void Sections::check_rows(const File& file) const {
  std::vector<bool> seen(file.rows());
  for (const std::uint32_t row : lists.rows) {
    if (row >= file.rows() || seen[row]) {
      throw file.damaged("the lists do not hold distinct rows of the corpus");
    }
    seen[row] = true;
  }
}

}  // namespace hrxdb::index::ivf
