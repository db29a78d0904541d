// Opens, validates and describes an IVF index, and defines the table entries of its two types.
#include "index/ivf/sections.h"

#include <algorithm>
#include <array>
#include <vector>

namespace hrxdb::index::ivf {
namespace {

bool knows(std::string_view section) {
  constexpr std::array kNames{kShape, kCentroids, kStarts, kRows, kCodebook, kCodes, kTerms};
  return std::ranges::count(kNames, section) != 0;
}

Parameters describe(const File& file) {
  const IvfSections sections{file};
  std::uint32_t longest = 0;
  for (std::size_t list = 0; list < sections.shape.lists; ++list) {
    longest = std::max(longest, sections.lists.starts[list + 1] - sections.lists.starts[list]);
  }
  Parameters parameters{{"lists", sections.shape.lists},
                        {"longest_list", longest},
                        {"probes", default_probes(sections.shape.lists)}};
  if (sections.shape.code_bytes != 0) parameters.emplace_back("code_bytes", sections.shape.code_bytes);
  return parameters;
}

}  // namespace

IvfSections::IvfSections(const File& file) : shape{file.array<IvfShape>(kShape, 1).front()} {
  for (const std::string_view name : {kShape, kCentroids, kStarts, kRows, kCodebook}) file.verify(name);
  const bool flat = file.type().type == IndexType::kIvfFlat;
  if (shape.lists == 0 || (shape.code_bytes == 0) != flat || shape.code_bytes > file.dims() ||
      file.rows() > kMaxRows || file.metric() == Metric::kHamming) {
    throw file.damaged("no index has this shape");
  }
  lists.centroids = file.array<float>(kCentroids, std::uint64_t{shape.lists} * file.dims());
  const std::span starts = lists.starts = file.array<std::uint32_t>(kStarts, std::uint64_t{shape.lists} + 1);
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

void IvfSections::check_rows(const File& file) const {
  std::vector<bool> seen(file.rows());
  for (const std::uint32_t row : lists.rows) {
    if (row >= file.rows() || seen[row]) {
      throw file.damaged("the lists do not hold distinct rows of the corpus");
    }
    seen[row] = true;
  }
}

const Type kPqType{IndexType::kIvfPq, "ivf-pq", true, true, knows, build, describe, make_engine};
const Type kFlatType{IndexType::kIvfFlat, "ivf-flat", true, false, knows, build, describe, make_engine};

}  // namespace hrxdb::index::ivf
