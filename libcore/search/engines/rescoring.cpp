// The engine for a GPU that holds only a sketch. The GPU finds candidate rows, and the host scores them
// exactly from the mapped file.
//
// A query is done when its floor, the score that a row needs to enter its list, is above the upper bound of
// every row that was not a candidate. Other queries go round again, with more candidates and the floor that
// they have reached.
#include <algorithm>
#include <functional>
#include <numeric>
#include <utility>

#include "backend/engine.h"
#include "backend/pruning_model.h"
#include "backend/sub_batch.h"
#include "base/aligned_buffer.h"
#include "base/stopwatch.h"
#include "kernels/contract/bound.h"
#include "search/engines/best_lists.h"
#include "search/engines/engines.h"
#include "search/reranker.h"

namespace hrxdb::engines {
namespace {

using backend::Batch;
using backend::HitLists;

// The most candidates in one GPU request, over all its queries. A query that needs more is searched on the
// host.
constexpr std::uint64_t kMaxNominees = 1 << 21;
constexpr std::uint64_t kDeepening = 8;
constexpr std::size_t kPreferredBatch = 16384;
constexpr std::size_t kTaskQueries = 64;

// The candidates that the GPU found for a batch, and which of them the host has yet to score.
class Shortlists {
 public:
  void fill(backend::Nominator& nominator, Batch batch, std::uint64_t depth) {
    rows_.reserve(batch.count * depth);
    counts_.resize(batch.count);
    left_.resize(batch.count);
    ceilings_.resize(batch.count);
    batch.k = depth;
    nominator.nominate(batch, {{rows_.data(), batch.count * depth}, counts_}, ceilings_);
    for (std::size_t query = 0; query < batch.count; ++query)
      left_[query] = {rows_.data() + query * depth, counts_[query]};
  }

  // Consumes up to `most` of a query's candidates whose bounds reach `floor`, highest first, and appends
  // those in `range` to `taken`.
  void take(std::size_t query, float floor, std::uint64_t most, RowRange range,
            std::vector<std::uint64_t>& taken) {
    std::span<const Hit>& left = left_[query];
    for (; most > 0 && !left.empty() && left.front().score >= floor; --most, left = left.subspan(1)) {
      if (range.contains(left.front().row)) taken.push_back(left.front().row);
    }
  }

  [[nodiscard]] float ceiling(std::size_t query) const { return ceilings_[query]; }

 private:
  AlignedBuffer<Hit> rows_{0};
  std::vector<std::uint64_t> counts_;
  std::vector<std::span<const Hit>> left_;
  std::vector<float> ceilings_;
};

class RescoringEngine final : public ForwardingEngine {
 public:
  RescoringEngine(const backend::Source& source, std::unique_ptr<backend::Nominator> nominator,
                  backend::Encoding sketch, unsigned threads)
      : ForwardingEngine{host_engine(source, threads)},
        source_{source},
        nominator_{std::move(nominator)},
        model_{source.rows, source.dims},
        sketch_{sketch},
        rows_{source.rows},
        dims_{source.dims},
        parallel_{threads} {}

  void search(const Batch& batch, HitLists lists) override {
    std::vector<ScoreBounds> bounds = BestLists{batch, lists}.bounds();
    Batch narrowed = batch;
    narrowed.bounds = bounds.data();
    std::vector<std::size_t> open(batch.count);
    std::iota(open.begin(), open.end(), 0);
    for (std::uint64_t depth = first_depth(batch.k); !open.empty(); depth *= kDeepening) {
      const std::size_t step = request_size(depth);
      const std::vector<std::size_t> queries = std::exchange(open, {});
      for (std::size_t first = 0; first < queries.size(); first += step) {
        const std::span some = std::span{queries}.subspan(first, std::min(step, queries.size() - first));
        const Batch request = part_.select(narrowed, some, dims_, parallel_);
        for (const auto& [i, reached] : answer(request, part_.lists(), depth)) {
          bounds[some[i]] = reached;
          open.push_back(some[i]);
        }
        part_.copy_hits_to(lists);
      }
    }
  }

  [[nodiscard]] backend::RowStats row_stats() override { return nominator_->row_stats(); }
  [[nodiscard]] std::size_t preferred_batch() const override { return kPreferredBatch; }

  void report(SearchStats& stats) const override {
    stats.rows_rescored += stats_of(inner()).rows_rescored;
    for (const ThreadScorer& scorer : scorers_)
      stats.rows_rescored += scorer.engine ? stats_of(*scorer.engine).rows_rescored : 0;
    nominator_->report(stats);
  }

