// The CPU's engine for MaxSim. It takes the documents a block at a time: DocumentScanner bounds their scores,
// and then each query scores its best ones exactly, as backend/document_engine.h describes.
#include <algorithm>
#include <atomic>
#include <cmath>
#include <mutex>
#include <optional>
#include <utility>

#include "backend/cpu/backend.h"
#include "backend/cpu/document_scanner.h"
#include "backend/document_engine.h"
#include "backend/segments.h"
#include "base/stopwatch.h"
#include "kernels/contract/better.h"

namespace hrxdb::backend::cpu {
namespace {

// The query vectors of one pass stay in the cache, and make packing the documents a small part of the work.
constexpr std::size_t kPassQueryValues = 1 << 18;
constexpr std::size_t kMostPassVectors = 4096;
constexpr std::size_t kTaskVectors = 4096;
constexpr std::size_t kTasksPerThread = 8;
constexpr std::size_t kMostBounds = 2 << 20;
constexpr std::size_t kFewestBounds = 1024;

// One query in FP64, which gives documents the score that kernels/contract/exact_score.h defines.
class ExactQuery {
 public:
  ExactQuery(const Plan& plan, std::span<const float> values)
      : plan_{plan}, count_{values.size() / plan.dims}, vectors_{count_ * stride_} {
    std::fill_n(vectors_.data(), count_ * stride_, 0);
    for (std::size_t i = 0; i < count_; ++i)
      std::copy_n(&values[i * plan.dims], plan.dims, vectors_.data() + i * stride_);
  }

  // Returns NaN for a bad document. Any thread may call it.
  [[nodiscard]] float score(const RowBlock& document) const {
    document.check();
    if (document.rows == 0) return NAN;
    AlignedBuffer<double> vector{stride_};
    std::vector<double> maxima(count_, -HUGE_VAL);
    for (std::size_t row = 0; row < document.rows; ++row) {
      plan_.kernels->for_rows(document).widen_row(document, row, vector.data());
      for (std::size_t i = 0; i < count_; ++i) {
        const double product =
            plan_.kernels->exact_dot(vectors_.data() + i * stride_, vector.data(), plan_.dims);
        if (!std::isfinite(product)) return NAN;  // Finite FP32 values cannot overflow FP64.
        maxima[i] = std::max(maxima[i], product);
      }
    }
    double sum = 0;
    for (const double maximum : maxima) sum += maximum;
    return kernels::finish_score(Metric::kMaxSim, {sum}, 0);
  }

 private:
  const Plan& plan_;
  std::size_t stride_ = kernels::cpu::padded_dims(plan_.dims);
  std::size_t count_;
  AlignedBuffer<double> vectors_;
};

class CpuDocumentEngine final : public DocumentEngine {
 public:
  CpuDocumentEngine(std::shared_ptr<CpuResident> resident, const DeviceOptions& options)
      : resident_{std::move(resident)},
        plan_{source_.dims, options},
        most_bounds_{options.memory_bytes == 0
                         ? kMostBounds
                         : std::clamp<std::size_t>(options.memory_bytes / 16, kFewestBounds, kMostBounds)} {}

  void search(const Batch& batch, HitLists lists) override {
    const std::size_t most_vectors = std::min(kPassQueryValues / source_.dims, kMostPassVectors);
    for (std::size_t first = 0, end = 0; first < batch.count; first = end) {
      for (++end; end < batch.count && end - first < plan_.pass_queries; ++end) {
        if (batch.first_vector(end + 1) - batch.first_vector(first) > most_vectors) break;
      }
      search_pass(batch.part(first, end - first, source_.dims), lists.from(first, batch.k));
    }
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    for (std::size_t query = 0; query < batch.count; ++query) {
      const ExactQuery exact{plan_, batch.values(query, 1, source_.dims)};
      parallel_.for_each(source_.rows, task_rows(source_.rows), [&](std::size_t row, unsigned) {
        const bool is_wanted = batch.rows.contains(row) && !batch.excluded.contains(row);
        scores[query * source_.rows + row] = is_wanted ? exact.score(document(row)) : NAN;
      });
    }
  }

