// The engine for a GPU that holds only a sketch. The GPU finds candidate rows, and the host scores them
// exactly from the mapped file.
//
// A query is done when its floor, the score that a row needs to enter its list, is above the upper bound of
// every row that was not a candidate. Other queries go round again, with more candidates and the floor that
// they have reached.
#include <algorithm>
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
constexpr std::size_t kTaskQueries = 256;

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
        SubBatch part;
        const Batch request = part.select(narrowed, some, dims_);
        for (const auto& [i, reached] : answer(request, part.lists(), depth)) {
          bounds[some[i]] = reached;
          open.push_back(some[i]);
        }
        part.copy_hits_to(lists);
      }
    }
  }

  [[nodiscard]] backend::RowStats row_stats() override { return nominator_->row_stats(); }
  [[nodiscard]] std::size_t preferred_batch() const override { return kPreferredBatch; }

  void report(SearchStats& stats) const override {
    stats.rows_rescored += stats_of(inner()).rows_rescored;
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
    std::vector<double> squares(batch.count);
    parallel_.for_each(batch.count, kTaskQueries, [&](std::size_t query, unsigned) {
      const float* values = batch.queries + query * dims_;
      squares[query] = kernels::exact_sums(false, values, values, dims_).pair;
    });
    const auto floor = [&](std::size_t query) {
      const float worst = batch.band(query).worst;
      return kernels::merit_floor(batch.metric, kernels::oriented(batch.metric, worst), squares[query]);
    };

    // Score the most promising candidates first. They raise the floor, which rules out most of the others.
    for (const std::uint64_t most : {batch.k + batch.k / 4 + 4, kAllRows}) {
      candidates_.clear();
      for (std::size_t query = 0; query < batch.count; ++query) {
        shortlists_.take(query, floor(query), most, batch.rows, candidates_.rows);
        candidates_.end_query();
      }
      candidates_.score(inner(), batch);
      parallel_.for_each(batch.count, kTaskQueries, [&](std::size_t query, unsigned) {
        best.merge(query, candidates_.best(batch, query, batch.k));
      });
    }

    Unfinished unfinished;
    for (std::size_t query = 0; query < batch.count; ++query) {
      if (depth < rows_ && !(shortlists_.ceiling(query) < floor(query)))
        unfinished.emplace_back(query, batch.bounds[query]);
    }
    return unfinished;
  }

  std::unique_ptr<backend::Nominator> nominator_;
  backend::PruningModel model_;
  backend::Encoding sketch_;
  std::uint64_t rows_;
  std::uint32_t dims_;
  Parallel parallel_;
  Shortlists shortlists_;
  Reranker candidates_;
};

}  // namespace

EnginePtr rescoring(const backend::Source& source, std::unique_ptr<backend::Nominator> nominator,
                    backend::Encoding sketch, const DeviceOptions& options) {
  return std::make_unique<RescoringEngine>(source, std::move(nominator), sketch, options.threads);
}

}  // namespace hrxdb::engines
