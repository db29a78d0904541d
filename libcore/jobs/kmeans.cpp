// The k-means job: places the rows on a device, clusters them, and passes the result to a sink.
#include "cluster/kmeans.h"

#include <fmt/core.h>

#include <array>
#include <cmath>

#include "base/errors.h"
#include "base/stopwatch.h"
#include "hrxdb/jobs.h"
#include "jobs/resume/job_checkpoint.h"
#include "jobs/row_filter.h"
#include "kernels/contract/key.h"
#include "records/output/file_output.h"
#include "store/copied_rows.h"

namespace hrxdb {
namespace {

// The rows that pass a filter, as a corpus of their own.
class PassingRows {
 public:
  PassingRows(const Corpus& all, const RowSet& excluded, const DeviceOptions& device)
      : corpus{all}, all_rows_{all.rows()} {
    if (excluded.count() == 0) return;
    for (std::uint64_t row = 0; row < all.rows(); ++row) {
      if (!excluded.contains(row)) rows_.push_back(row);
    }
    if (rows_.empty())
      throw data_error(all.name() + ": no row passes the filter, so there is none to cluster");
    if (rows_.size() < all.rows()) corpus = copy_of_rows(all, rows_, device);
  }

  // Passes on a result in which the other rows have no label.
  void write(const KMeansResult& result, Sink<Clustering>& out) const {
    if (rows_.empty())
      return out.write(std::array{Clustering{result.centroids, result.labels, result.scores}});
    std::vector<std::uint32_t> labels(all_rows_, backend::kNoCluster);
    std::vector<float> scores(all_rows_, NAN);
    for (std::size_t i = 0; i < rows_.size(); ++i) {
      labels[rows_[i]] = result.labels[i];
      scores[rows_[i]] = result.scores[i];
    }
    out.write(std::array{Clustering{result.centroids, labels, scores}});
  }

  Corpus corpus;

 private:
  std::uint64_t all_rows_;
  std::vector<std::uint64_t> rows_;  // Empty if all pass.
};

}  // namespace

SearchStats kmeans(const Corpus& corpus, const ClusterOptions& options, Sink<Clustering>& out,
                   const JobControl& control) {
  corpus.impl().refuse_documents("k-means");
  if (options.k == 0) throw usage_error("`k` must be at least 1");
  // The checkpoint counts rounds, and its state is the bits of the last one's centroids.
  JobCheckpoint checkpoint{control, out, [&] { return identify_job(corpus, options); }};
  const JobPosition& start = checkpoint.start();
  std::vector<float> saved(start.state.size());
  std::ranges::transform(start.state, saved.begin(), kernels::from_ordered_bits);
  if (start.done > options.rounds ||
      (start.done > 0 && saved.size() != std::size_t{options.k} * corpus.dims()))
    throw cannot_resume(checkpoint.path(), "its centroids do not fit the job");
  const RoundReport earlier{.round = static_cast<std::uint32_t>(start.done - 1), .centroids = saved};

  const RowSet excluded = jobs::left_out_by(options.filter, corpus);
  open_files(out, {.corpus = corpus,
                   .search = {.excluded = excluded},
                   .numbers = {options.filter.row_offset.value_or(0)}});
  control.begin({"clustering", "rounds"});
  const Stopwatch watch;
  const PassingRows passing{corpus, excluded, options.device};
  DeviceOptions device = options.device;
  device.expected_queries = std::uint64_t{options.k} * (options.rounds + 1);
  const Metric metric = options.is_spherical ? Metric::kCosineDistance : Metric::kL2Squared;
  const auto points = control.share(place_points(passing.corpus, metric, {options.k}, device));
  if (const std::uint64_t unusable = passing.corpus.rows() - points->usable_rows; unusable > 0) {
    warn(control.warn, fmt::format("{}: no cluster for {} of the rows, which have bad values{}",
                                   corpus.name(), unusable, options.is_spherical ? " or only zeros" : ""));
  }
  SearchStats stats{.device = points->device, .seconds = {{"start", watch.seconds()}}};

  const auto on_round = [&](const RoundReport& round) {
    if (options.on_round) options.on_round({round.round, round.objective, round.moved, round.empty});
    if (checkpoint.is_kept() && !round.is_last) {
      std::vector<std::uint64_t> state(round.centroids.size());
      std::ranges::transform(round.centroids, state.begin(), kernels::ordered_bits);
      checkpoint.mark({round.round + 1, std::move(state)});
    }
    control.advance(1);
    stats.queries += passing.corpus.rows();
  };
  const auto starts = options.sample_starts ? Starts::kSample : Starts::kPlusPlus;
  Parallel parallel{device.threads};
  const auto result = cluster(
      *points,
      {options.k, options.rounds, starts, options.seed, on_round, start.done > 0 ? &earlier : nullptr},
      parallel);
  stats.seconds["cluster"] = watch.seconds() - stats.seconds["start"];
  passing.write(result, out);
  checkpoint.finish([&] { out.finish(); });
  return stats;
}

}  // namespace hrxdb
