// Draws three samples: one to find the dense clusters, one to train the centroids, and one to try them on.
#include "jobs/graph/cell_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/schedule.h"
#include "base/unit_length.h"
#include "cluster/kmeans.h"
#include "jobs/graph/samples.h"
#include "search/engines/engines.h"
#include "search/placement.h"
#include "search/vote.h"

namespace hrxdb::jobs {
namespace {

constexpr std::uint64_t kUsualCrowd = 512;
// A row of the first sample is the hub of a dense cluster if so many later ones are its duplicates.
constexpr std::uint64_t kHubTwins = 4;
// Past this many pairs for each row, printing them takes longer than finding them without cells.
constexpr double kMostPairsPerRow = 256;

constexpr std::uint64_t kSamplesPerCell = 32;
constexpr std::uint64_t kLeastSamplesPerCell = 8;
constexpr std::uint32_t kRounds = 5;
constexpr std::uint64_t kLeastGpuSampleBytes = 64 << 20;
constexpr std::uint64_t kTrialRows = 128;

enum Draw : std::uint8_t { kHubSample, kTrainingSample, kTrialSample };

// What a device's steps cost, in units of one pair of rows in a scan without cells, which may use a short
// head.
struct JoinCosts {
  double visit;     // Comparing a visitor with a member.
  double centroid;  // Comparing a row with a centroid.
  double row;       // Reading a row and encoding it.
  double attempt;   // Starting on the samples at all.
};
constexpr JoinCosts kCpuCosts{.visit = 1.2, .centroid = 5, .row = 4000, .attempt = 1e7};
constexpr JoinCosts kGpuCosts{.visit = 6, .centroid = 5, .row = 100e3, .attempt = 5e10};

// More cells mean fewer pairs, but more centroids to compare each row with. On real embeddings this about
// balances them.
std::uint64_t cells_for(double rows) { return static_cast<std::uint64_t>(std::pow(rows, 0.75) / 14) + 1; }

const JoinCosts& costs_on(const DeviceOptions& device) {
  return device.device == "cpu" ? kCpuCosts : kGpuCosts;
}

std::uint64_t eligible_rows(const Job& job) { return job.corpus.rows() - job.options.excluded.count(); }

std::vector<float> values_of(const Corpus& corpus, std::span<const std::uint64_t> rows) {
  std::vector<float> values(rows.size() * corpus.dims());
  corpus.gather(rows, values);
  return values;
}

class CellPlanner {
 public:
  CellPlanner(JobKind kind, const Job& job, const JoinScope& scope, DeviceOptions device)
      : kind_{kind}, job_{job}, scope_{scope}, device_{std::move(device)} {
    device_.warn = [](const std::string& /*the job's own to give*/) {};
  }

  std::optional<CellPlan> plan(std::uint64_t passes) {
    if (!is_worth_trying(scope_, eligible_rows(job_), device_)) return std::nullopt;
    const JoinCosts& costs = costs_on(device_);
    const std::vector<float> hubs = find_hubs();
    if (kind_ == JobKind::kPairs && dense_pairs_ > kMostPairsPerRow * rows_ && !schedule_.cells)
      return std::nullopt;
    if (kind_ != JobKind::kPairs && !hubs.empty()) plan_.crowded = rows_near(hubs);
    const RowSet left_out = job_.options.excluded | plan_.crowded;
    const auto crowded = static_cast<double>(plan_.crowded.count());
    const std::vector<double> shares = train_centroids(left_out, rows_ - crowded);
    if (shares.empty()) return std::nullopt;

    const auto cells = static_cast<double>(shares.size());
    // The cost for one row. Without cells it is compared with half of its partners. A crowded subject still
    // is.
    const auto crowded_subjects = static_cast<double>((plan_.crowded | scope_.others()).count() -
                                                      (scope_.rows - scope_.subjects.size()));
    const double cost = visited_share(left_out, shares) * partners_ * costs.visit +
                        2 * cells * costs.centroid + static_cast<double>(passes + 1) * costs.row +
                        crowded_subjects / static_cast<double>(scope_.subjects.size()) * partners_ / 2;
    if (cost > partners_ / 2 && !schedule_.cells) return std::nullopt;
    const Speed speed = device_.device == "cpu" ? Speed::of_cpu(device_.threads) : Speed::of_gpu();
    plan_.seconds = speed.pass_seconds(cost, dims_, rows_);
    return std::move(plan_);
  }

 private:
  // The options for work on a sample, which shares the device with the corpus.
  [[nodiscard]] DeviceOptions for_sample() const {
    DeviceOptions options = device_;
    options.memory_bytes /= 4;
    // A GPU's least needs would not fit, and such a sample is small enough for the CPU.
    if (options.memory_bytes != 0 && options.memory_bytes < kLeastGpuSampleBytes && options.device != "cpu")
      options = {.device = "cpu", .threads = options.threads, .warn = options.warn};
    options.schedule += options.schedule.empty() ? "cells=0" : ",cells=0";
    return options;
  }

