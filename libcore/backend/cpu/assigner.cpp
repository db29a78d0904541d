// Assigns rows to centroids for k-means, by an exact search of the centroids with the rows as queries. The
// centroids are too few to divide among threads, so each thread has its own rows. A SketchLabeller does the
// search, unless the centroids are too small for a sketch. Each thread then has an engine.
//
// Mapped rows that exceed the memory budget are read a window at a time. A window is labelled and added to
// the sums before its pages are dropped, so a round reads each row from the disk once.
#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>
#include <utility>
#include <vector>

#include "backend/assigner.h"
#include "backend/cpu/backend.h"
#include "backend/cpu/plan.h"
#include "backend/cpu/sketch_labeller.h"
#include "backend/segments.h"
#include "base/thread_pool.h"
#include "io/read_ahead.h"
#include "kernels/contract/clustering.h"

namespace hrxdb::backend::cpu {
namespace {

constexpr std::size_t kTaskValues = 1 << 18;
constexpr std::size_t kMaxTaskRows = 512;
// A smaller window would not keep the threads busy, and a larger one would gain nothing.
constexpr std::uint64_t kLeastWindowBytes = 4 << 20;
constexpr std::uint64_t kAmpleWindowBytes = 256 << 20;

struct MemoryShares {
  std::uint64_t window_rows;
  std::uint64_t spare_bytes;  // What the rows leave of their part of the budget.
};

// The rows stay in memory if they fit in three quarters of the budget, as on a GPU. `row_bytes` is the
// average that a row takes in mapped files.
MemoryShares share_memory(std::uint64_t rows, std::uint64_t row_bytes, std::uint64_t budget) {
  if (budget == 0) return {rows, UINT64_MAX};
  if (rows * row_bytes <= budget / 4 * 3) return {rows, budget / 4 * 3 - rows * row_bytes};
  const std::uint64_t window_bytes = std::clamp(budget / 4, kLeastWindowBytes, kAmpleWindowBytes);
  return {std::max<std::uint64_t>(window_bytes / row_bytes, 1), 0};
}

class CpuAssigner final : public Assigner {
 public:
  CpuAssigner(Source source, Metric metric, MemoryShares memory, const DeviceOptions& options)
      : source_{std::move(source)},
        window_rows_{memory.window_rows},
        metric_{metric},
        options_{options},
        plan_{source_.dims, options},
        labeller_{source_, labelling_, plan_, options.sketch, memory.spare_bytes} {
    options_.threads = 1;
    options_.expected_queries = source_.rows;
    for_each_window(
        [&](RowRange window) { for_each_task(window, [&](Slice rows, unsigned) { measure(rows); }); });
  }

  std::span<const double> squares() override { return squares_; }

  void start_sums(std::uint32_t count, double scale) override {
    scale_ = scale;
    sums_.assign(count * (std::size_t{source_.dims} + 1), 0);
    summed_labels_.assign(count != 0 ? source_.rows : 0, kNoCluster);
  }

  Assignment assign(std::span<const float> centroids) override {
    if (labeller_.suits(centroids)) {
      labeller_.begin_pass(centroids);
      label_and_sum([&](Slice rows, unsigned thread) { labeller_.label(rows, thread); });
    } else {
      const auto resident = std::make_shared<CpuResident>(source_of(centroids, source_.dims));
      std::vector<std::unique_ptr<Engine>> engines(parallel_.size());
      label_and_sum([&](Slice rows, unsigned thread) {
        if (!engines[thread]) engines[thread] = resident->make_engine(options_);
        label(rows, *engines[thread], resident->source.rows);
      });
    }
    if (sums_.empty()) return {labels_, scores_};
    std::uint64_t moved = 0;
    for (std::size_t row = 0; row < labels_.size(); ++row)
      moved += std::exchange(summed_labels_[row], labels_[row]) != labels_[row] ? 1 : 0;
    return {labels_, scores_, sums_, moved};
  }

 private:
  void label_and_sum(const std::function<void(Slice rows, unsigned thread)>& label_rows) {
    for_each_window([&](RowRange window) {
      for_each_task(window, label_rows);
      if (sums_.empty()) return;
      parallel_.for_each(parallel_.size(), [&](std::size_t share, unsigned) { update_sums(window, share); });
    });
  }

  void for_each_window(const std::function<void(RowRange window)>& work) {
    if (window_rows_ >= source_.rows) return work({0, source_.rows});
    const auto blocks_from = [&](std::uint64_t first) {
      return source_.slice({first, first + window_rows_}).segments;
    };
    auto next = std::make_unique<ReadAhead>(blocks_from(0));
    for (std::uint64_t first = 0; first < source_.rows; first += window_rows_) {
      next->wait();
      const auto current =
          std::exchange(next, std::make_unique<ReadAhead>(blocks_from(first + window_rows_)));
      work({first, std::min(first + window_rows_, source_.rows)});
      // A page fault maps its neighbours too, which brings back the end of the window before.
      if (first > 0) release_pages(blocks_from(first - window_rows_));
    }
  }

