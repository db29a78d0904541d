// Picks a trial's rows and queries, rearranges the rows for --order and --copies, and adds the workload's
// rules.
#include "bench/trial_maker.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <utility>
#include <vector>

#include "base/errors.h"
#include "base/half.h"
#include "bench/check.h"
#include "bench/generator.h"
#include "bench/trial.h"
#include "bench/workload.h"
#include "hrxdb/searcher.h"
#include "kernels/contract/bits.h"
#include "kernels/contract/exact_score.h"
#include "kernels/contract/key.h"
#include "store/corpus_impl.h"
#include "store/prefix.h"

namespace hrxdb::bench {
namespace {

// Start-up is not what is measured, so `auto` should choose as it would for an endless job.
constexpr std::uint64_t kEndlessQueries = 1'000'000'000;

Corpus require_vectors(Corpus file) {
  if (file.rows() == 0) throw data_error(file.name() + ": holds no vectors, so there is nothing to time");
  return file;
}

Corpus open_vectors(cli::Tool& tool, const std::string& path, std::uint32_t prefix = 0) {
  return require_vectors(Corpus::open({path}, {.warn = tool.warning_handler(), .prefix = prefix}));
}

// The first values of generated rows, where they lie.
Corpus prefix_of(const Corpus& rows, std::uint32_t prefix) {
  if (prefix == 0) return rows;
  const RowBlock block = first_values(rows.impl().blocks().front(), prefix, "the generated corpus");
  return Corpus::from_memory({.values = block.data,
                              .dtype = block.dtype,
                              .rows = block.rows,
                              .dims = block.dims,
                              .row_stride = block.stride_bytes,
                              .owner = std::make_shared<const Corpus>(rows)});
}

Distribution distribution_of(cli::Tool& tool, const TrialArgs& args, Parallel& parallel) {
  if (args.clusters != 0 && !args.corpus.paths.empty()) {
    throw usage_error("--clusters shapes generated rows, so it does not go with a CORPUS");
  }
  if (args.like_path.empty()) return {.seed = args.seed, .clusters = args.clusters};
  if (!args.corpus.paths.empty() || tool.given("--dims")) {
    throw usage_error("--like shapes generated rows, so it goes with neither a CORPUS nor --dims");
  }
  return {args.seed, std::make_shared<Moments>(open_vectors(tool, args.like_path), parallel), args.clusters};
}

struct RatedRow {
  float merit = 0;  // Higher is better, under any metric.
  std::uint64_t row = 0;
};

std::vector<RatedRow> rate_rows(std::span<const float> query, Metric metric, const Corpus& rows) {
  std::vector<float> scores(rows.rows());
  Searcher searcher{rows, {.device = "cpu", .sketch = Sketch::kNone}};
  const std::string problem = searcher.score_all(query, {.metric = metric}, scores).front();
  if (!problem.empty()) throw data_error("query 0: " + problem, "name a file of good queries with -q");

  std::vector<RatedRow> rated;
  rated.reserve(scores.size());
  for (std::uint64_t row = 0; row < scores.size(); ++row) {
    if (!std::isnan(scores[row])) rated.push_back({kernels::oriented(metric, scores[row]), row});
  }
  if (rated.empty()) throw data_error(rows.name() + ": no row can match, so there is nothing to arrange");
  return rated;
}

void scatter_copies(std::span<RatedRow> rated, double share, std::uint64_t seed) {
  const RatedRow best = *std::ranges::max_element(rated, {}, &RatedRow::merit);
  const std::uint64_t key = stream_key(seed, RandomStream::kCopies);
  // Selection sampling: each row's chance is the copies still wanted over the rows still to come.
  auto wanted = static_cast<std::uint64_t>(std::llround(share * static_cast<double>(rated.size())));
  for (std::size_t i = 0; wanted > 0; ++i) {
    if (random_word(key, i) % (rated.size() - i) >= wanted) continue;
    rated[i] = best;
    --wanted;
  }
}

template <class Value, class Narrow>
Corpus copy_rows(const Corpus& rows, std::span<const RatedRow> order, DType dtype, Narrow narrow,
                 Parallel& parallel) {
  const std::uint32_t dims = rows.dims();
  const auto copy = allocate_rows<Value>(order.size(), dims);
  for_each_slice(parallel, order.size(), dims, [&](Slice slice, unsigned) {
    std::vector<float> values(dims);
    for (std::uint64_t i = slice.begin; i < slice.end; ++i) {
      rows.gather({&order[i].row, 1}, values);
      std::ranges::transform(values, copy.get() + i * dims, narrow);
    }
  });
  return Corpus::from_memory(copy.get(), dtype, order.size(), dims, copy);
}

// Copies the rows that can match into one block, arranged as `arrangement` says. FP16 stays FP16, and other
// numbers become FP32.
Corpus arrange_against(std::span<const float> query, Metric metric, const Corpus& rows,
                       const RowArrangement& arrangement, std::uint64_t seed, Parallel& parallel) {
  std::vector<RatedRow> order = rate_rows(query, metric, rows);
  scatter_copies(order, arrangement.copies, seed);
  if (arrangement.order == "ascending") {
    std::ranges::sort(order, {}, [](const RatedRow& each) { return std::pair{each.merit, each.row}; });
  }

  if (metric == Metric::kHamming) {
    return copy_rows<std::uint8_t>(rows, order, rows.dtype(), kernels::byte_of, parallel);
  }
  if (rows.dtype() != DType::kF16)
    return copy_rows<float>(rows, order, DType::kF32, std::identity{}, parallel);
  return copy_rows<std::uint16_t>(
      rows, order, DType::kF16, [](float x) { return float_to_half(x); }, parallel);
}

constexpr std::uint64_t kCalibrationQueries = 9;

RowSet scattered_exclusions(const Trial& trial, std::uint64_t key) {
  RowSet::Bitmap bitmap((trial.corpus.rows() + 63) / 64);
  for (std::uint64_t row = 0; row < trial.corpus.rows(); ++row) {
    const bool passes = static_cast<double>(random_word(key, row) >> 11) * 0x1p-53 < trial.workload.filter;
    if (!passes || trial.options.excluded.contains(row)) bitmap[row / 64] |= std::uint64_t{1} << (row % 64);
  }
  return RowSet::from_bitmap(std::move(bitmap));
}

Groups scattered_groups(const Trial& trial, std::uint64_t key) {
  std::vector<std::uint32_t> groups(trial.corpus.rows());
  for (std::size_t row = 0; row < groups.size(); ++row) {
    groups[row] = static_cast<std::uint32_t>(random_word(key, row) % trial.workload.groups);
  }
  return std::make_shared<const std::vector<std::uint32_t>>(std::move(groups));
}

// The median, over a few queries, of the score at the wanted rank.
float threshold_of(const Trial& trial, Parallel& parallel) {
  SearchOptions options = trial.options;
  options.k = trial.workload.threshold_hits;
  std::vector<float> scores;
  for (const HitList& hits : reference_search(
           trial.corpus, trial.queries.first(kCalibrationQueries, parallel), options, parallel)) {
    if (!hits.empty()) scores.push_back(hits.back().score);
  }
  if (scores.empty()) throw data_error("the first queries have no hits to set a threshold by");
  std::ranges::sort(scores);
  return scores[scores.size() / 2];
}

// Adds the workload's filter, groups and threshold to the trial's options.
void add_rules(Trial& trial, std::uint64_t seed, Parallel& parallel) {
  const Workload& workload = trial.workload;
  SearchOptions& options = trial.options;
  if (workload.filter < 1)
    options.excluded = scattered_exclusions(trial, stream_key(seed, RandomStream::kFilter));
  if (workload.groups > 0) options.groups = scattered_groups(trial, stream_key(seed, RandomStream::kGroups));
  if (workload.threshold_hits > 0) {
    const float threshold = threshold_of(trial, parallel);
    (kernels::lower_is_better(options.metric) ? options.bounds.max : options.bounds.min) = threshold;
  }
}

}  // namespace

TrialMaker::TrialMaker(cli::Tool& tool, const TrialArgs& args, Parallel& parallel)
    : args_{args},
      parallel_{parallel},
      distribution_{distribution_of(tool, args, parallel)},
      generated_{distribution_} {
  if (!args.corpus.paths.empty()) corpus_files_ = require_vectors(args.corpus.open());
  if (!args.queries_path.empty())
    query_file_ = open_vectors(tool, args.queries_path, args.corpus.options.prefix);
}

Trial TrialMaker::make(Workload workload) {
  if (query_file_) workload.rows_as_queries = false;
  if (workload.prefix != 0 && (distribution_.like || distribution_.clusters != 0)) {
    throw usage_error("--like and --clusters shape whole rows, so they do not go with a prefix");
  }
  if (corpus_files_ && workload.prefix != 0 && args_.corpus.options.prefix == 0) {
    throw usage_error(fmt::format("with a CORPUS, {} needs --prefix", workload.name));
  }
  const Corpus rows = corpus_files_ ? *corpus_files_ : prefix_of(rows_for(workload), workload.prefix);
  Trial trial{workload, rows, queries_for(workload, rows)};
  if (args_.arrangement.any()) {
    const std::vector<float> target = trial.queries.first(1, parallel_);
    trial = {trial.workload,
             arrange_against(target, workload.metric, rows, args_.arrangement, args_.seed, parallel_),
             trial.queries.with_first_in_each(trial.workload.batch)};
  }
  add_rules(trial, args_.seed, parallel_);
  return trial;
}

Measurement TrialMaker::blank_measurement(DeviceOptions device, const Workload& workload) const {
  device.expected_metric = workload.metric;
  device.expected_queries = kEndlessQueries;
  return {.corpus_name = corpus_files_ ? corpus_files_->name() : "generated",
          .like_name = args_.like_path,
          .clusters = args_.clusters,
          .arrangement = args_.arrangement,
          .seed = args_.seed,
          .device = std::move(device)};
}

void TrialMaker::keep_only(const Workload& workload) {
  generated_ = GeneratedCorpora{distribution_};
  rows_for(workload);
}

Corpus TrialMaker::rows_for(const Workload& workload) {
  if (corpus_files_) return *corpus_files_;
  if (workload.metric == Metric::kHamming) {
    if (distribution_.like || distribution_.clusters != 0) {
      throw usage_error("--like and --clusters shape floats, so they do not go with the hamming metric");
    }
    return generated_.get_bytes(workload.rows, workload.dims, parallel_);
  }
  return generated_.get(workload.rows, distribution_.like ? distribution_.like->dims() : workload.dims,
                        parallel_);
}

QueryGenerator TrialMaker::queries_for(const Workload& workload, const Corpus& rows) const {
  if (query_file_) {
    if (query_file_->dims() != rows.dims()) {
      throw data_error(fmt::format("{}: queries have {} values, but the rows have {}", query_file_->name(),
                                   query_file_->dims(), rows.dims()),
                       "embed queries with the model that made the corpus");
    }
    return QueryGenerator::rows_in_order(*query_file_, query_file_->name());
  }
  if (workload.rows_as_queries) return QueryGenerator::rows_in_order(rows, "rows");
  if (corpus_files_) return QueryGenerator::random_rows(rows, args_.seed);
  if (workload.metric == Metric::kHamming) return QueryGenerator::random_bytes(args_.seed, rows.dims());
  return QueryGenerator::gaussian(distribution_, rows.dims());
}

QueryRules excluding(std::span<const Hit> hits) {
  QueryRules rules;
  for (const Hit& hit : hits) rules.excluded_rows.push_back(hit.row);
  return rules;
}

Trial::Trial(const Workload& wanted, Corpus rows, QueryGenerator source)
    : workload{wanted}, corpus{std::move(rows)}, queries{std::move(source)} {
  if (workload.exclude_first >= corpus.rows()) {
    throw usage_error(fmt::format("--exclude-first {} leaves none of the {} rows to search",
                                  workload.exclude_first, corpus.rows()));
  }
  workload.rows = corpus.rows();
  workload.dims = corpus.dims();
  if (workload.batch == kAllRows) workload.batch = corpus.rows();
  const RowSet first_rows = RowSet{}.complement(workload.exclude_first);
  options = {.metric = workload.metric, .k = workload.k, .excluded = first_rows};
}

}  // namespace hrxdb::bench