  void score_rows(const Batch& batch, RowLists lists, std::span<float> scores) override {
    parallel_.for_each(batch.count, [&](std::size_t query, unsigned) {
      const ExactQuery exact{plan_, batch.values(query, 1, source_.dims)};
      const std::size_t first = lists.starts[query];
      const std::size_t count = lists.starts[query + 1] - first;
      threads_for_one_of(batch.count).for_each(count, task_rows(count), [&](std::size_t i, unsigned) {
        scores[first + i] = exact.score(document(lists.rows[first + i]));
      });
    });
    rescored_ += scores.size();
  }

  [[nodiscard]] RowStats row_stats() override {
    if (row_stats_) return *row_stats_;
    found_ = {};
    parallel_.for_each(source_.rows, task_rows(source_.rows), [&](std::size_t row, unsigned) {
      document(row).check();
      if (!is_good_document(document(row))) count_bad(row);
    });
    return row_stats_.emplace(found_);
  }

  [[nodiscard]] std::size_t preferred_batch() const override { return plan_.pass_queries; }

  void report(SearchStats& stats) const override {
    if (scan_seconds_ > 0) stats.kernel = "maxima-" + std::string{plan_.kernels->name};
    stats.rows_rescored += rescored_;
    stats.seconds["scan"] += scan_seconds_;
    stats.seconds["rescore"] += rescore_seconds_;
    for (const RowBlock& block : source_.stored_values())
      stats.bytes["vectors"] += block.rows * block.row_bytes();
    std::uint64_t& workspace = stats.bytes["workspace"];
    workspace += bounds_.size() * sizeof(float) + queries_.bytes();
    for (const auto& scanner : scanners_) workspace += scanner ? scanner->bytes() : 0;
  }

 private:
  // The bound of a document that cannot be a hit. A real one is never lower than -kLargestFloat.
  static constexpr float kNotEligible = -kernels::kInfinity;

  [[nodiscard]] RowBlock document(std::uint64_t row) const {
    const Tile tile = segments_.locate(row, 1);
    return source_.documents[tile.segment][tile.offset];
  }

  // How many of these documents one task takes.
  [[nodiscard]] std::size_t task_rows(std::uint64_t rows) const {
    return std::min(kTaskVectors * source_.rows / (stored_vectors_ + 1),
                    rows / (kTasksPerThread * parallel_.size())) +
           1;
  }

  // The threads for the work of one query, when so many are worked on at once.
  [[nodiscard]] Parallel threads_for_one_of(std::size_t queries) const {
    return Parallel{static_cast<unsigned>(kernels::ceil_div<std::size_t>(parallel_.size(), queries))};
  }

  void count_bad(std::uint64_t row) {
    const std::scoped_lock lock{mutex_};
    found_.add({.bad_rows = 1}, row);
  }

  void search_pass(const Batch& batch, HitLists lists) {
    queries_.prepare(plan_, batch);
    found_ = {};
    std::fill_n(lists.counts.begin(), batch.count, 0);
    const RowRange rows = batch.rows & RowRange{0, source_.rows};
    const std::uint64_t step = most_bounds_ / batch.count + 1;
    for (std::uint64_t first = rows.begin; first < rows.end; first += step) {
      const RowRange block = rows & RowRange{first, first + step};
      scan(batch, block);
      const ScopedTimer timer{rescore_seconds_};
      parallel_.for_each(batch.count,
                         [&](std::size_t query, unsigned) { rescore(batch, query, block, lists); });
    }
    for (std::size_t query = 0; query < batch.count; ++query) BestDocuments{batch, query, lists}.sort();
    if (rows.size() == source_.rows && !batch.excluded.bitmap()) row_stats_ = found_;
  }

