// Assigns rows to centroids for k-means, by an exact search of the centroids with the rows as queries. The
// centroids are too few to divide among threads, so each thread has its own engine and its own rows.
#include <algorithm>
#include <cmath>
#include <utility>
#include <vector>

#include "backend/assigner.h"
#include "backend/cpu/backend.h"
#include "backend/cpu/plan.h"
#include "backend/segments.h"
#include "base/thread_pool.h"
#include "kernels/contract/clustering.h"

namespace hrxdb::backend::cpu {
namespace {

constexpr std::size_t kTaskValues = 1 << 18;
constexpr std::size_t kMaxTaskRows = 512;
// The least centroids, in values, and the least dimensions for which their sketch is scanned.
constexpr std::size_t kSketchedValues = 1 << 15;
constexpr std::uint32_t kSketchedDims = 64;

class CpuAssigner final : public Assigner {
 public:
  CpuAssigner(Source source, Metric metric, const DeviceOptions& options)
      : source_{std::move(source)}, metric_{metric}, options_{options}, plan_{source_.dims, options} {
    options_.threads = 1;
    options_.expected_queries = source_.rows;
    for_each_task([&](Slice rows, unsigned) { measure(rows); });
  }

  std::span<const double> squares() override { return squares_; }

  void start_sums(std::uint32_t count, double scale) override {
    scale_ = scale;
    sums_.assign(count * (std::size_t{source_.dims} + 1), 0);
    summed_labels_.assign(count != 0 ? source_.rows : 0, kNoCluster);
  }

  Assignment assign(std::span<const float> centroids) override {
    const auto resident = std::make_shared<CpuResident>(source_of(centroids, source_.dims));
    std::vector<std::unique_ptr<Engine>> engines(parallel_.size());
    // An engine expects rows without structure, but a row is far nearer to its own centroid than to most
    // others.
    DeviceOptions options = options_;
    const bool is_large = centroids.size() >= kSketchedValues && source_.dims >= kSketchedDims;
    if (options.sketch == Sketch::kAuto && options.memory_bytes == 0 && is_large)
      options.sketch = Sketch::k8Bits;
    for_each_task([&](Slice rows, unsigned thread) {
      if (!engines[thread]) engines[thread] = resident->make_engine(options);
      label(rows, *engines[thread]);
    });
    if (sums_.empty()) return {labels_, scores_};
    parallel_.for_each(parallel_.size(), [&](std::size_t share, unsigned) { update_sums(share); });
    std::uint64_t moved = 0;
    for (std::size_t row = 0; row < labels_.size(); ++row)
      moved += std::exchange(summed_labels_[row], labels_[row]) != labels_[row] ? 1 : 0;
    return {labels_, scores_, sums_, moved};
  }

 private:
  template <typename Work>
  void for_each_task(const Work& work) {
    const std::uint64_t step = std::min(kTaskValues / source_.dims, kMaxTaskRows);
    parallel_.for_each_slice(source_.rows, step, work);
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

  void label(Slice range, Engine& engine) {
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
    engine.search({.queries = queries.data(), .count = rows.size(), .metric = metric_, .k = 1},
                  {hits, counts});
    for (std::size_t i = 0; i < rows.size(); ++i) {
      labels_[rows[i]] = static_cast<std::uint32_t>(hits[i].row);
      scores_[rows[i]] = hits[i].score;
    }
  }

  // Each thread owns a share of the clusters, and moves rows into and out of those alone.
  void update_sums(std::size_t share) {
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
    for (std::uint64_t row = 0; row < source_.rows; ++row) {
      if (labels_[row] == summed_labels_[row]) continue;
      add(row, summed_labels_[row], -1);
      add(row, labels_[row], 1);
    }
  }

  Source source_;
  Segments segments_{source_.segments};
  Metric metric_;
  DeviceOptions options_;  // For each thread's engine.
  Plan plan_;
  Parallel parallel_{plan_.threads};

  std::vector<double> squares_ = std::vector<double>(source_.rows);
  std::vector<std::uint32_t> labels_ = std::vector<std::uint32_t>(source_.rows, kNoCluster);
  std::vector<float> scores_ = std::vector<float>(source_.rows);
  double scale_ = 0;
  std::vector<std::int64_t> sums_;
  std::vector<std::uint32_t> summed_labels_;  // The labels that sums_ reflects.
};

}  // namespace

std::unique_ptr<Assigner> CpuBackend::make_assigner(Source source, std::shared_ptr<Resident> /*loaded*/,
                                                    Metric metric, int /*ordinal*/,
                                                    const DeviceOptions& options) {
  return std::make_unique<CpuAssigner>(std::move(source), metric, options);
}

}  // namespace hrxdb::backend::cpu
