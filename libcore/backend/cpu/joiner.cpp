// Joins rows by cells on the CPU. The visitors are the queries of a CellScanner, a pass at a time.
#include "backend/joiner.h"

#include <fmt/core.h>

#include <algorithm>
#include <mutex>
#include <numeric>

#include "backend/assigner.h"
#include "backend/byte_rows.h"
#include "backend/cpu/backend.h"
#include "backend/cpu/cell_router.h"
#include "base/axis.h"

namespace hrxdb::backend::cpu {
namespace {

using kernels::FoundPair;
using kernels::cpu::SketchView;

constexpr std::size_t kTaskRows = 128;
constexpr std::size_t kPairsPerCall = 1 << 16;

// A head is chosen by trying it on all pairs of a few members of each of a few cells.
constexpr std::size_t kTrialCells = 64;
constexpr std::size_t kTrialMembers = 16;
// A visitor from another cell is a candidate less often than that. This is the cost of one in such a trial,
// as a number of multiplied values.
constexpr double kCandidateValuesPerDim = 6;

// The trial's rows as unit vectors, in groups of kTrialMembers, and their norms.
struct TrialRows {
  TrialRows(const Source& source, const CellMembers& cells, Metric metric) {
    std::vector<std::uint64_t> rows;
    for (std::size_t trial = 0; trial < kTrialCells; ++trial) {
      const auto end = std::ranges::upper_bound(cells.starts, trial * cells.rows.size() / kTrialCells);
      for (std::size_t i = 0; i < kTrialMembers; ++i)
        rows.push_back(cells.rows[end[-1] + i * (*end - end[-1]) / kTrialMembers]);
    }
    units.resize(rows.size() * source.dims);
    source.gather(rows, units);
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const std::span row = std::span{units}.subspan(i * source.dims, source.dims);
      const double norm = std::sqrt(std::inner_product(row.begin(), row.end(), row.begin(), 0.0));
      for (float& value : row) value = static_cast<float>(value / kernels::query_length(norm * norm));
      norms.push_back(kernels::is_cosine(metric) ? 1 : norm);
    }
  }

  std::vector<float> units;
  std::vector<double> norms;
};

// The share of the trial's pairs that a head cannot rule out.
double candidate_share(const TrialRows& trial, Encoding head, const HeadBasis& basis, const Plan& plan,
                       double distance) {
  const std::size_t length = info(head).head_length;
  const std::size_t count = trial.norms.size();
  std::vector<float> heads(count * length);
  plan.kernels->project(
      {trial.units.data(), count, basis.directions.data(), length, plan.dims, heads.data()});
  const auto product = [&](std::size_t a, std::size_t b, std::size_t values) {
    return std::transform_reduce(&heads[a * length], &heads[a * length] + values, &heads[b * length], 0.0F);
  };
  for (std::size_t a = 0; a < count; ++a)
    heads[(a + 1) * length - 1] =
        kernels::tail_length(product(a, a, length - 1), plan.dims, info(head).head_length);

  double pairs = 0;
  double candidates = 0;
  for (std::size_t a = 0; a < count; ++a) {
    for (std::size_t b = a - a % kTrialMembers; b < a; ++b, ++pairs) {
      const double cosine = product(a, b, length) + info(head).typical_error;
      const double x = trial.norms[a];
      const double y = trial.norms[b];
      candidates += x * x + y * y - 2 * x * y * cosine <= distance * distance ? 1 : 0;
    }
  }
  return candidates / pairs;
}

class CpuJoiner final : public Joiner {
 public:
  CpuJoiner(const JoinRule& rule, std::shared_ptr<Resident> members, DeviceOptions options)
      : rule_{rule},
        options_{std::move(options)},
        loaded_{std::move(members)},
        members_{values_of(*loaded_)} {}

  void begin(const CellMembers& cells) override {
    if (axis_.empty()) frame_ = choose_sketch(cells);
    if (scanner_) scanner_->report(earlier_);
    scanner_.emplace(members_.source, cells.starts, cells.rows, frame_, options_);
    router_.emplace(rule_, cells, plan_);
  }

  void join(Resident& visitors, std::span<const std::uint32_t> labels, const PairHandler& handler) override {
    for (std::size_t first = 0; first < labels.size();) {
      const std::size_t begin = first;
      rows_.clear();
      visits_.clear();
      // Rows that visit none of these cells take no place in the pass.
      while (first < labels.size() && 2 * rows_.size() < scanner_->pass_queries()) {
        const std::size_t count = std::min(scanner_->pass_queries() - rows_.size(), labels.size() - first);
        add_visitors(values_of(visitors).source, labels, {first, first + count});
        first += count;
      }
      if (!rows_.empty()) run_pass(handler);
      handler({}, static_cast<double>(first - begin) / static_cast<double>(labels.size()));
    }
  }