  [[nodiscard]] std::uint64_t most_sample_rows() const {
    return device_.memory_bytes != 0 ? device_.memory_bytes / 4 / source_of(job_.corpus).row_bytes()
                                     : UINT64_MAX;
  }

  // Deduplicating a sample takes little time however dense it is, and leaves one row of each cluster.
  std::vector<float> find_hubs() {
    const std::uint64_t wanted = static_cast<std::uint64_t>(rows_) * kHubTwins / schedule_.crowd;
    const Corpus sample =
        draw_sample(job_, job_.options.excluded, std::min(wanted, most_sample_rows()), kHubSample);
    if (sample.rows() == 0) return {};
    std::vector<std::uint64_t> twins(sample.rows());
    CallbackSink<DedupRecord> count{[&](const DedupRecord& record) {
      if (record.twin) ++twins[record.twin->row];
    }};
    JobOptions options{.metric = rule_.metric, .device = for_sample()};
    if (kernels::lower_is_better(rule_.metric)) {
      options.max_score = rule_.bounds.max;
    } else {
      options.min_score = rule_.bounds.min;
    }
    deduplicate(sample, options, count);

    std::vector<std::uint64_t> hubs;
    for (std::uint64_t row = 0; row < sample.rows(); ++row) {
      if (twins[row] < kHubTwins) continue;
      hubs.push_back(row);
      dense_pairs_ +=
          std::pow(static_cast<double>(twins[row]) * rows_ / static_cast<double>(sample.rows()), 2) / 2;
    }
    return values_of(sample, hubs);
  }

  [[nodiscard]] RowSet rows_near(std::span<const float> hubs) const {
    const bool is_distance = kernels::lower_is_better(rule_.metric);
    const std::vector bounds(hubs.size() / dims_, is_distance ? ScoreBounds{.max = rule_.bounds.max}
                                                              : ScoreBounds{.min = rule_.bounds.min});
    const std::vector<std::uint8_t> families(bounds.size());
    DeviceOptions options = device_;
    options.expected_queries = bounds.size();
    Searcher searcher{job_.corpus, options};
    RowSet::Bitmap near((job_.corpus.rows() + 63) / 64);
    // Any bad rows will be found when the rows get their cells.
    count_votes(
        searcher, {hubs, bounds, {families}}, {.metric = rule_.metric, .excluded = job_.options.excluded},
        [&](RowRange, std::span<const kernels::Votes> winners) {
          for (const kernels::Votes& winner : winners)
            near[winner.row / 64] |= std::uint64_t{1} << winner.row % 64;
        },
        BadRows::kIgnore);
    return RowSet::from_bitmap(std::move(near));
  }

  // Returns the share of the rows that each cell has, or nothing if there are too few rows.
  std::vector<double> train_centroids(const RowSet& left_out, double rows) {
    std::uint64_t cells = schedule_.cells.value_or(
        std::min(cells_for(rows * scope_.share()), most_sample_rows() / kLeastSamplesPerCell));
    const Corpus sample =
        draw_sample(job_, left_out, std::min(cells * kSamplesPerCell, most_sample_rows()), kTrainingSample);
    cells = std::min(cells, sample.rows());
    if (cells == 0) return {};
    Points points = place_points(sample, rule_.cell_metric(),
                                 {.centroids = static_cast<std::uint32_t>(cells)}, for_sample());
    if (points.usable_rows == 0 || std::sqrt(points.longest_squares) > kernels::kLongestJoinedNorm) return {};
    Parallel parallel{device_.threads};
    KMeansResult result = cluster(points,
                                  {.k = static_cast<std::uint32_t>(std::min(cells, points.usable_rows)),
                                   .rounds = kRounds,
                                   .starts = Starts::kSample,
                                   .on_round = [&](const RoundReport&) { job_.control.advance(0); }},
                                  parallel);
    plan_.centroids = std::move(result.centroids);
    std::vector<double> shares(plan_.centroids.size() / dims_);
    for (const std::uint32_t label : result.labels) {
      if (label != backend::kNoCluster) shares[label] += 1 / static_cast<double>(points.usable_rows);
    }
    return shares;
  }

