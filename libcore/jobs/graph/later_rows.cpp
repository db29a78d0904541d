// Makes threshold searches of one depth, and goes deeper for the rows whose lists come back full.
#include "jobs/graph/later_rows.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/cancellation.h"
#include "search/request.h"

namespace hrxdb::jobs {
namespace {

// A search first has room for so many times k hits, and if that is too few, for ever more.
constexpr std::uint64_t kFirstDepthPerPlace = 6;
constexpr std::uint64_t kDeepening = 8;

}  // namespace

LaterRows::LaterRows(Job& job, const SearchOptions& options, const Guesses& guesses, backend::Engine& engine,
                     bool is_reordered)
    : job_{job}, options_{options}, guesses_{guesses}, engine_{engine}, is_reordered_{is_reordered} {}

bool LaterRows::search(Slice places, std::vector<LaterPair>& pairs) {
  std::vector<std::size_t> open(places.size());
  std::iota(open.begin(), open.end(), places.begin);
  const Limits& limits = job_.searcher().impl().limits;
  for (std::uint64_t depth = kFirstDepthPerPlace * (options_.k + 1); !open.empty(); depth *= kDeepening) {
    if (depth > limits.depth) return false;
    const std::size_t step = std::max<std::size_t>(limits.hits / depth, 1);
    const std::vector<std::size_t> wanted = std::exchange(open, {});
    for (std::size_t first = 0; first < wanted.size(); first += step) {
      if (!search(std::span{wanted}.subspan(first, std::min(step, wanted.size() - first)), depth, pairs,
                  open))
        return false;
    }
  }
  return true;
}

// Appends the pairs of each row at these places or, if it has too many, its place to `open`.
bool LaterRows::search(std::span<const std::size_t> places, std::uint64_t depth,
                       std::vector<LaterPair>& pairs, std::vector<std::size_t>& open) {
  queries_.rows.clear();
  bounds_.clear();
  for (const std::size_t place : places) {
    queries_.rows.push_back(engine_.takes_rows() ? engine_row(place) : guesses_.rows[place]);
    const float guess = kernels::oriented(options_.metric, guesses_.scores[place]);
    bounds_.push_back(kernels::lower_is_better(options_.metric) ? ScoreBounds{.max = guess}
                                                                : ScoreBounds{.min = guess});
  }
  backend::Batch batch = queries_.batch_for(engine_, job_, parallel_);
  if (!is_reordered_) {
    std::vector<std::size_t> valid = valid_places(places);
    if (valid.size() < places.size()) return valid.empty() || search(valid, depth, pairs, open);
    batch.excluded = options_.excluded;
  }
  batch.rows = {engine_row(places.front()) + 1, engine_rows_};
  if (batch.rows.empty()) return true;
  batch.k = std::min(depth, batch.rows.size());
  batch.bounds = bounds_.data();
  batch.has_tight_bounds = depth == kFirstDepthPerPlace * (options_.k + 1);
  hits_.reserve(batch.count * batch.k);
  counts_.resize(batch.count);
  throw_if_cancelled();
  engine_.search(batch, {{hits_.data(), batch.count * batch.k}, counts_});

  for (std::size_t i = 0; i < places.size(); ++i) {
    if (counts_[i] == depth) {
      open.push_back(places[i]);
      continue;
    }
    // The next list's rows are far apart in the table that renumbers them.
    for (std::size_t j = 0; is_reordered_ && i + 1 < places.size() && j < counts_[i + 1]; ++j)
      __builtin_prefetch(&guesses_.rows[hits_.data()[(i + 1) * batch.k + j].row]);
    const std::uint64_t own = engine_row(places[i]);
    for (const Hit& hit : std::span{hits_.data() + i * batch.k, counts_[i]}) {
      if (std::isinf(hit.score)) return false;  // The job's own search reports it.
      if (hit.row > own)
        pairs.push_back(
            {{corpus_row(own), corpus_row(hit.row)}, kernels::oriented(options_.metric, hit.score)});
    }
  }
  return true;
}

// Those whose rows have been gathered and can be queries. The others have no pairs.
std::vector<std::size_t> LaterRows::valid_places(std::span<const std::size_t> places) const {
  const std::size_t dims = job_.corpus.dims();
  std::vector<std::size_t> valid(places.begin(), places.end());
  if (queries_.values.empty()) return valid;
  job_.searcher().impl().for_each(places.size(), dims / 4, [&](std::size_t i, unsigned) {
    if (!values_problem(std::span{queries_.values}.subspan(i * dims, dims), options_.metric,
                        job_.corpus.dtype())
             .empty())
      valid[i] = SIZE_MAX;
  });
  std::erase(valid, SIZE_MAX);
  return valid;
}

}  // namespace hrxdb::jobs
