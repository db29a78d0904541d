// Makes the guesses, searches the triangle of pairs, and saves the lists for a job that resumes.
#include "jobs/graph/pair_once.h"

#include <algorithm>
#include <atomic>
#include <functional>
#include <numeric>

#include "backend/segments.h"
#include "base/allowance.h"
#include "base/digest.h"
#include "base/schedule.h"
#include "cluster/kmeans.h"
#include "jobs/graph/row_queries.h"
#include "jobs/graph/samples.h"
#include "jobs/resume/journal_folder.h"
#include "search/placement.h"
#include "search/searcher_impl.h"

namespace hrxdb::jobs {
namespace {

using kernels::Key;

// Below so many rows for each hit of a list, too little of the time goes to the scan.
constexpr std::uint64_t kLeastRowsPerHitOnCpu = 4'000;
constexpr std::uint64_t kLeastRowsPerHitOnGpu = 50'000;

constexpr std::size_t kSampleRows = 256;
// The common guess is too high for this share of the sample.
constexpr double kMissedShare = 0.03;
// It serves alone if no more than this many times k rows reach it, on average.
constexpr std::uint64_t kMostHitsPerPlace = 4;
constexpr std::uint64_t kSampleDepthPerPlace = 32;

constexpr std::uint64_t kClusterRows = 2048;
constexpr std::uint64_t kSamplesPerCluster = 64;
constexpr std::uint32_t kClusterRounds = 5;

// The rows that take part, in the order of their guesses. Guesses are oriented scores.
struct Guesses {
  std::vector<std::uint64_t> rows;
  std::vector<float> scores;
};

struct CommonGuess {
  float score = 0;
  bool serves_alone = false;
};

std::optional<CommonGuess> guess_from_sample(Job& job, SearchOptions options,
                                             std::span<const std::uint64_t> rows) {
  const std::uint64_t k = std::exchange(options.k, kSampleDepthPerPlace * options.k);
  RowQueries sample;
  const std::size_t count = std::min(kSampleRows, rows.size());
  for (std::size_t i = 0; i < count; ++i) sample.rows.push_back(rows[i * rows.size() / count]);
  sample.gather(job, Parallel{job.given.device.threads});
  Results results;
  job.searcher().search(sample.values, sample.rules, options, results);

  const auto merit = [&](const Hit& hit) { return kernels::oriented(options.metric, hit.score); };
  std::vector<float> last_scores;
  for (std::size_t query = 0; query < count; ++query) {
    if (results.hits(query).size() >= k) last_scores.push_back(merit(results.hits(query)[k - 1]));
  }
  if (last_scores.empty()) return std::nullopt;
  std::ranges::sort(last_scores);
  const float guess =
      last_scores[static_cast<std::size_t>(kMissedShare * static_cast<double>(last_scores.size()))];
  std::uint64_t hits = 0;
  bool is_bounded = true;
  for (std::size_t query = 0; query < count; ++query) {
    const std::uint64_t own =
        std::ranges::count_if(results.hits(query), [&](const Hit& hit) { return merit(hit) >= guess; });
    hits += own;
    is_bounded &= own < options.k;
  }
  return CommonGuess{guess, is_bounded && hits <= kMostHitsPerPlace * k * count};
}

// Raises each guess to the row's k-th score within its cluster, and leaves out the rows that have no score.
void guess_from_clusters(Job& job, const SearchOptions& options, Guesses& guesses) {
  DeviceOptions device = job.given.device;
  device.device = "cpu";
  const Metric metric = kernels::is_cosine(options.metric) ? Metric::kCosineDistance : Metric::kL2Squared;
  const std::uint64_t wanted = guesses.rows.size() / kClusterRows + 1;
  Points sample =
      place_points(draw_sample(job, options.excluded, wanted * kSamplesPerCluster, 0), metric, {}, device);
  Parallel parallel{device.threads};
  const auto count = static_cast<std::uint32_t>(std::min(wanted, sample.usable_rows));
  if (count == 0) {
    guesses = {};
    return;
  }
  const KMeansResult clusters =
      cluster(sample, {.k = count, .rounds = kClusterRounds, .starts = Starts::kSample}, parallel);
  const Points all = place_points(job.corpus, metric, {}, device);
  const std::span labels = all.assigner->assign(clusters.centroids).labels;
  std::vector<std::vector<std::uint64_t>> members(count);
  for (const std::uint64_t row : guesses.rows) {
    if (labels[row] != backend::kNoCluster) members[labels[row]].push_back(row);
  }

  const float common = guesses.scores.front();
  std::vector<std::pair<float, std::uint64_t>> guessed;
  Results results;
  for (const std::span<const std::uint64_t> cluster_rows : members) {
    // A huge cluster is taken in parts.
    const std::size_t step =
        kernels::ceil_div(cluster_rows.size() + 1, cluster_rows.size() / (2 * kClusterRows) + 1);
    for (std::size_t first = 0; first < cluster_rows.size(); first += step) {
      const std::span rows = cluster_rows.subspan(first, std::min(step, cluster_rows.size() - first));
      std::vector<float> values(rows.size() * job.corpus.dims());
      job.corpus.gather(rows, values);
      device.expected_queries = rows.size();
      // Among k + 1 hits, k are other rows.
      Searcher{Corpus::from_memory(values.data(), DType::kF32, rows.size(), job.corpus.dims()), device}
          .search(values, {.metric = options.metric, .k = options.k + 1}, results);
      for (std::size_t i = 0; i < rows.size(); ++i) {
        const std::span hits = results.hits(i);
        const float own =
            hits.size() > options.k ? kernels::oriented(options.metric, hits.back().score) : common;
        guessed.emplace_back(std::max(own, common), rows[i]);
      }
      job.control.advance(0);
    }
  }
  std::ranges::sort(guessed);
  guesses = {};
  for (const auto& [score, row] : guessed) {
    guesses.scores.push_back(score);
    guesses.rows.push_back(row);
  }
}

// Searches each of the guessed rows against the later ones.
class Triangle {
 public:
  // The searcher's corpus is the job's own or, if `is_reordered`, the guessed rows in their order.
  Triangle(Job& job, SearchOptions options, const Guesses& guesses, Searcher& searcher, bool is_reordered)
      : job_{job},
        options_{std::move(options)},
        guesses_{guesses},
        searcher_{searcher},
        is_reordered_{is_reordered} {
    lists_.k = std::exchange(options_.k, kAllRows);
    lists_.keys.resize(job.corpus.rows() * lists_.k);
    if (is_reordered) options_.excluded = {};
  }

