// The GPU's engine for MaxSim. It queues the kernels in the order that kernels/gpu/documents.h describes.
#include "backend/document_engine.h"

#include <fmt/core.h>

#include <cmath>
#include <utility>

#include "backend/gpu/document_resident.h"
#include "backend/gpu/host_scanner.h"
#include "kernels/contract/top_k.h"
#include "kernels/gpu/top_k.h"

namespace hrxdb::gpu {
namespace {

using backend::Batch;
using backend::BestDocuments;
using backend::HitLists;

// A pass gains nothing from more slices of queries.
constexpr std::size_t kPassSlices = 2048;
// A batch is cut to about this many queries times values of the corpus, so that it ends within a second.
constexpr std::uint64_t kBatchValues = std::uint64_t{1} << 41;
// The most documents that one round rescores for a query. select_top_k() then needs only shared memory.
constexpr std::uint32_t kMostNominees = kMaxSharedSlots / 2;
// Listed documents are scored this many at a time.
constexpr std::size_t kPiecePairs = 1 << 16;

std::uint32_t deepest(const DocumentSearch& search) { return std::min(kMostNominees, search.pitch); }

class GpuDocumentEngine final : public backend::DocumentEngine {
 public:
  GpuDocumentEngine(std::shared_ptr<DocumentResident> resident, const DeviceOptions& options)
      : resident_{std::move(resident)},
        stream_{resident_->ordinal()},
        choice_{resident_->ordinal(), GpuSchedule::parse(options.schedule).scan, options.warn},
        budget_bytes_{std::min(options.memory_bytes != 0 ? options.memory_bytes : free_device_bytes() / 2,
                               kAmpleWorkspaceBytes)} {
    choice_.expect_wanted_scan();
  }

  void search(const Batch& batch, HitLists lists) override {
    std::fill_n(lists.counts.begin(), batch.count, 0);
    const RowRange range = batch.rows & RowRange{0, resident_->documents().count};
    if (range.empty()) return;
    for_each_pass(batch, range, [&](const DocumentSearch& search, const Batch& pass, std::size_t first) {
      scan(search, pass.excluded);
      rescore(search, pass, lists.from(first, batch.k));
    });
  }

  void score_all(const Batch& batch, std::span<float> scores) override {
    const std::uint32_t count = resident_->documents().count;
    for_each_pass(batch, {0, 0}, [&](const DocumentSearch& search, const Batch& pass, std::size_t first) {
      score(search, scores.subspan(first * count, pass.count * count), [&](std::size_t i) {
        return QueryRow{static_cast<std::uint32_t>(i / count), static_cast<std::uint32_t>(i % count)};
      });
    });
    for (std::size_t i = 0; i < batch.count * count; ++i) {
      if (!batch.rows.contains(i % count) || batch.excluded.contains(i % count)) scores[i] = NAN;
    }
  }

  void score_rows(const Batch& batch, backend::RowLists lists, std::span<float> scores) override {
    for_each_pass(batch, {0, 0}, [&](const DocumentSearch& search, const Batch& pass, std::size_t first) {
      const std::span starts = lists.starts.subspan(first, pass.count + 1);
      std::uint32_t query = 0;
      score(search, scores.subspan(starts.front(), starts.back() - starts.front()), [&](std::size_t i) {
        while (starts.front() + i >= starts[query + 1]) ++query;
        return QueryRow{query, static_cast<std::uint32_t>(lists.rows[starts.front() + i])};
      });
    });
  }

  [[nodiscard]] backend::RowStats row_stats() override { return resident_->row_stats(); }
  [[nodiscard]] std::size_t preferred_batch() const override {
    return std::clamp<std::size_t>(kBatchValues / (resident_->value_count() + 1), 16, kPassSlices);
  }

  void report(SearchStats& stats) const override {
    resident_->report(stats);
    if (last_scan_ != nullptr) stats.kernel = fmt::format("maxima-{}", last_scan_->name);
    stats.rows_rescored = rescored_;
    stats.bytes["workspace"] += workspace_.bytes() + excluded_.bytes();
  }

