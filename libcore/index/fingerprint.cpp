#include "index/fingerprint.h"

#include <algorithm>
#include <vector>

#include "formats/hrx/checksum.h"

namespace hrxdb::index {
namespace {

// Both are part of the file format.
constexpr std::uint64_t kRuns = 64;
constexpr std::uint64_t kRunValues = 1 << 15;

}  // namespace

std::uint64_t fingerprint_of(const Corpus& corpus) {
  hrx::Checksum checksum;
  std::vector<float> values(corpus.dims());
  const auto add_rows = [&](std::uint64_t first, std::uint64_t count) {
    for (std::uint64_t row = first; row < first + count; ++row) {
      corpus.gather({&row, 1}, values);
      checksum.add(values.data(), values.size() * sizeof(float));
    }
  };

  const std::uint64_t run_rows = std::max<std::uint64_t>(kRunValues / std::max(corpus.dims(), 1U), 1);
  if (corpus.rows() <= kRuns * run_rows) {
    add_rows(0, corpus.rows());
  } else {
    for (std::uint64_t run = 0; run < kRuns; ++run) {
      add_rows(run * (corpus.rows() - run_rows) / (kRuns - 1), run_rows);
    }
  }
  return checksum.value();
}

}  // namespace hrxdb::index
