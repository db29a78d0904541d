#include "index/ivf/types.h"

#include <algorithm>
#include <array>

#include "index/ivf/build.h"
#include "index/ivf/engine.h"
#include "index/ivf/sections.h"

namespace hrxdb::index::ivf {
namespace {

bool knows(std::string_view section) {
  constexpr std::array kNames{kShape, kCentroids, kStarts, kRows, kCodebook, kCodes, kTerms};
  return std::ranges::count(kNames, section) != 0;
}

Parameters describe(const File& file) {
  const Sections sections{file};
  std::uint32_t longest = 0;
  for (std::size_t list = 0; list < sections.shape.lists; ++list) {
    longest = std::max(longest, sections.starts[list + 1] - sections.starts[list]);
  }
  Parameters parameters{{"lists", sections.shape.lists},
                        {"longest_list", longest},
                        {"probes", default_probes(sections.shape.lists)}};
  if (sections.shape.code_bytes != 0) parameters.emplace_back("code_bytes", sections.shape.code_bytes);
  return parameters;
}

}  // namespace

const Type kPqType{IndexType::kIvfPq, "ivf-pq", true, true, knows, build, describe, make_engine};
const Type kFlatType{IndexType::kIvfFlat, "ivf-flat", true, false, knows, build, describe, make_engine};

}  // namespace hrxdb::index::ivf
