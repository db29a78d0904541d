// Chooses a sketch by the cost of labelling a sample with it, and holds what lasts from pass to pass.
#include "backend/cpu/sketch_labeller.h"

#include <algorithm>
#include <functional>
#include <ranges>
#include <utility>

#include "backend/assigner.h"
#include "base/allowance.h"
#include "base/axis.h"
#include "base/memory.h"

namespace hrxdb::backend::cpu {
namespace {

// The least centroids, in values, and the least dimensions for which their sketch is scanned.
constexpr std::size_t kSketchedValues = 1 << 15;
constexpr std::uint32_t kSketchedDims = 64;

// Two passes with as many centroids are the start of k-means, which is taken to go on for this many.
constexpr double kLikelyRounds = 10;
constexpr std::uint64_t kTrialRuns = 8;
constexpr std::uint64_t kTrialRunRows = 24;
constexpr double kMostTrialShare = 0.1;  // Of the time of the scans that a head could shorten.

}  // namespace

SketchLabeller::SketchLabeller(const Source& source, const Labelling& job, const Plan& plan, Sketch option,
                               std::uint64_t spare_bytes)
    : source_{source}, job_{job}, plan_{plan}, option_{option}, spare_bytes_{spare_bytes} {}

bool SketchLabeller::suits(std::span<const float> centroids) const {
  if (option_ != Sketch::kAuto) return option_ != Sketch::kNone;
  return plan_.head_length != 0 || (centroids.size() >= kSketchedValues && plan_.dims >= kSketchedDims);
}

void SketchLabeller::begin_pass(std::span<const float> centroids) {
  repeats_ = centroids.size() == centroids_.size() ? repeats_ + 1 : 0;
  centroids_ = centroids;
  if (axis_.empty()) axis_ = find_axis(source_of(centroids, plan_.dims).segments, plan_.dims);
  if (repeats_ <= 1) {
    const Encoding chosen = choose(repeats_ == 0 ? 1 : kLikelyRounds);
    if (std::exchange(encoding_, chosen) != chosen) {
      kept_ = {};
      kept_memory_ = nullptr;
    }
  }
  if (passes_++ > 0 && !kept_memory_) keep_codes();
  searches_.clear();
  searches_.resize(plan_.threads);
  sketch_.emplace(centroids, job_.metric, frame(encoding_), plan_);
}

void SketchLabeller::label(Slice rows, unsigned thread) {
  std::unique_ptr<CentroidSearch>& search = searches_[thread];
  if (!search) search = std::make_unique<CentroidSearch>(job_, centroids_, *sketch_, plan_);
  search->label(rows, kept_);
}

Encoding SketchLabeller::choose(double passes) {
  if (option_ != Sketch::kAuto) return kernels::forced_by(option_);
  if (const auto forced = kernels::longest_head(plan_.dims, plan_.head_length); forced && learn_basis(true))
    return *forced;

  const std::optional<Encoding> longest = kernels::longest_head(plan_.dims);
  if (!longest) return Encoding::kSketch8;
  const auto centroids = static_cast<double>(centroids_.size()) / plan_.dims;
  const double scans =
      passes * static_cast<double>(source_.rows) * centroids * plan_.multiply_seconds(Encoding::kSketch8);
  const double trials = (basis_ ? 0 : learning_work(plan_.dims) / plan_.kernels->rates.rows) +
                        centroids * (kernels::kHeads.size() * plan_.encode_seconds(*longest) +
                                     kTrialRuns * kTrialRunRows * plan_.rescore_seconds());
  if (trials > kMostTrialShare * scans || !learn_basis(false)) return Encoding::kSketch8;

  // As heads get shorter, the time falls until the exact scores outweigh the scan.
  std::pair best{try_row_seconds(Encoding::kSketch8, passes), Encoding::kSketch8};
  double previous = kernels::kInfinity;
  for (const Encoding head : kernels::kHeads | std::views::reverse) {
    if (!kernels::head_suits(head, plan_.dims)) continue;
    const double seconds = try_row_seconds(head, passes);
    if (seconds > std::exchange(previous, seconds)) break;
    best = std::min(best, {seconds, head});
  }
  return best.second;
}

bool SketchLabeller::learn_basis(bool is_forced) {
  if (std::exchange(has_tried_learning_, true)) return basis_.has_value();
  const Parallel parallel{plan_.threads};
  const RowSampler sampler{source_.rows, source_.dims, std::bind_front(&Source::gather, &source_)};
  if (is_forced || (learning_bytes(plan_.dims) <= spare_bytes_ && has_structure(sampler, parallel)))
    basis_ = learn_head_basis(sampler, parallel);
  return basis_.has_value();
}

// What a row takes in each of so many passes.
double SketchLabeller::try_row_seconds(Encoding sketch, double passes) const {
  const CentroidSketch tried{centroids_, job_.metric, frame(sketch), plan_};
  CentroidSearch search{job_, centroids_, tried, plan_};
  std::uint64_t exact_scores = 0;
  for (std::uint64_t run = 0; run < kTrialRuns; ++run) {
    const std::uint64_t first = source_.rows / kTrialRuns * run;
    exact_scores += search.count_exact_scores({first, std::min(first + kTrialRunRows, source_.rows)});
  }
  const auto centroids = static_cast<double>(tried.view().count);
  const double encodings = kept_bytes(sketch) <= spare_bytes_ ? 1 / passes : 1;
  return centroids * plan_.multiply_seconds(sketch) +
         static_cast<double>(exact_scores) / (kTrialRuns * kTrialRunRows) * plan_.rescore_seconds() +
         (encodings + centroids / static_cast<double>(source_.rows)) * plan_.encode_seconds(sketch);
}

kernels::cpu::SketchView SketchLabeller::frame(Encoding sketch) const {
  if (!basis_ || !info(sketch).is_head())
    return {.encoding = sketch, .dims = plan_.dims, .axis = axis_.data()};
  return {.encoding = sketch,
          .dims = plan_.dims,
          .axis = basis_->axes[sketch].data(),
          .directions = basis_->directions.data()};
}

std::uint64_t SketchLabeller::kept_bytes(Encoding sketch) const {
  return source_.rows * (sizeof(kernels::cpu::CodedQuery) + plan_.kernels->query_bytes(sketch, plan_.dims));
}

// Fresh pages are zero, so no row counts as encoded.
void SketchLabeller::keep_codes() {
  const std::uint64_t bytes = kept_bytes(encoding_);
  if (bytes > std::min(spare_bytes_, available_memory_bytes() / 2)) return;
  kept_memory_ = allocate_pages(bytes);
  if (!kept_memory_) return;
  kept_.queries = reinterpret_cast<kernels::cpu::CodedQuery*>(kept_memory_.get());
  kept_.codes = reinterpret_cast<std::int8_t*>(kept_.queries + source_.rows);
}

}  // namespace hrxdb::backend::cpu
