// Implements Searcher. A search with only k and bounds goes straight to the engine, and one with other rules
// goes through rules/deepening.h.
#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <span>
#include <utility>

#include "base/cancellation.h"
#include "base/errors.h"
#include "base/stopwatch.h"
#include "base/text.h"
#include "hrxdb/searcher.h"
#include "kernels/contract/exact_score.h"
#include "search/placement.h"
#include "search/reentrancy_guard.h"
#include "search/request.h"
#include "search/results_builder.h"
#include "search/rules/deepening.h"
#include "search/searcher_impl.h"
#include "store/corpus_impl.h"

namespace hrxdb {
namespace {

// Roughly the bookkeeping memory of one query, besides its values and hits.
constexpr std::size_t kQueryBytes = 256;

std::uint64_t clamp_k(std::uint64_t k, const Searcher::Impl& impl) {
  check_k(k);
  return std::min(k, impl.rows.size());
}

// Whether the engine's lists need no filtering, and are likely to use the k places reserved for each.
bool is_plain(const Request& request) {
  if (request.has_own_rules() || request.options().groups) return false;
  return request.k(0) <= std::min(request.searcher().limits.depth,
                                  request.has_threshold(0) ? DepthEstimates::kFirstLength : kAllRows);
}

// The quick path, on which the engine writes its hits straight into the results.
void answer_plainly(const Request& request, ResultsBuilder& out) {
  const std::uint64_t k = request.k(0);
  const std::size_t step = std::min(out.page_hits() / k, request.size());
  for (std::size_t begin = 0; begin < request.size(); begin += step) {
    const std::size_t end = std::min(begin + step, request.size());
    const std::span good = request.good_queries(begin, end);
    const std::span room = out.make_room(good.size() * k);
    const std::span counts = request.searcher().search(request.batch(good, k), room);

    for (std::size_t query = begin, i = 0; query < end; ++query) {
      std::span<const Hit> hits;
      if (request.error(query).empty()) {
        hits = room.subspan(i * k, counts[i]);
        ++i;
      }
      request.check_ranked(query, hits);
      if (request.error(query).empty()) {
        out.add_in_place(hits);
      } else {
        out.add_error(std::move(request.error(query)));
      }
    }
  }
}

void answer(const Request& request, ResultsBuilder& out) {
  (is_plain(request) ? answer_plainly : answer_by_deepening)(request, out);
  out.finish();
}

void blank_ineligible(const Request& request, std::size_t query, std::span<float> scores) {
  if (request.own(query).only_rows) {
    const RowSet allowed{request.allowed_rows(query), scores.size()};
    for (std::size_t row = 0; row < scores.size(); ++row) {
      scores[row] = allowed.contains(row) ? scores[row] : NAN;
    }
  }
  for (const std::uint64_t row : request.own(query).excluded_rows) scores[row] = NAN;
  if (const ScoreBounds bounds = request.bounds(query); bounds != ScoreBounds{}) {
    std::ranges::replace_if(
        scores, [&](float score) { return score < bounds.min || score > bounds.max; }, NAN);
  }
}

// Applies the rules that an engine does not know. A query that has an error, or gets one here, has no scores.
void settle_scores(const Request& request, std::size_t query, std::span<float> scores) {
  std::string& error = request.error(query);
  if (error.empty()) {
    blank_ineligible(request, query, scores);
    const auto overflow = std::ranges::find_if(scores, [](float score) { return std::isinf(score); });
    if (overflow != scores.end()) {
      error = overflow_problem(overflow - scores.begin() + request.searcher().row_offset,
                               request.options().metric);
    }
  }
  if (!error.empty()) std::ranges::fill(scores, NAN);
}

}  // namespace

std::span<const std::uint64_t> Searcher::Impl::search(const backend::Batch& batch, std::span<Hit> hits) {
  throw_if_cancelled();
  scratch.counts.assign(batch.count, 0);
  if (batch.count == 0 || !engine) return scratch.counts;
  if (!batch.rows.empty()) engine->search(batch, {hits, scratch.counts});
  check_rows(engine->row_stats(), batch.metric);
  return scratch.counts;
}

void Searcher::Impl::check_rows(const backend::RowStats& found, Metric metric) {
  const Corpus::Impl& stored = corpus.impl();
  if (found.bad_rows > 0 && !stored.skip_bad) throw stored.bad_row_error(found.first_bad_row);
  if (found.bad_rows > warned.bad_rows) {
    warned.bad_rows = found.bad_rows;
    hrxdb::warn(warn, stored.skipped_rows_warning(found.bad_rows, found.first_bad_row));
  }
  if (found.zero_rows > warned.zero_rows && kernels::is_cosine(metric)) {
    warned.zero_rows = found.zero_rows;
    const std::string& name = rows.begin == 0 ? stored.name : stored.segment_of(rows.begin).name;
    hrxdb::warn(warn, fmt::format("{}: {} of all zeros cannot match, as a zero vector has no cosine", name,
                                  counted(found.zero_rows, "row")));
  }
}

Searcher searcher_around(Corpus corpus, Placement placement, const DeviceOptions& options) {
  WarningHandler handler = options.warn ? options.warn : corpus.impl().warn;
  const RowRange rows{0, corpus.rows()};
  auto impl = std::make_unique<Searcher::Impl>(
      Searcher::Impl{std::move(corpus), std::move(handler), std::move(placement.engine),
                     Parallel{options.threads}, Limits::within(options.memory_bytes), rows});
  if (impl->engine) impl->limits.hits = impl->engine->batch_bytes() / sizeof(Hit);
  impl->stats.device = std::move(placement.device);
  return Searcher{std::move(impl)};
}

Searcher::Searcher(Corpus corpus, const DeviceOptions& options)
    : Searcher{std::move(corpus), RowRange{}, options} {}

Searcher::Searcher(Corpus corpus, RowRange rows, const DeviceOptions& options) {
  const Stopwatch watch;
  Placement placement = place(corpus, rows, options);
  *this = searcher_around(std::move(corpus), std::move(placement), options);
  impl_->rows = impl_->rows & rows;
  impl_->stats.seconds["start"] = watch.seconds();
}

Searcher::Searcher(std::unique_ptr<Impl> impl) : impl_{std::move(impl)} {}

Searcher::Searcher(Searcher&&) noexcept = default;
Searcher& Searcher::operator=(Searcher&&) noexcept = default;
Searcher::~Searcher() = default;

void Searcher::reserve(std::size_t query_count, std::uint64_t k) {
  const ReentrancyGuard guard{impl_->is_busy};
  k = std::min(clamp_k(k, *impl_), impl_->limits.depth);
  impl_->scratch.errors.reserve(query_count);
  impl_->scratch.members.reserve(query_count);
  impl_->scratch.counts.reserve(query_count);
  if (impl_->engine && query_count > 0 && k > 0) impl_->engine->reserve(query_count, k);
}

void Searcher::search(std::span<const float> queries, const SearchOptions& options, Results& results) {
  search(queries, {}, options, results);
}

void Searcher::search(std::span<const float> queries, std::span<const QueryRules> rules,
                      const SearchOptions& options, Results& results) {
  search(queries, {}, rules, options, results);
}

void Searcher::search(std::span<const float> queries, std::span<const std::uint32_t> lengths,
                      std::span<const QueryRules> rules, const SearchOptions& options, Results& results) {
  const ReentrancyGuard guard{impl_->is_busy};
  ResultsBuilder out{results};
  answer({*impl_, queries, rules, options, lengths}, out);
}

void Searcher::search_in_pages(std::span<const float> queries, std::span<const QueryRules> rules,
                               const SearchOptions& options, const PageHandler& handler) {
  search_in_pages(queries, {}, rules, options, handler);
}

void Searcher::search_in_pages(std::span<const float> queries, std::span<const std::uint32_t> lengths,
                               std::span<const QueryRules> rules, const SearchOptions& options,
                               const PageHandler& handler) {
  if (!handler) throw usage_error("the handler for the pages is empty");
  const ReentrancyGuard guard{impl_->is_busy};
  ResultsBuilder out{impl_->scratch.page, impl_->limits.hits, &handler};
  answer({*impl_, queries, rules, options, lengths}, out);
}

bool takes_rows(Searcher& searcher, Metric metric) {
  backend::Engine* const engine = searcher.impl().engine.get();
  if (engine == nullptr || !engine->takes_rows()) return false;
  const backend::RowStats found = engine->row_stats();
  return found.bad_rows == 0 && (found.zero_rows == 0 || !kernels::is_cosine(metric));
}

void search_rows_in_pages(Searcher& searcher, std::span<const std::uint64_t> rows,
                          std::span<const QueryRules> rules, const SearchOptions& options,
                          const PageHandler& handler) {
  Searcher::Impl& impl = searcher.impl();
  ResultsBuilder out{impl.scratch.page, impl.limits.hits, &handler};
  answer({impl, {}, rules, options, {}, rows}, out);
}

std::vector<std::string> Searcher::score_all(std::span<const float> queries, const SearchOptions& options,
                                             std::span<float> scores) {
  return score_all(queries, {}, options, scores);
}

std::vector<std::string> Searcher::score_all(std::span<const float> queries,
                                             std::span<const QueryRules> rules, const SearchOptions& options,
                                             std::span<float> scores) {
  return score_all(queries, {}, rules, options, scores);
}

std::vector<std::string> Searcher::score_all(std::span<const float> queries,
                                             std::span<const std::uint32_t> lengths,
                                             std::span<const QueryRules> rules, const SearchOptions& options,
                                             std::span<float> scores) {
  const ReentrancyGuard guard{impl_->is_busy};
  const std::uint64_t rows = corpus().rows();
  SearchOptions without_k = options;
  without_k.k = 1;
  const Request request{*impl_, queries, rules, without_k, lengths};
  if (scores.size() != request.size() * rows) {
    throw usage_error(fmt::format("there is room for {} scores, but {} queries of {} rows make {}",
                                  scores.size(), request.size(), rows, request.size() * rows));
  }
  const std::span good = request.good_queries(0, request.size());
  if (request.rows().empty()) {
    std::ranges::fill(scores, NAN);
  } else if (!good.empty()) {
    impl_->engine->score_all(request.batch(good, 1), scores.first(good.size() * rows));
    impl_->check_rows(impl_->engine->row_stats(), options.metric);
  }

  // The engine packed the valid queries' scores at the start. Move them to their places from the last to the
  // first, so that none is overwritten.
  const auto scores_of = [&](std::size_t query) { return scores.subspan(query * rows, rows); };
  for (std::size_t i = good.size(); i-- > 0;) {
    if (good[i] != i) std::ranges::copy(scores_of(i), scores_of(good[i]).begin());
  }
  impl_->for_each(request.size(), rows,
                  [&](std::size_t query, unsigned) { settle_scores(request, query, scores_of(query)); });
  return impl_->scratch.errors;
}

void Searcher::gather(std::span<const std::uint64_t> rows, std::span<float> values) {
  const ReentrancyGuard guard{impl_->is_busy};
  const auto is_held = [&](std::uint64_t row) { return impl_->rows.contains(row); };
  if (!rows.empty() && values.size() == rows.size() * corpus().dims() && std::ranges::all_of(rows, is_held)) {
    impl_->engine->gather(rows, values);
  } else {
    corpus().gather(rows, values);  // This can read any row, and reports invalid arguments.
  }
}

std::size_t Searcher::preferred_batch(std::uint64_t k) const {
  const std::size_t query_bytes =
      std::max({clamp_k(k, *impl_) * sizeof(Hit), corpus().dims() * sizeof(float), kQueryBytes});
  const backend::Engine* engine = impl_->engine.get();
  const std::size_t bytes = engine != nullptr ? engine->batch_bytes() : backend::kBatchBytes;
  return std::clamp<std::size_t>(bytes / query_bytes, 1,
                                 engine != nullptr ? engine->preferred_batch() : SIZE_MAX);
}

const Corpus& Searcher::corpus() const { return impl_->corpus; }

SearchStats Searcher::stats() const {
  SearchStats stats = impl_->stats;
  if (impl_->engine) impl_->engine->report(stats);
  stats.bytes["ids"] = corpus().impl().id_bytes();
  for (const char* purpose : {"vectors", "padding", "norms", "sketch", "workspace"}) {
    stats.bytes.emplace(purpose, 0);
  }
  return stats;
}

}  // namespace hrxdb