 private:
  // Points the arrays into `memory`, and returns the bytes that they take. With null, only counts.
  std::size_t carve(DocumentSearch& search, const Batch& batch, std::byte* memory) {
    const Rows& rows = search.documents.vectors;
    const std::size_t vectors = batch.first_vector(search.query_count) - batch.first_vector(0);
    const std::size_t padded = std::size_t{search.slices} * kSliceVectors;
    Arena arena{memory};
    arena.take(search.queries, search.query_count);
    arena.take(search.values, vectors * rows.dims);
    arena.take(search.doubles, vectors * rows.pitch);
    arena.take(search.codes, padded * search.code_bytes);
    arena.take(search.weights, padded);
    arena.take(search.owners, search.slices);
    arena.take(search.bounds, std::size_t{search.query_count} * search.pitch);
    arena.take(highest_, std::size_t{search.query_count} * deepest(search));
    return arena.used_bytes();
  }

  // Prepares as many of the batch's first queries as the budget allows, to search these documents.
  DocumentSearch begin_pass(const Batch& batch, RowRun range) {
    const Documents& documents = resident_->documents();
    DocumentSearch search{.documents = documents,
                          .code_bytes = encoded_shape(documents.vectors, Encoding::kValues).query_bytes,
                          .range = range,
                          .range_vectors = resident_->vectors_of(range),
                          .pitch = kernels::round_up(range.end - range.begin, kScoresPerLoad)};
    const auto start_of = [&](std::size_t query) {
      return static_cast<std::uint32_t>(batch.first_vector(query) - batch.first_vector(0));
    };
    queries_.clear();
    while (search.query_count < batch.count && search.slices < kPassSlices) {
      const DocumentQuery next{{start_of(search.query_count), start_of(search.query_count + 1)},
                               search.slices};
      DocumentSearch more = search;
      more.query_count += 1;
      more.slices += next.slices();
      if (const std::size_t bytes = carve(more, batch, nullptr); bytes > budget_bytes_) {
        if (!queries_.empty()) break;
        throw backend::OutOfMemory(
            fmt::format("{}: a query of {} vectors needs {} bytes of workspace, but the budget is {}",
                        kBackendName, next.vectors.end, bytes, budget_bytes_));
      }
      search = more;
      queries_.push_back(next);
    }

    const Queue queue = stream_.enter();
    carve(search, batch, workspace_.hold(carve(search, batch, nullptr)));
    const std::span values = batch.values(0, search.query_count, documents.vectors.dims);
    stream_.upload(search.queries, queries_.data(), queries_.size());
    stream_.upload(search.values, values.data(), values.size());
    prepare_queries(queue, search);
    return search;
  }

  // Calls run(search, its queries, the index of the first) for each pass that the batch takes.
  template <typename Run>
  void for_each_pass(const Batch& batch, RowRange range, const Run& run) {
    const std::uint32_t dims = resident_->documents().vectors.dims;
    for (std::size_t first = 0; first < batch.count;) {
      const DocumentSearch search =
          begin_pass(batch.part(first, batch.count - first, dims),
                     {static_cast<std::uint32_t>(range.begin), static_cast<std::uint32_t>(range.end)});
      run(search, batch.part(first, search.query_count, dims), first);
      stream_.finish();
      first += search.query_count;
    }
  }

  void scan(const DocumentSearch& search, const RowSet& excluded) {
    last_scan_ = &choice_.for_documents(search.documents.vectors.dims, stream_);
    const Queue queue = stream_.enter();
    stream_.fill_with_zeros(search.bounds, std::size_t{search.query_count} * search.pitch * sizeof(float));
    if (search.range_vectors.begin != search.range_vectors.end) last_scan_->scan_documents(queue, search);
    bound_scores(queue, search, excluded_.send(stream_, excluded), flushes_subnormals_);
  }

  // The least key of a bound that could get a document into the list.
  static Key floor_key(const BestDocuments& best, const DocumentSearch& search) {
    const Hit floor = best.floor();
    return best.room() != 0
               ? kernels::lowest_key(floor.score + 0.0F)
               : kernels::score_key(floor.score, static_cast<std::uint32_t>(floor.row) - search.range.begin);
  }

