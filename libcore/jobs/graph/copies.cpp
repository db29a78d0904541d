// Hashes a sample of the rows to find those that are common, and reads all the rows only if there are any.
#include "jobs/graph/copies.h"

#include <algorithm>
#include <array>
#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "backend/segments.h"
#include "base/digest.h"
#include "base/random.h"
#include "kernels/contract/portable.h"
#include "search/placement.h"

namespace hrxdb::jobs {
namespace {

constexpr std::uint64_t kLeastSampleStep = 32;
constexpr std::uint64_t kMostSampleRows = 1 << 20;
constexpr std::size_t kLeastSampledCopies = 4;
constexpr std::size_t kTaskValues = 1 << 16;
constexpr std::size_t kTaskStarts = 1 << 12;
constexpr std::uint64_t kStepRows = 1 << 18;

// Calls use(index, values) for each of the rows, on all threads.
template <typename Use>
void for_each_row(const Corpus& corpus, std::span<const std::uint64_t> rows, const Parallel& parallel,
                  const Use& use) {
  const std::size_t dims = corpus.dims();
  parallel.for_each_slice(rows.size(), kTaskValues / dims + 1, [&](Slice slice, unsigned) {
    std::vector<float> values(slice.size() * dims);
    corpus.gather(rows.subspan(slice.begin, slice.size()), values);
    for (std::size_t i = 0; i < slice.size(); ++i)
      use(slice.begin + i, std::span{values}.subspan(i * dims, dims));
  });
}

std::uint64_t hash_of(std::span<const float> values) { return Digest{}.add_list(values).value(); }

// The hash of a row's first few values, which tells most rows from the common ones at a fraction of the cost.
std::uint64_t hash_of_start(const backend::Segments& segments, std::uint64_t row) {
  std::array<float, 8> values{};
  RowBlock start = segments.locate(row, 1).values;
  start.dims = std::min<std::uint32_t>(start.dims, values.size());
  start.check();
  read_row(start, 0, values.data());
  return hash_of(values);
}

struct CommonRow {
  std::uint64_t example = 0;
  std::uint64_t copies = 0;  // Met so far.
};

std::unordered_map<std::uint64_t, CommonRow> find_common_rows(const Corpus& corpus, RowRange range,
                                                              const RowSet& excluded,
                                                              const Parallel& parallel) {
  const std::uint64_t step = std::max(kLeastSampleStep, range.size() / kMostSampleRows);
  std::vector<std::uint64_t> sample(range.size() / step);
  for (std::size_t i = 0; i < sample.size(); ++i)
    sample[i] = range.begin + i * step + random_word(0, i) % step;
  std::erase_if(sample, [&](std::uint64_t row) { return excluded.contains(row); });
  std::vector<std::pair<std::uint64_t, std::uint64_t>> hashed(sample.size());
  for_each_row(corpus, sample, parallel, [&](std::size_t i, std::span<const float> values) {
    hashed[i] = {hash_of(values), sample[i]};
  });
  std::ranges::sort(hashed);

  std::unordered_map<std::uint64_t, CommonRow> common;
  for (std::size_t i = 0; i + kLeastSampledCopies <= hashed.size(); ++i) {
    if (hashed[i].first == hashed[i + kLeastSampledCopies - 1].first)
      common.try_emplace(hashed[i].first, CommonRow{hashed[i].second});
  }
  return common;
}

}  // namespace

RowSet without_surplus_copies(const Corpus& corpus, const SearchOptions& options, std::uint64_t kept,
                              const Parallel& parallel) {
  const RowRange range = options.rows & RowRange{0, corpus.rows()};
  auto common = find_common_rows(corpus, range, options.excluded, parallel);
  if (common.empty()) return options.excluded;

  const backend::Source source = source_of(corpus);
  const backend::Segments segments{source.segments};
  std::unordered_set<std::uint64_t> common_starts;
  for (const auto& [hash, row] : common) common_starts.insert(hash_of_start(segments, row.example));

  RowSet::Bitmap surplus(kernels::ceil_div<std::uint64_t>(corpus.rows(), 64));
  for (std::uint64_t first = range.begin; first < range.end; first += kStepRows) {
    std::vector<std::uint64_t> rows(std::min(kStepRows, range.end - first));
    parallel.for_each(rows.size(), kTaskStarts, [&](std::size_t i, unsigned) {
      const std::uint64_t row = first + i;
      rows[i] = !options.excluded.contains(row) && common_starts.contains(hash_of_start(segments, row))
                    ? row
                    : kAllRows;
    });
    std::erase(rows, kAllRows);
    std::vector<CommonRow*> originals(rows.size());
    for_each_row(corpus, rows, parallel, [&](std::size_t i, std::span<const float> values) {
      const auto found = common.find(hash_of(values));
      if (found == common.end()) return;
      std::vector<float> example(values.size());
      corpus.gather({&found->second.example, 1}, example);
      if (std::ranges::equal(std::as_bytes(values), std::as_bytes(std::span{example})))
        originals[i] = &found->second;
    });
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (originals[i] != nullptr && ++originals[i]->copies > kept)
        surplus[rows[i] / 64] |= std::uint64_t{1} << rows[i] % 64;
    }
  }
  return options.excluded | RowSet::from_bitmap(std::move(surplus));
}

}  // namespace hrxdb::jobs
