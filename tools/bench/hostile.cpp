#include "bench/hostile.h"

#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/half.h"
#include "bench/generator.h"
#include "bench/pages.h"
#include "bench/slices.h"
#include "hrxdb/searcher.h"
#include "kernels/contract/bits.h"
#include "kernels/contract/key.h"

namespace hrxdb::bench {
namespace {

struct RatedRow {
  float merit = 0;  // Higher is better, under any metric.
  std::uint64_t row = 0;
};

std::vector<RatedRow> rate_rows(std::span<const float> query, Metric metric, const Corpus& rows) {
  std::vector<float> scores(rows.rows());
  Searcher searcher{rows, {.device = "cpu", .sketch = Sketch::kNone}};
  const std::string problem = searcher.score_all(query, {.metric = metric}, scores).front();
  if (!problem.empty()) throw data_error("query 0: " + problem, "name a file of good queries with -q");

  std::vector<RatedRow> rated;
  rated.reserve(scores.size());
  for (std::uint64_t row = 0; row < scores.size(); ++row) {
    if (!std::isnan(scores[row])) rated.push_back({kernels::oriented(metric, scores[row]), row});
  }
  if (rated.empty()) throw data_error(rows.name() + ": no row can match, so there is nothing to arrange");
  return rated;
}

void scatter_copies(std::span<RatedRow> rated, double share, std::uint64_t seed) {
  const RatedRow best = *std::ranges::max_element(rated, {}, &RatedRow::merit);
  const std::uint64_t key = stream_key(seed, Stream::kCopies);
  // Selection sampling: each row's chance is the copies still wanted over the rows still to come.
  auto wanted = static_cast<std::uint64_t>(std::llround(share * static_cast<double>(rated.size())));
  for (std::size_t i = 0; wanted > 0; ++i) {
    if (random_word(key, i) % (rated.size() - i) >= wanted) continue;
    rated[i] = best;
    --wanted;
  }
}

template <class Value, class Narrow>
Corpus copy_rows(const Corpus& rows, std::span<const RatedRow> order, DType dtype, Narrow narrow,
                 Parallel& parallel) {
  const std::uint32_t dims = rows.dims();
  const auto copy = allocate_rows<Value>(order.size(), dims);
  for_each_slice(parallel, order.size(), dims, [&](Slice slice, unsigned) {
    std::vector<float> values(dims);
    for (std::uint64_t i = slice.begin; i < slice.end; ++i) {
      rows.gather({&order[i].row, 1}, values);
      std::ranges::transform(values, copy.get() + i * dims, narrow);
    }
  });
  return Corpus::from_memory(copy.get(), dtype, order.size(), dims, copy);
}

}  // namespace

Corpus arrange_against(std::span<const float> query, Metric metric, const Corpus& rows,
                       const Hostility& hostility, std::uint64_t seed, Parallel& parallel) {
  std::vector<RatedRow> order = rate_rows(query, metric, rows);
  scatter_copies(order, hostility.copies, seed);
  if (hostility.order == "ascending") {
    std::ranges::sort(order, {}, [](const RatedRow& each) { return std::pair{each.merit, each.row}; });
  }

  if (metric == Metric::kHamming) {
    return copy_rows<std::uint8_t>(rows, order, rows.dtype(), kernels::byte_of, parallel);
  }
  if (rows.dtype() != DType::kF16)
    return copy_rows<float>(rows, order, DType::kF32, std::identity{}, parallel);
  return copy_rows<std::uint16_t>(
      rows, order, DType::kF16, [](float x) { return float_to_half(x); }, parallel);
}

}  // namespace hrxdb::bench
