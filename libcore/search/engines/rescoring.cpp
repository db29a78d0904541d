// A GPU that holds only a sketch nominates rows, and the host scores them from the mapped file.
//
// A query is done when its floor is above the bound of every row that was not nominated. The others are
// nominated for again, more deeply and from the floor that they have reached.
#include <algorithm>
#include <numeric>
#include <utility>

#include "backend/out_of_memory.h"
#include "backend/sketching.h"
#include "base/stopwatch.h"
#include "kernels/contract/better.h"
#include "kernels/contract/bound.h"
#include "search/engines/best_lists.h"
#include "search/engines/engines.h"
#include "search/engines/parts.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;
using backend::HitLists;

// In one request, for all of its queries. One that needs more is searched by the host alone.
constexpr std::uint64_t kMaxNominees = 1 << 21;
constexpr std::uint64_t kDeepening = 8;
constexpr std::size_t kPreferredBatch = 16384;

// A copy of some queries of a batch, as a batch of their own.
struct Request {
  Request(const Batch& whole, std::span<const std::size_t> queries, std::span<const ScoreBounds> all_bounds,
          std::uint32_t dims)
      : batch{whole}, hits(queries.size() * whole.k), counts(queries.size()), settled(queries.size()) {
    for (const std::size_t query : queries) {
      values.insert(values.end(), whole.queries + query * dims, whole.queries + (query + 1) * dims);
      bounds.push_back(all_bounds[query]);
    }
    batch.queries = values.data();
    batch.count = queries.size();
    batch.bounds = bounds.data();
  }

  std::vector<float> values;
  std::vector<ScoreBounds> bounds;
  Batch batch;
  std::vector<Hit> hits;
  std::vector<std::uint64_t> counts;
  std::vector<bool> settled;  // Whether a query's hits are final.
};

// What the nominator said of a request, and which of those rows the host has yet to score.
class Nominees {
 public:
  Nominees(backend::Nominator& nominator, Batch batch, std::uint64_t depth)
      : rows_(batch.count * depth), left_(batch.count), ceilings_(batch.count) {
    std::vector<std::uint64_t> counts(batch.count);
    batch.k = depth;
    nominator.nominate(batch, {rows_, counts}, ceilings_);
    for (std::size_t query = 0; query < batch.count; ++query) {
      left_[query] = std::span{rows_}.subspan(query * depth, counts[query]);
    }
  }

  // Moves up to `most` of those in `range` whose bounds reach the floor to `taken`, highest first.
  void take(std::size_t query, float floor, std::uint64_t most, RowRange range,
            std::vector<std::uint64_t>& taken) {
    std::span<const Hit>& left = left_[query];
    for (; most > 0 && !left.empty() && left.front().score >= floor; --most, left = left.subspan(1)) {
      if (range.contains(left.front().row)) taken.push_back(left.front().row);
    }
  }

  [[nodiscard]] float ceiling(std::size_t query) const { return ceilings_[query]; }

 private:
  std::vector<Hit> rows_;
  std::vector<std::span<const Hit>> left_;
  std::vector<float> ceilings_;
};

class Rescoring final : public HostBacked {
 public:
  Rescoring(const backend::Source& source, std::unique_ptr<backend::Nominator> nominator, unsigned bits,
            unsigned threads)
      : HostBacked{source, threads},
        nominator_{std::move(nominator)},
        model_{source.rows, source.dims},
        bits_{bits},
        rows_{source.rows},
        dims_{source.dims} {}

  void search(const Batch& batch, HitLists lists) override {
    std::vector<ScoreBounds> bounds = BestLists{batch, lists}.bounds();
    std::vector<std::size_t> open(batch.count);
    std::iota(open.begin(), open.end(), 0);
    for (std::uint64_t depth = first_depth(batch.k); !open.empty(); depth *= kDeepening) {
      const std::size_t step = request_size(depth);
      const std::vector<std::size_t> queries = std::exchange(open, {});
      for (std::size_t first = 0; first < queries.size(); first += step) {
        const std::span some = std::span{queries}.subspan(first, std::min(step, queries.size() - first));
        Request request{batch, some, bounds, dims_};
        answer(request, depth);
        for (std::size_t i = 0; i < some.size(); ++i) {
          std::copy_n(&request.hits[i * batch.k], request.counts[i], &lists.hits[some[i] * batch.k]);
          lists.counts[some[i]] = request.counts[i];
          bounds[some[i]] = request.bounds[i];
          if (!request.settled[i]) open.push_back(some[i]);
        }
      }
    }
  }