  // Returns nothing if a row fails as a query, since the later rows would then lack its pairs.
  std::optional<KnownLists> run() {
    Journal* const journal = job_.checkpoint.journal();
    const std::uint64_t key =
        journal != nullptr ? Digest{}.add_list(guesses_.rows).add_list(guesses_.scores).value() : 0;
    std::size_t done = journal != nullptr ? restore(journal->find(key)) : 0;
    const std::size_t count = guesses_.rows.size();
    job_.control.begin({"scoring pairs", "rows", count - done, -1});

    const std::size_t step = searcher_.preferred_batch(1);
    for (Stopwatch since_save; done < count && !has_failed_;) {
      const std::size_t end = std::min(done + step, count);
      search({done, end});
      job_.control.advance(end - std::exchange(done, end));
      if (journal == nullptr || since_save.seconds() < journal->interval_seconds()) continue;
      adding_.wait();
      if (has_failed_) break;
      Journal::Entry entry(lists_.keys.begin(), lists_.keys.end());
      entry.push_back(done);
      journal->put(key, std::move(entry));
      since_save = {};
    }
    adding_.wait();
    if (has_failed_) return std::nullopt;

    RowSet::Bitmap complete((job_.corpus.rows() + 63) / 64);
    for (std::size_t i = 0; i < count; ++i) {
      const std::uint64_t row = guesses_.rows[i];
      const Key last = lists_.keys[(row + 1) * lists_.k - 1];
      if (last != 0 && kernels::key_value(last) >= guesses_.scores[i])
        complete[row / 64] |= std::uint64_t{1} << row % 64;
    }
    lists_.complete = RowSet::from_bitmap(std::move(complete));
    return std::move(lists_);
  }

 private:
  std::size_t restore(const Journal::Entry& entry) {
    if (entry.size() != lists_.keys.size() + 1 || entry.back() > guesses_.rows.size()) return 0;
    std::copy_n(entry.begin(), lists_.keys.size(), lists_.keys.begin());
    return entry.back();
  }

  void search(Slice places) {
    queries_.rows.assign(&guesses_.rows[places.begin], &guesses_.rows[places.begin] + places.size());
    queries_.gather(job_, parallel_);
    for (std::size_t i = 0; i < places.size(); ++i) {
      QueryRules& rules = queries_.rules[i];
      rules.excluded_rows.clear();
      (kernels::lower_is_better(options_.metric) ? rules.max_score : rules.min_score) =
          kernels::oriented(options_.metric, guesses_.scores[places.begin + i]);
      if (is_reordered_) queries_.rows[i] = places.begin + i;
    }
    options_.rows = {.begin = queries_.rows.front() + 1};
    searcher_.search_in_pages(queries_.values, queries_.rules, options_, [&](Results& page) {
      adding_.start(queries_, page, std::bind_front(&Triangle::add, this));
    });
  }

  [[nodiscard]] std::uint64_t row_at(std::uint64_t place) const {
    return is_reordered_ ? guesses_.rows[place] : place;
  }