  void report(SearchStats& stats) const override {
    SearchStats own = earlier_;
    if (scanner_) scanner_->report(own);
    stats.kernel = fmt::format("cells-{}-{}", info(frame_.encoding).name, plan_.kernels->name);
    stats.rows_rescored += own.rows_rescored;
  }

 private:
  CpuResident& values_of(Resident& loaded) const {
    return static_cast<CpuResident&>(resident_for(loaded, Encoding::kValues, options_));
  }

  SketchView choose_sketch(const CellMembers& cells) {
    const std::uint32_t dims = plan_.dims;
    axis_ = find_axis(source_of(cells.centroids, dims).segments, dims);
    if (options_.sketch == Sketch::kNone) return {.dims = dims};
    SketchView best{.encoding = Encoding::kSketch8, .dims = dims, .axis = axis_.data()};
    const bool is_forced = plan_.head_length != 0;
    if (options_.sketch != Sketch::kAuto || !head_suits(kernels::kHeads[is_forced ? 0 : 1], dims))
      return best;
    const HeadBasis* basis = members_.sketches.learn_basis(is_forced, parallel_);
    if (basis == nullptr) return best;

    const TrialRows trial{members_.source, cells, rule_.metric};
    double least = kBoundTestValues + dims;
    for (const Encoding head : kernels::kHeads) {
      const std::uint32_t length = info(head).head_length;
      if (!head_suits(head, dims) ||
          (is_forced ? length > plan_.head_length : kBoundTestValues + length >= least))
        break;
      const double cost =
          kBoundTestValues + length +
          kCandidateValuesPerDim * dims * candidate_share(trial, head, *basis, plan_, rule_.distance());
      if (!is_forced && cost >= least) continue;
      least = cost;
      best = {.encoding = head,
              .dims = dims,
              .axis = basis->axes[head].data(),
              .directions = basis->directions.data(),
              .stats = basis->stats[head]};
    }
    return best;
  }

  // Adds to the pass those of the rows that visit any cell.
  void add_visitors(const Source& source, std::span<const std::uint32_t> labels, Slice range) {
    const std::size_t dims = plan_.dims;
    values_.reserve(scanner_->pass_queries() * dims);
    parallel_.for_each_slice(range.size(), kTaskRows, [&](Slice slice, unsigned) {
      std::vector<std::uint64_t> rows;
      std::vector<std::uint32_t> homes;
      for (std::size_t row = range.begin + slice.begin; row < range.begin + slice.end; ++row) {
        if (labels[row] == kNoCluster) continue;
        rows.push_back(row);
        homes.push_back(labels[row]);
      }
      std::vector<float> values(rows.size() * dims);
      std::vector<Visit> visits;
      source.gather(rows, values);
      router_->route(values, homes, visits);

      std::vector<std::uint32_t> queries(rows.size(), UINT32_MAX);
      const std::scoped_lock lock{mutex_};
      for (const auto [cell, i] : visits) {
        if (queries[i] == UINT32_MAX) {
          queries[i] = static_cast<std::uint32_t>(rows_.size());
          std::copy_n(&values[i * dims], dims, values_.data() + rows_.size() * dims);
          rows_.push_back(static_cast<std::uint32_t>(rows[i]));
        }
        visits_.push_back({cell, queries[i]});
      }
    });
  }

  void run_pass(const PairHandler& handler) {
    const std::vector bounds(rows_.size(), rule_.bounds);
    const Batch batch{
        .queries = values_.data(), .count = rows_.size(), .metric = rule_.metric, .bounds = bounds.data()};
    const Pass pass = scanner_->begin_pass(batch);
    std::vector<FoundPair> pairs;
    scanner_->selection().start(pass, [&](std::size_t query, std::span<const Hit> hits) {
      const std::scoped_lock lock{mutex_};
      for (const Hit& hit : hits)
        pairs.push_back({rows_[query], static_cast<std::uint32_t>(hit.row), hit.score});
      if (pairs.size() < kPairsPerCall) return;
      handler(pairs, 0);
      pairs.clear();
    });
    scanner_->scan(pass, visits_);
    handler(pairs, 0);
  }

  const JoinRule rule_;
  const DeviceOptions options_;
  const std::shared_ptr<Resident> loaded_;
  CpuResident& members_;
  const Plan plan_{members_.source.dims, options_};
  Parallel parallel_{plan_.threads};

  std::vector<float> axis_;
  SketchView frame_;
  std::optional<CellScanner> scanner_;
  std::optional<CellRouter> router_;
  SearchStats earlier_;

  // The visitors of one pass.
  std::mutex mutex_;
  std::vector<std::uint32_t> rows_;
  AlignedBuffer<float> values_{0};
  std::vector<Visit> visits_;
};

}  // namespace

std::unique_ptr<Joiner> CpuBackend::make_joiner(const JoinRule& rule, std::shared_ptr<Resident> members,
                                                int /*ordinal*/, const DeviceOptions& options) {
  return std::make_unique<CpuJoiner>(rule, std::move(members), options);
}

}  // namespace hrxdb::backend::cpu