  template <typename Work>
  void for_each_task(RowRange window, const Work& work) {
    const std::uint64_t step = std::min(kTaskValues / source_.dims, kMaxTaskRows);
    parallel_.for_each_slice(window.size(), step, [&](Slice task, unsigned thread) {
      work(Slice{window.begin + task.begin, window.begin + task.end}, thread);
    });
  }

  void widen(std::uint64_t row, std::vector<double>& values) const {
    const RowBlock block = segments_.tile_at(row, 1).values;
    values.resize(kernels::cpu::padded_dims(source_.dims));
    plan_.kernels->for_rows(block).widen_row(block, 0, values.data());
  }

  void measure(Slice rows) {
    std::vector<double> values;
    for (std::uint64_t row = rows.begin; row < rows.end; ++row) {
      widen(row, values);
      const double squares = plan_.kernels->exact_dot(values.data(), values.data(), source_.dims);
      squares_[row] = std::isfinite(squares) ? squares : kernels::kNotANumber;
    }
  }

  // A row's nearest centroid is at least as near as its last one is now. That bound spares the search nearly
  // all its exact scores.
  std::vector<ScoreBounds> floors(const Batch& batch, std::span<const std::uint64_t> rows, Engine& engine,
                                  std::uint64_t centroids) const {
    std::vector<std::uint64_t> last(rows.size());
    std::ranges::transform(rows, last.begin(), [&](std::uint64_t row) { return labels_[row]; });
    if (std::ranges::max(last) >= centroids) return {};
    std::vector<std::size_t> starts(rows.size() + 1);
    std::iota(starts.begin(), starts.end(), 0);
    std::vector<float> scores(rows.size());
    engine.score_rows(batch, {starts, last}, scores);
    std::vector<ScoreBounds> bounds(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (!std::isnan(scores[i]))
        (kernels::lower_is_better(metric_) ? bounds[i].max : bounds[i].min) = scores[i];
    }
    return bounds;
  }

  void label(Slice range, Engine& engine, std::uint64_t centroids) {
    std::vector<std::uint64_t> rows;
    std::vector<float> queries(range.size() * source_.dims);
    for (std::uint64_t row = range.begin; row < range.end; ++row) {
      if (!kernels::has_score(metric_, squares_[row])) continue;
      read_row(segments_.tile_at(row, 1).values, 0, &queries[rows.size() * source_.dims]);
      rows.push_back(row);
    }
    if (rows.empty()) return;
    std::vector<Hit> hits(rows.size());
    std::vector<std::uint64_t> counts(rows.size());
    Batch batch{.queries = queries.data(), .count = rows.size(), .metric = metric_, .k = 1};
    const std::vector<ScoreBounds> bounds = floors(batch, rows, engine, centroids);
    if (!bounds.empty()) batch.bounds = bounds.data();
    engine.search(batch, {hits, counts});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      labels_[rows[i]] = static_cast<std::uint32_t>(hits[i].row);
      scores_[rows[i]] = hits[i].score;
    }
  }

  // Each thread owns a share of the clusters, and moves rows into and out of those alone.
  void update_sums(RowRange window, std::size_t share) {
    std::vector<double> values;
    const auto add = [&](std::uint64_t row, std::uint32_t cluster, std::int64_t sign) {
      if (cluster == kNoCluster || cluster % parallel_.size() != share) return;
      widen(row, values);
      const double factor = kernels::fixed_point_factor(metric_, scale_, squares_[row]);
      std::int64_t* sums = &sums_[cluster * (std::size_t{source_.dims} + 1)];
      for (std::uint32_t i = 0; i < source_.dims; ++i) {
        sums[i] += sign * kernels::to_fixed_point(values[i], factor);
      }
      sums[source_.dims] += sign;
    };
    for (std::uint64_t row = window.begin; row < window.end; ++row) {
      if (labels_[row] == summed_labels_[row]) continue;
      add(row, summed_labels_[row], -1);
      add(row, labels_[row], 1);
    }
  }

  Source source_;
  Segments segments_{source_.segments};
  std::uint64_t window_rows_;
  Metric metric_;
  DeviceOptions options_;  // For each thread's engine.
  Plan plan_;
  Parallel parallel_{plan_.threads};

  std::vector<double> squares_ = std::vector<double>(source_.rows);
  std::vector<std::uint32_t> labels_ = std::vector<std::uint32_t>(source_.rows, kNoCluster);
  std::vector<float> scores_ = std::vector<float>(source_.rows);
  const Labelling labelling_{segments_, metric_, squares_, labels_, scores_};
  SketchLabeller labeller_;

  double scale_ = 0;
  std::vector<std::int64_t> sums_;
  std::vector<std::uint32_t> summed_labels_;  // The labels that sums_ reflects.
};

}  // namespace

std::unique_ptr<Assigner> CpuBackend::make_assigner(Source source, std::shared_ptr<Resident> /*loaded*/,
                                                    Metric metric, int /*ordinal*/,
                                                    const DeviceOptions& options) {
  const MemoryShares memory =
      share_memory(source.rows, footprint(source, options).row_bytes, options.memory_bytes);
  return std::make_unique<CpuAssigner>(std::move(source), metric, memory, options);
}

}  // namespace hrxdb::backend::cpu