  backend::Benchmarks benchmarks() override {
    // Times only the first round of finding candidates.
    const auto time_scan = [this](const Batch& batch) {
      const std::uint64_t depth = std::min(first_depth(batch.k), rows_);
      const Stopwatch watch;
      batch.for_each_part(request_size(depth), dims_, [&](const Batch& part, std::size_t) {
        shortlists_.fill(*nominator_, part, depth);
      });
      return watch.seconds();
    };
    return {inner().benchmarks().time_read_control, time_scan};
  }

 private:
  // The queries whose hits are not yet final, each with its bounds narrowed to the hits so far.
  using Unfinished = std::vector<std::pair<std::size_t, ScoreBounds>>;

  struct ThreadScorer {
    EnginePtr engine;
    Reranker candidates;
  };

  [[nodiscard]] std::uint64_t first_depth(std::uint64_t k) const {
    return static_cast<std::uint64_t>(2 * model_.survivors(sketch_, k)) + 2 * k;
  }

  [[nodiscard]] std::size_t request_size(std::uint64_t depth) const {
    return std::max<std::size_t>(kMaxNominees / std::min(depth, rows_), 1);
  }

  Unfinished answer(const Batch& batch, HitLists lists, std::uint64_t depth) {
    if (!nominator_->sees_all_rows()) return answer_by_sketch(batch, lists, std::min(depth, rows_));
    try {
      if (depth < std::min(kMaxNominees, rows_)) return answer_by_sketch(batch, lists, depth);
    } catch (const backend::OutOfMemory&) {  // NOLINT(bugprone-empty-catch): the host needs no device memory.
    }
    inner().search(batch, lists);
    return {};
  }

  Unfinished answer_by_sketch(Batch batch, HitLists lists, std::uint64_t depth) {
    shortlists_.fill(*nominator_, batch, depth);
    BestLists best{batch, lists};
    batch.bounds = best.bounds().data();  // These narrow as hits come in.
    floors_.resize(batch.count);
    // With few queries, all threads share each query's candidates. With many, each takes whole queries.
    if (batch.count < parallel_.size() * kTaskQueries) {
      rescore(batch, {0, batch.count}, best, inner(), scorers_.front().candidates);
    } else {
      parallel_.for_each_slice(batch.count, kTaskQueries, [&](Slice queries, unsigned thread) {
        ThreadScorer& scorer = scorers_[thread];
        if (!scorer.engine) scorer.engine = host_engine(source_, 1);
        rescore(batch, queries, best, *scorer.engine, scorer.candidates);
      });
    }

    Unfinished unfinished;
    for (std::size_t query = 0; query < batch.count; ++query) {
      if (depth < rows_ && !(shortlists_.ceiling(query) < floors_[query]))
        unfinished.emplace_back(query, batch.bounds[query]);
    }
    return unfinished;
  }

  // Scores the most promising candidates first. They raise the floor, which rules out most of the others.
  void rescore(const Batch& batch, Slice queries, BestLists& best, Engine& engine, Reranker& candidates) {
    const Batch part = batch.part(queries.begin, queries.size(), dims_);
    const std::span floors = std::span{floors_}.subspan(queries.begin, queries.size());
    std::vector<double> squares(part.count);
    const auto update_floor = [&](std::size_t i) {
      floors[i] =
          kernels::merit_floor(part.metric, kernels::oriented(part.metric, part.band(i).worst), squares[i]);
    };
    for (std::size_t i = 0; i < part.count; ++i) {
      const float* values = part.queries + i * dims_;
      squares[i] =
          std::transform_reduce(values, values + dims_, values, 0.0, std::plus{}, std::multiplies<double>{});
      update_floor(i);
    }

    for (const std::uint64_t most : {part.k + part.k / 4 + 4, kAllRows}) {
      candidates.clear();
      for (std::size_t i = 0; i < part.count; ++i) {
        shortlists_.take(queries.begin + i, floors[i], most, part.rows, candidates.rows);
        candidates.end_query();
      }
      candidates.score(engine, part);
      parallel_.for_each(part.count, kTaskQueries, [&](std::size_t i, unsigned) {
        best.merge(queries.begin + i, candidates.best(part, i, part.k));
        update_floor(i);
      });
    }
  }

  const backend::Source source_;
  std::unique_ptr<backend::Nominator> nominator_;
  backend::PruningModel model_;
  backend::Encoding sketch_;
  std::uint64_t rows_;
  std::uint32_t dims_;
  Parallel parallel_;
  SubBatch part_;
  Shortlists shortlists_;
  std::vector<float> floors_;
  std::vector<ThreadScorer> scorers_{parallel_.size()};
};

}  // namespace

EnginePtr rescoring(const backend::Source& source, std::unique_ptr<backend::Nominator> nominator,
                    backend::Encoding sketch, const DeviceOptions& options) {
  return std::make_unique<RescoringEngine>(source, std::move(nominator), sketch, options.threads);
}

}  // namespace hrxdb::engines
