#include "index/fingerprint.h"

#include <algorithm>
#include <vector>

#include "base/checksum.h"
#include "base/thread_pool.h"
#include "kernels/contract/portable.h"

namespace hrxdb::index {
namespace {

// Both are part of the file format.
constexpr std::uint64_t kRuns = 64;
constexpr std::uint64_t kRunValues = 1 << 15;

constexpr std::size_t kTaskRuns = 16;

std::uint64_t run_rows_of(const Corpus& corpus) {
  return std::max<std::uint64_t>(kRunValues / std::max(corpus.dims(), 1U), 1);
}

void add_rows(Checksum& checksum, const Corpus& corpus, std::uint64_t first, std::uint64_t count) {
  std::vector<float> values(corpus.dims());
  for (std::uint64_t row = first; row < first + count; ++row) {
    corpus.gather({&row, 1}, values);
    checksum.add(values.data(), values.size() * sizeof(float));
  }
}

}  // namespace

std::uint64_t fingerprint_of(const Corpus& corpus) {
  Checksum checksum;
  const std::uint64_t run_rows = run_rows_of(corpus);
  if (corpus.rows() <= kRuns * run_rows) {
    add_rows(checksum, corpus, 0, corpus.rows());
  } else {
    for (std::uint64_t run = 0; run < kRuns; ++run) {
      add_rows(checksum, corpus, run * (corpus.rows() - run_rows) / (kRuns - 1), run_rows);
    }
  }
  return checksum.value();
}

std::uint64_t checksum_of(const Corpus& corpus, unsigned threads) {
  const std::uint64_t run_rows = run_rows_of(corpus);
  std::vector<std::uint64_t> runs(kernels::ceil_div(corpus.rows(), run_rows));
  Parallel{threads}.for_each(runs.size(), kTaskRuns, [&](std::size_t run, unsigned) {
    Checksum checksum;
    add_rows(checksum, corpus, run * run_rows, std::min(run_rows, corpus.rows() - run * run_rows));
    runs[run] = checksum.value();
  });
  return Checksum{}.add(runs.data(), runs.size() * sizeof runs[0]).value();
}

}  // namespace hrxdb::index