  // The share of all rows that one row is compared with, on average.
  [[nodiscard]] double visited_share(const RowSet& left_out, std::span<const double> shares) const {
    const Corpus sample = draw_sample(job_, left_out, kTrialRows, kTrialSample);
    std::vector<std::uint64_t> rows(sample.rows());
    std::iota(rows.begin(), rows.end(), 0);
    std::vector<float> values = values_of(sample, rows);
    if (rows.empty()) return 1;
    const auto row_of = [&](std::size_t i) { return std::span{values}.subspan(i * dims_, dims_); };
    for (std::size_t i = 0; i < rows.size() && kernels::is_cosine(rule_.metric); ++i) {
      if (std::ranges::any_of(row_of(i), [](float value) { return value != 0; }))
        scale_to_unit_length(row_of(i));
    }

    const auto centroids = engines::host_engine(backend::source_of(plan_.centroids, dims_), device_.threads);
    const backend::Batch batch{
        .queries = values.data(), .count = rows.size(), .metric = Metric::kL2Squared, .k = 1};
    std::vector<Hit> homes(rows.size());
    std::vector<std::uint64_t> counts(rows.size());
    centroids->search(batch, {homes, counts});
    std::vector<double> radii(rows.size());
    for (std::size_t i = 0; i < rows.size(); ++i) {
      const kernels::VisitingBall ball =
          kernels::visiting_ball(rule_.metric, rule_.distance(), homes[i].score);
      const float* home = &plan_.centroids[homes[i].row * dims_];
      for (float& value : row_of(i)) value = static_cast<float>(ball.centre(value, *home++));
      radii[i] = ball.radius_squares;
    }
    if (!all_finite(values)) return 1;

    std::vector<float> distances(rows.size() * shares.size());
    centroids->score_all(batch, distances);
    double sum = 0;
    for (std::size_t i = 0; i < distances.size(); ++i)
      sum += distances[i] <= radii[i / shares.size()] ? shares[i % shares.size()] : 0;
    return sum / static_cast<double>(rows.size());
  }

  const JobKind kind_;
  const Job& job_;
  const JoinScope scope_;
  DeviceOptions device_;
  const CellSchedule schedule_{device_};
  const backend::JoinRule rule_{job_.options.metric, job_.options.bounds};
  const std::uint32_t dims_ = job_.corpus.dims();
  const double rows_ = static_cast<double>(eligible_rows(job_));
  const double partners_ = rows_ * scope_.share();  // The rows that an average one makes a pair with.
  double dense_pairs_ = 0;                          // About how many pairs the dense clusters have.
  CellPlan plan_;
};

}  // namespace

CellSchedule::CellSchedule(const DeviceOptions& options) {
  const Schedule schedule{options.schedule, {}};
  if (!schedule.word("cells", "").empty())
    cells = std::min<std::uint64_t>(schedule.number("cells", 0), 1 << 24);
  crowd = std::max(schedule.number("crowd", kUsualCrowd), kHubTwins);
}

RowSet JoinScope::others() const {
  if (subjects.size() == rows) return {};
  std::vector<std::uint64_t> own(subjects.size());
  std::iota(own.begin(), own.end(), subjects.begin);
  return RowSet{own, rows}.complement(rows);
}

double JoinScope::share() const {
  const double own = static_cast<double>(subjects.size()) / static_cast<double>(rows);
  return 2 * own * (1 - own) + (joins_subjects ? own * own : 0);
}

bool is_worth_trying(const JoinScope& scope, std::uint64_t eligible_rows, const DeviceOptions& device) {
  if (scope.subjects.empty() || scope.rows >= backend::kNoCluster || scope.share() == 0) return false;
  if (const auto cells = CellSchedule{device}.cells) return *cells != 0;
  constexpr double kMostWasted = 0.1;
  // Rows without structure have no short head, so their scan is several times slower than the unit of the
  // costs.
  constexpr double kPlainPair = 4;
  const JoinCosts& costs = costs_on(device);
  const auto rows = static_cast<double>(eligible_rows);
  const double partners = rows * scope.share();
  const auto cells = static_cast<double>(cells_for(partners));
  // A job that joins two sets of rows loads them again if it has to search after all.
  const double attempt = costs.attempt + (scope.joins_subjects ? 0 : rows * costs.row) +
                         cells * kSamplesPerCell * (kRounds + 1) * (cells * costs.centroid + costs.row);
  return attempt < kMostWasted * kPlainPair * rows * partners / 2 && 2 * costs.row < partners / 2;
}

bool bounds_distance(const backend::JoinRule& rule) {
  return (kernels::is_cosine(rule.metric) || kernels::is_euclidean(rule.metric)) &&
         rule.distance() <= kernels::kLongestJoinedNorm;
}

std::optional<JoinScope> scope_for_cells(JobKind kind, const Job& job) {
  const RowRange all{0, job.corpus.rows()};
  const bool has_two_sides = kind != JobKind::kDedup && job.given.against;
  const JoinScope scope{
      all.end, has_two_sides ? RowRange{0, job.options.rows.begin} : RowRange{job.settled_rows, all.end},
      !has_two_sides};
  const bool is_whole = has_two_sides ? job.given.query_rows == scope.subjects
                                      : (job.options.rows & all) == all && !job.given.query_rows;
  DeviceOptions cheapest = job.given.device;
  cheapest.device = "cpu";
  const bool can_join = kind != JobKind::kGraph && is_whole && job.reads_every_group() && !job.given.index &&
                        !job.options.groups && bounds_distance({job.options.metric, job.options.bounds});
  return can_join && is_worth_trying(scope, eligible_rows(job), cheapest) ? std::optional{scope}
                                                                          : std::nullopt;
}

std::optional<CellPlan> plan_cells(JobKind kind, const Job& job, const JoinScope& scope,
                                   const DeviceOptions& device, std::uint64_t passes) {
  return CellPlanner{kind, job, scope, device}.plan(passes);
}

}  // namespace hrxdb::jobs