  // Sets bounds_[query * block.size() + row - block.begin].
  void scan(const Batch& batch, RowRange block) {
    const ScopedTimer timer{scan_seconds_};
    bounds_.assign(batch.count * block.size(), kNotEligible);
    const auto set_bounds = [&](std::uint64_t row, const float* maxima) {
      if (maxima == nullptr) return count_bad(row);
      for (std::size_t query = 0; query < batch.count; ++query) {
        const float bound = queries_.score_bound(query, maxima);
        bounds_[query * block.size() + row - block.begin] =
            std::isnan(bound) ? kernels::kInfinity : std::max(bound, -kernels::kLargestFloat);
      }
    };
    parallel_.for_each_slice(block.size(), task_rows(block.size()), [&](Slice task, unsigned thread) {
      std::optional<DocumentScanner>& scanner = scanners_[thread];
      if (!scanner) scanner.emplace(plan_);
      scanner->start(queries_, set_bounds);
      for (std::uint64_t row = block.begin + task.begin; row < block.begin + task.end; ++row) {
        if (batch.excluded.contains(row)) continue;
        const RowBlock vectors = document(row);
        vectors.rows == 0 ? count_bad(row) : scanner->add(row, vectors);
      }
      scanner->finish();
    });
  }

  // Adds a block's hits to the query's list.
  void rescore(const Batch& batch, std::size_t query, RowRange block, HitLists lists) {
    BestDocuments best{batch, query, lists};
    std::vector<Hit> candidates;  // Their scores are the bounds.
    for (std::uint64_t row = block.begin; row < block.end; ++row) {
      const Hit bound{row, bounds_[query * block.size() + row - block.begin]};
      if (bound.score != kNotEligible && best.may_enter(bound)) candidates.push_back(bound);
    }
    if (candidates.empty()) return;
    const auto worse = [&](const Hit& a, const Hit& b) { return better_(b, a); };
    std::ranges::make_heap(candidates, worse);

    const ExactQuery exact{plan_, batch.values(query, 1, source_.dims)};
    const Parallel parallel = threads_for_one_of(batch.count);
    while (!candidates.empty() && best.may_enter(candidates.front())) {
      // Take enough to fill the list or to occupy the threads. Popping moves them to the end.
      const std::size_t wanted = std::max<std::size_t>(best.room(), parallel.size());
      const std::span some = std::span{candidates}.last(std::min(wanted, candidates.size()));
      for (std::size_t i = 0; i < some.size(); ++i)
        std::pop_heap(candidates.data(), candidates.data() + candidates.size() - i, worse);
      parallel.for_each(some.size(),
                        [&](std::size_t i, unsigned) { some[i].score = exact.score(document(some[i].row)); });
      for (const Hit& hit : some) best.offer(hit);
      rescored_ += some.size();
      candidates.resize(candidates.size() - some.size());
    }
  }

  const std::shared_ptr<CpuResident> resident_;
  const Source& source_ = resident_->source;
  const Segments segments_{source_.segments};
  const Plan plan_;
  const std::size_t most_bounds_;
  const Parallel parallel_{plan_.threads};
  const kernels::Better better_{Metric::kMaxSim};
  const std::uint64_t stored_vectors_ = source_.stored_vectors();

  QueryVectors queries_;
  std::vector<std::optional<DocumentScanner>> scanners_{parallel_.size()};
  std::vector<float> bounds_;
  std::mutex mutex_;
  RowStats found_;  // By the present pass. The mutex guards it.
  std::optional<RowStats> row_stats_;
  std::atomic<std::uint64_t> rescored_ = 0;
  double scan_seconds_ = 0;
  double rescore_seconds_ = 0;
};

}  // namespace

std::unique_ptr<Engine> make_document_engine(std::shared_ptr<CpuResident> resident,
                                             const DeviceOptions& options) {
  return std::make_unique<CpuDocumentEngine>(std::move(resident), options);
}

}  // namespace hrxdb::backend::cpu