  // Rescores the documents with the highest bounds, in ever larger rounds.
  void rescore(const DocumentSearch& search, const Batch& pass, HitLists lists) {
    const std::uint32_t most = deepest(search);
    // The first round is usually the last.
    Nominations round{
        .depth = static_cast<std::uint32_t>(std::min<std::uint64_t>(pass.k + pass.k / 2 + 8, most)),
        .highest = highest_,
        .floors = floors_.hold<Key>(pass.count)};
    for (std::size_t query = 0; query < pass.count; ++query)
      round.floors[query] = floor_key({pass, query, lists}, search);

    for (bool is_open = true; is_open; round.depth = std::min(2 * round.depth, most)) {
      round.nominees = nominees_.hold<Nominee>(pass.count * round.depth);
      run_round(search, round);
      is_open = false;
      for (std::size_t query = 0; query < pass.count; ++query) {
        const std::span nominees{round.nominees + query * round.depth, round.depth};
        BestDocuments best{pass, query, lists};
        for (const Nominee& nominee : nominees) take(nominee, search, best);
        round.floors[query] = floor_key(best, search);
        is_open = is_open || nominees.back().bound >= round.floors[query];
      }
    }
    for (std::size_t query = 0; query < pass.count; ++query) BestDocuments{pass, query, lists}.sort();
  }

  void run_round(const DocumentSearch& search, const Nominations& round) {
    const Queue queue = stream_.enter();
    const auto slots = static_cast<std::uint32_t>(default_top_k_slots(round.depth));
    select_top_k(queue, {.scores = search.bounds,
                         .rows = search.query_count,
                         .width = search.pitch,
                         .pitch = search.pitch,
                         .k = round.depth,
                         .threads = kDefaultTopKThreads,
                         .slots = std::min(slots, search.pitch),
                         .best = round.highest});
    rescore_nominees(queue, search, round);
    stream_.finish();
  }

  void take(const Nominee& nominee, const DocumentSearch& search, BestDocuments& best) {
    if (std::isnan(nominee.score)) return;
    if (nominee.score > kernels::key_value(nominee.bound)) {
      throw device_error(fmt::format("{}:{}: a score exceeds the bound that the {} scan gave it",
                                     kBackendName, resident_->ordinal(), last_scan_->name),
                         "use `device` cpu, and report the output of hrxdb-info `self_test`");
    }
    ++rescored_;
    best.offer({search.range.begin + kernels::key_row(nominee.bound), nominee.score});
  }

  // Sets scores[i] to the exact score of pair_at(i), which is called in order.
  template <typename PairAt>
  void score(const DocumentSearch& search, std::span<float> scores, const PairAt& pair_at) {
    for (std::size_t first = 0; first < scores.size(); first += kPiecePairs) {
      const auto count = static_cast<std::uint32_t>(std::min(kPiecePairs, scores.size() - first));
      auto* pairs = pairs_.hold<QueryRow>(count);
      auto* piece = scores_.hold<float>(count);
      for (std::size_t i = 0; i < count; ++i) pairs[i] = pair_at(first + i);
      score_pairs(stream_.enter(), search, pairs, count, piece);
      stream_.finish();
      std::copy_n(piece, count, &scores[first]);
    }
    rescored_ += scores.size();
  }

  const std::shared_ptr<DocumentResident> resident_;
  const Stream stream_;
  const ScanChoice choice_;
  const std::uint64_t budget_bytes_;
  const bool flushes_subnormals_ = matrix_tile_flushes_subnormals();

  std::vector<DocumentQuery> queries_;
  DeviceBuffer workspace_;
  Key* highest_ = nullptr;  // In the workspace.
  DeviceBitmap excluded_;
  PinnedBuffer floors_, nominees_, pairs_, scores_;
  const GpuScan* last_scan_ = nullptr;
  std::uint64_t rescored_ = 0;
};

}  // namespace

std::unique_ptr<backend::Engine> DocumentResident::make_engine(const DeviceOptions& options) {
  return std::make_unique<GpuDocumentEngine>(shared_from_this(), options);
}

}  // namespace hrxdb::gpu