  [[nodiscard]] backend::Census census() override { return nominator_->census(); }
  [[nodiscard]] std::size_t preferred_batch() const override { return kPreferredBatch; }

  void report(SearchStats& stats) const override {
    stats.rows_rescored += stats_of(inner()).rows_rescored;
    nominator_->report(stats);
  }

  // Of the first round of nominations.
  double time_scan(const Batch& batch) override {
    const std::uint64_t depth = std::min(first_depth(batch.k), rows_);
    const std::size_t step = request_size(depth);
    const Stopwatch watch;
    for (std::size_t first = 0; first < batch.count; first += step) {
      const Nominees nominees{*nominator_, batch.part(first, std::min(step, batch.count - first), dims_),
                              depth};
    }
    return watch.seconds();
  }

 private:
  [[nodiscard]] std::uint64_t first_depth(std::uint64_t k) const {
    return static_cast<std::uint64_t>(2 * model_.survivors(bits_, k)) + 2 * k;
  }

  [[nodiscard]] std::size_t request_size(std::uint64_t depth) const {
    return std::max<std::size_t>(kMaxNominees / std::min(depth, rows_), 1);
  }

  // Fills in the request's hits and narrows its bounds.
  void answer(Request& request, std::uint64_t depth) {
    try {
      depth < std::min(kMaxNominees, rows_) ? answer_by_sketch(request, depth) : answer_on_host(request);
    } catch (const backend::OutOfMemory&) {
      answer_on_host(request);
    }
  }

  void answer_on_host(Request& request) {
    inner().search(request.batch, {request.hits, request.counts});
    request.settled.assign(request.batch.count, true);
  }

  void answer_by_sketch(Request& request, std::uint64_t depth) {
    const Batch& batch = request.batch;
    Nominees nominees{*nominator_, batch, depth};
    BestLists best{batch, {request.hits, request.counts}};
    std::vector<double> squares(batch.count);
    for (std::size_t query = 0; query < batch.count; ++query) {
      const float* values = batch.queries + query * dims_;
      squares[query] = kernels::exact_sums(false, values, values, dims_).pair;
    }
    const auto floor = [&](std::size_t query) {
      const float worst = kernels::band_of(batch.metric, best.bounds()[query]).worst;
      return kernels::merit_floor(batch.metric, kernels::oriented(batch.metric, worst), squares[query]);
    };

    // The most promising rows go first, as their floor spares most of the others.
    for (const std::uint64_t most : {2 * batch.k + 8, kAllRows}) {
      std::vector<std::size_t> starts{0};
      std::vector<std::uint64_t> rows;
      for (std::size_t query = 0; query < batch.count; ++query) {
        nominees.take(query, floor(query), most, batch.rows, rows);
        starts.push_back(rows.size());
      }
      score(batch, {starts, rows}, best);
    }

    for (std::size_t query = 0; query < batch.count; ++query) {
      request.settled[query] = nominees.ceiling(query) < floor(query);
    }
    std::ranges::copy(best.bounds(), request.bounds.begin());
  }

  void score(const Batch& batch, backend::RowLists lists, BestLists& best) {
    std::vector<float> scores(lists.rows.size());
    inner().score_rows(batch, lists, scores);
    std::vector<Hit> hits;
    for (std::size_t query = 0; query < batch.count; ++query) {
      const kernels::Band band = kernels::band_of(batch.metric, best.bounds()[query]);
      hits.clear();
      for (std::size_t i = lists.starts[query]; i < lists.starts[query + 1]; ++i) {
        if (band.admits(kernels::oriented(batch.metric, scores[i]))) {
          hits.push_back({lists.rows[i], scores[i]});
        }
      }
      std::ranges::sort(hits, kernels::Better{batch.metric});
      best.merge(query, hits);
    }
  }

  std::unique_ptr<backend::Nominator> nominator_;
  backend::PruningModel model_;
  unsigned bits_;
  std::uint64_t rows_;
  std::uint32_t dims_;
};

}  // namespace

EnginePtr rescoring(const backend::Source& source, std::unique_ptr<backend::Nominator> nominator,
                    unsigned bits, const DeviceOptions& options) {
  return std::make_unique<Rescoring>(source, std::move(nominator), bits, options.threads);
}

}  // namespace hrxdb::engines