  // Each thread has a share of the lists.
  void add(std::span<const std::uint64_t> places, const Results& page) {
    for (std::size_t query = 0; query < page.size(); ++query) {
      if (!page.error(query).empty() && !cannot_match(job_, row_at(places[query]))) has_failed_ = true;
    }
    const unsigned shares = kernels::ceil_div(parallel_.size(), 4U);
    Parallel{shares}.for_each(shares, [&](std::size_t share, unsigned) {
      const auto offer = [&](std::uint64_t row, std::uint64_t neighbour, float score) {
        if (row % shares == share)
          insert(row, kernels::make_key(score, static_cast<std::uint32_t>(neighbour)));
      };
      for (std::size_t query = 0; query < page.size(); ++query) {
        for (const Hit& hit : page.hits(query)) {
          if (hit.row <= places[query]) continue;
          const float score = kernels::oriented(options_.metric, hit.score);
          offer(row_at(places[query]), row_at(hit.row), score);
          offer(row_at(hit.row), row_at(places[query]), score);
        }
      }
    });
  }

  void insert(std::uint64_t row, Key key) {
    const std::span list = std::span{lists_.keys}.subspan(row * lists_.k, lists_.k);
    if (key < list.back()) return;
    const auto place = std::ranges::upper_bound(list, key, std::greater{});
    std::shift_right(place, list.end(), 1);
    *place = key;
  }

  Job& job_;
  SearchOptions options_;
  const Guesses& guesses_;
  Searcher& searcher_;
  const bool is_reordered_;
  const Parallel parallel_{job_.given.device.threads};
  KnownLists lists_;
  RowQueries queries_;
  std::atomic<bool> has_failed_ = false;
  PageStage adding_;  // Last, so that it stops before the rest goes.
};

Corpus reordered_copy(const Job& job, std::span<const std::uint64_t> rows) {
  const backend::Source source = source_of(job.corpus);
  const RowBlock& first = source.segments.front();
  const bool has_one_type =
      std::ranges::all_of(source.segments, [&](const RowBlock& block) { return block.dtype == first.dtype; });
  const std::size_t row_bytes = has_one_type ? first.row_bytes() : source.dims * sizeof(float);
  const auto memory = std::make_shared<AlignedBuffer<std::byte>>(rows.size() * row_bytes);
  const backend::Segments segments{source.segments};
  Parallel{job.given.device.threads}.for_each(rows.size(), 1024, [&](std::size_t i, unsigned) {
    const RowBlock row = segments.tile_at(rows[i], 1).values;
    std::byte* const copy = memory->data() + i * row_bytes;
    has_one_type ? void(std::copy_n(row.data, row_bytes, copy))
                 : read_row(row, 0, reinterpret_cast<float*>(copy));
  });
  return Corpus::from_memory(memory->data(), has_one_type ? first.dtype : DType::kF32, rows.size(),
                             source.dims, memory);
}

bool has_plain_lists(const Job& job, const SearchOptions& options) {
  const RowRange all{0, job.corpus.rows()};
  const JobOptions& given = job.given;
  return !given.index && given.mpi == nullptr && !given.query_rows && !given.self_first &&
         !given.exclude_query_id && !options.groups && options.bounds == ScoreBounds{} &&
         (options.rows & all) == all && job.reads_every_group() && all.size() < UINT32_MAX &&
         options.k < all.size() && options.metric != Metric::kHamming &&
         job.checkpoint.start().done < all.size() / 4;
}

}  // namespace

std::optional<KnownLists> score_each_pair_once(Job& job, const SearchOptions& options) {
  if (!has_plain_lists(job, options) || job.given.device.memory_bytes != 0) return std::nullopt;
  const std::uint64_t rows = job.corpus.rows();
  const bool is_on_cpu = job.searcher().impl().stats.device == "cpu";
  const std::uint64_t least_rows_per_hit = Schedule{job.given.device.schedule, {}}.number(
      "pair_once", is_on_cpu ? kLeastRowsPerHitOnCpu : kLeastRowsPerHitOnGpu);
  const std::uint64_t spare_bytes =
      least_rows_per_hit <= (rows - options.excluded.count()) / options.k ? available_memory_bytes() / 4 : 0;
  if (rows * options.k > spare_bytes / sizeof(Key)) return std::nullopt;

  Guesses guesses;
  for (std::uint64_t row = 0; row < rows; ++row) {
    if (!options.excluded.contains(row)) guesses.rows.push_back(row);
  }
  const std::optional<CommonGuess> common = guess_from_sample(job, options, guesses.rows);
  if (!common) return std::nullopt;
  guesses.scores.assign(guesses.rows.size(), common->score);
  if (common->serves_alone) return Triangle{job, options, guesses, job.searcher(), false}.run();

  // Under inner product, a row's best hits are the long rows, wherever they lie.
  if (!is_on_cpu || options.metric == Metric::kInnerProduct ||
      rows * job.corpus.dims() * sizeof(float) > spare_bytes)
    return std::nullopt;
  guess_from_clusters(job, options, guesses);
  if (guesses.rows.empty()) return std::nullopt;
  DeviceOptions device = job.given.device;
  device.device = "cpu";
  device.expected_queries = guesses.rows.size();
  Searcher searcher{reordered_copy(job, guesses.rows), device};
  std::optional<KnownLists> lists = Triangle{job, options, guesses, searcher, true}.run();
  job.add_stats(searcher.stats());
  return lists;
}

}  // namespace hrxdb::jobs
